//! The directory that stands for `/`.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::{Failure, Result};

/// Linux gives up after as many.
const MOST_LINKS: u32 = 40;
pub const DIRECTORY_MODE: u32 = 0o755;

/// Paths are resolved as after `chroot`: an absolute link starts again at the root, and `..` stops there.
#[derive(Clone)]
pub struct Root(PathBuf);

impl Root {
    pub fn open(directory: &Path) -> io::Result<Self> {
        fs_err::read_dir(directory)?;
        fs_err::canonicalize(directory).map(Self)
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.0
    }

    /// The directory, unless it is this machine's own `/`.
    pub(crate) fn foreign(&self) -> Option<&Path> {
        self.0.parent().map(|_| self.directory())
    }

    /// Where `path` is on this machine, with every link followed. It need not exist.
    pub(crate) fn follow(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let mut place = self.0.clone();
        self.walk(&mut place, path.as_ref(), &mut 0)?;
        Ok(place)
    }

    /// Like [`Self::follow`], but a link at the end stays a link.
    pub(crate) fn locate(&self, path: &Path) -> Result<PathBuf> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok(self.follow(parent)?.join(name)),
            _ => self.follow(path),
        }
    }

    fn walk(&self, place: &mut PathBuf, path: &Path, links: &mut u32) -> Result<()> {
        for component in path.components() {
            match component {
                Component::RootDir => place.clone_from(&self.0),
                Component::ParentDir if *place != self.0 => drop(place.pop()),
                Component::Normal(name) => match std::fs::read_link(place.join(name)) {
                    Ok(_) if *links == MOST_LINKS => {
                        let link = place.join(name);
                        return Err(Failure::Refused(format!("the link {} is in a loop; remove it", link.display())));
                    }
                    Ok(target) => {
                        *links += 1;
                        self.walk(place, &target, links)?;
                    }
                    Err(_) => place.push(name),
                },
                _ => {}
            }
        }
        Ok(())
    }

    /// For a `program` that follows links as this machine sees them, and would write in `path`.
    pub(crate) fn require_no_way_out(&self, path: &Path, program: &str) -> Result<()> {
        let joined = self.0.join(path.strip_prefix("/").unwrap_or(path));
        let reached = Self("/".into()).follow(&joined)?;
        if reached.starts_with(&self.0) {
            return Ok(());
        }
        let (joined, reached) = (joined.display(), reached.display());
        Err(Failure::Refused(format!(
            "{program} would follow {joined} out of the root, to {reached}; make the link on that path relative"
        )))
    }
}

/// Makes `place` and its missing parents, with a mode that does not depend on the umask.
pub fn make_directories(place: &Path) -> Result<()> {
    let missing = Vec::from_iter(place.ancestors().take_while(|directory| !directory.exists()));
    for directory in missing.into_iter().rev() {
        fs_err::create_dir(directory)?;
        fs_err::set_permissions(directory, PermissionsExt::from_mode(DIRECTORY_MODE))?;
    }
    Ok(())
}

/// What is at `place` itself, if anything.
pub fn inspect(place: &Path) -> Result<Option<std::fs::Metadata>> {
    match fs_err::symlink_metadata(place) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?)),
    }
}
