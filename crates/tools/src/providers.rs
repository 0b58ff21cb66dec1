//! Gets one provider's files, from a mirror, the cache, or where the engine has just put them.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use furrow_shared::digest::{sha256, sha256_of_reader};
use tokio::task::block_in_place;

use crate::mirror::{self, Mirrored};
use crate::{Cache, Package, Result, Tool, ToolError, archive, hash};

#[derive(Debug)]
pub struct Provider {
    pub tool: Tool,
    pub package: Package,
}

/// Where a mirror, a plugin cache and `.terraform/providers` all keep an unpacked provider.
pub(crate) fn place(root: &Path, tool: &Tool) -> PathBuf {
    root.join(&tool.name).join(&tool.version).join(&tool.platform)
}

pub(crate) fn program_stem(tool: &Tool) -> String {
    format!("terraform-provider-{}", tool.name.rsplit('/').next().unwrap_or_default())
}

impl Provider {
    /// Where the engine looks for it.
    pub fn place_in(&self, configuration: &Path) -> PathBuf {
        place(&configuration.join(".terraform/providers"), &self.tool)
    }

    /// The file that the engine would run.
    pub fn program(&self) -> Result<PathBuf> {
        let stem = program_stem(&self.tool);
        let is_program = |name: &str| {
            !name.contains('/')
                && name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        };
        let found = hash::files(&self.package.folder)?.into_iter().find(|(name, _)| is_program(name));
        found.map(|(_, path)| path).ok_or_else(|| {
            ToolError::invalid(format!("the package of {} has no file named {stem}; replace it", self.tool))
        })
    }
}

impl Cache<'_> {
    /// The very files that a plan was made with, if they can still be had.
    pub async fn pinned(&self, tool: &Tool, digest: &str, mirror: Option<&Path>) -> Result<Option<Provider>> {
        if let Some(copy) = mirror.and_then(|mirror| mirror::search(mirror).remove(tool)) {
            let (package, _) = self.mirrored(&copy).await?;
            if package.digest == digest {
                return Ok(Some(Provider { tool: tool.clone(), package }));
            }
        }
        Ok(self.package(digest).await?.map(|package| Provider { tool: tool.clone(), package }))
    }

    /// With the hash of its zip, if it has one. Every worker has the mirror, so the bucket needs no copy.
    pub(crate) async fn mirrored(&self, copy: &Mirrored) -> Result<(Package, BTreeSet<String>)> {
        let zip = match copy {
            Mirrored::Unpacked(folder) => {
                let learn = || hash::digest(folder).and_then(|digest| hash::release_pages(folder).map(|()| digest));
                return Ok((Package::in_place(folder, self.disk.remembered(folder, learn).await?), BTreeSet::new()));
            }
            Mirrored::Zipped(zip) => zip,
        };
        let sum = self.disk.remembered(zip, || sha256_of_reader(fs_err::File::open(zip)?)).await?;
        let zip_hash = format!("zh:{sum}");
        let key = sha256(zip_hash.as_bytes());
        let workshop = self.disk.workshop(&key).await?;
        let package = match self.made_from(&key).await? {
            Some(package) => package,
            None => {
                block_in_place(|| archive::unzip(zip, &workshop.path("files")))?;
                self.take(&workshop.path("files")).await?
            }
        };
        self.disk.write_note(&key, &package.digest)?;
        Ok((package, [zip_hash].into()))
    }

    /// Takes a folder into the disk's cache. With `may_move`, the original is not needed any more.
    pub(crate) async fn adopt(&self, folder: &Path, may_move: bool) -> Result<Package> {
        let digest = self.disk.digest(folder).await?;
        let workshop = self.disk.workshop(&digest).await?;
        if let Some(package) = self.on_disk(&digest).await? {
            return Ok(package);
        }
        let files = workshop.path("files");
        match may_move.then(|| fs_err::rename(folder, &files)) {
            Some(Err(error)) if error.kind() != ErrorKind::CrossesDevices => return Err(error.into()),
            Some(Ok(())) => {}
            _ => block_in_place(|| copy(folder, &files))?,
        }
        self.take(&files).await
    }
}

fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    for (name, path) in hash::files(from)? {
        let target = to.join(name);
        fs_err::create_dir_all(target.parent().unwrap_or(to))?;
        fs_err::copy(path, target)?;
    }
    Ok(())
}
