//! Changes a file's contents so that a reader sees the old or the new, and never a part.

use std::fs::Metadata;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use crate::Result;
use crate::root::{inspect, make_directories};

pub const FILE_MODE: u32 = 0o644;
const LARGEST_DIFFED: u64 = 4 << 20;

/// Each part that is unset stays as it is.
#[derive(Clone, Copy, Default)]
pub struct Access {
    pub mode: Option<u32>,
    pub owner: Option<u32>,
    pub group: Option<u32>,
}

impl Access {
    pub fn of(found: &Metadata) -> Self {
        let mode = (!found.is_symlink()).then(|| found.mode() & 0o7777);
        Self { mode, owner: Some(found.uid()), group: Some(found.gid()) }
    }

    pub fn or(self, other: Self) -> Self {
        Self { mode: self.mode.or(other.mode), owner: self.owner.or(other.owner), group: self.group.or(other.group) }
    }

    /// The mode comes last, because a change of owner clears the set-id bits.
    pub fn set(self, place: &Path) -> Result<()> {
        let found = Self::of(&fs_err::symlink_metadata(place)?);
        let wanted = self.or(found);
        if (wanted.owner, wanted.group) != (found.owner, found.group) {
            fs_err::os::unix::fs::lchown(place, self.owner, self.group)?;
        }
        if let Some(mode) = found.mode.and(wanted.mode) {
            fs_err::set_permissions(place, PermissionsExt::from_mode(mode))?;
        }
        Ok(())
    }
}

/// `fill` makes the new file or link, at the path that it is given. It keeps the access of the old one, where `access`
/// does not say, and with no old one has `default_mode`.
pub fn replace(place: &Path, access: Access, default_mode: u32, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let directory = place.parent().unwrap_or(place);
    make_directories(directory)?;
    // Only this user can enter it, so a secret is unreadable until it has its mode.
    let private = PermissionsExt::from_mode(0o700);
    let drafts = tempfile::Builder::new().prefix(".furrow-").permissions(private).tempdir_in(directory)?;
    let draft = drafts.path().join("draft");
    fill(&draft)?;
    if !draft.is_symlink() {
        fs_err::File::open(&draft)?.sync_all()?;
    }
    let old = inspect(place)?.as_ref().map(Access::of).unwrap_or_default();
    access.or(old).or(Access { mode: Some(default_mode), ..Access::default() }).set(&draft)?;
    Ok(fs_err::rename(draft, place)?)
}

pub fn holds(place: &Path, contents: &str) -> Result<bool> {
    let may_be_same = inspect(place)?.is_some_and(|found| found.is_file() && found.len() == contents.len() as u64);
    Ok(may_be_same && fs_err::read(place)? == contents.as_bytes())
}

/// From what is at `place` to `new`, headed by `path`.
pub fn diff(place: &Path, path: &str, new: &str) -> Result<String> {
    let (old_name, old) = match inspect(place)?.filter(Metadata::is_file) {
        None => ("/dev/null", Some(String::new())),
        Some(found) if found.len() > LARGEST_DIFFED => (path, None),
        Some(_) => (path, String::from_utf8(fs_err::read(place)?).ok().filter(|text| !text.contains('\0'))),
    };
    let Some(old) = old else { return Ok(format!("{path} is too large to compare, or is not text\n")) };
    let lines = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(old.as_str(), new);
    Ok(lines.unified_diff().header(old_name, path).to_string())
}
