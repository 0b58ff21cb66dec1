//! Packs tools on an administrator's machine, for workers that cannot fetch them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use furrow_shared::Timestamp;
use furrow_shared::digest::sha256_of_reader;
use tempfile::TempDir;
use tokio::task::block_in_place;

use crate::mirror::{self, Mirrored};
use crate::{CachedTool, Origin, Package, Provider, Releases, Result, Tool, archive, hash};

/// A tool that could be pushed. Nothing of it has been read yet.
pub struct Pushable {
    pub tool: Tool,
    source: Source,
}

enum Source {
    Mirror(Mirrored),
    Releases(Releases),
}

/// An archive to upload, and the entry to publish after it.
pub struct PackedTool {
    pub entry: CachedTool,
    pub archive: PathBuf,
    _folder: TempDir,
}

impl Pushable {
    /// The providers in a mirror, a plugin cache, or a directory in which `init` has run.
    pub fn providers(folder: &Path) -> Vec<Self> {
        let installed = folder.join(".terraform/providers");
        let found = mirror::search(if installed.is_dir() { &installed } else { folder });
        found.into_iter().map(|(tool, copy)| Self { tool, source: Source::Mirror(copy) }).collect()
    }

    pub fn engine(tool: Tool, releases: Releases) -> Self {
        Self { tool, source: Source::Releases(releases) }
    }

    pub async fn pack(&self) -> Result<PackedTool> {
        let (scratch, mut zip_hashes) = (tempfile::tempdir()?, BTreeSet::new());
        let files = match &self.source {
            Source::Releases(releases) => releases.download(&self.tool, scratch.path()).await?,
            Source::Mirror(Mirrored::Unpacked(folder)) => folder.clone(),
            Source::Mirror(Mirrored::Zipped(zip)) => block_in_place(|| {
                zip_hashes.insert(format!("zh:{}", sha256_of_reader(fs_err::File::open(zip)?)?));
                archive::unzip(zip, &scratch.path().join("files")).map(|()| scratch.path().join("files"))
            })?,
        };
        block_in_place(|| {
            let (tool, digest) = (self.tool.clone(), hash::digest(&files)?);
            if !tool.is_engine() {
                Provider { tool: tool.clone(), package: Package::in_place(&files, digest.clone()) }.program()?;
            }
            let archive = scratch.path().join("archive");
            let bytes = archive::pack(&files, &archive)?;
            let entry =
                CachedTool { tool, origin: Origin::Pushed, digest, zip_hashes, bytes, added_at: Timestamp::now() };
            Ok(PackedTool { entry, archive, _folder: scratch })
        })
    }
}
