//! Fetches a release or a plan's snapshot, checks it against its digest, and unpacks it.

use std::path::{Path, PathBuf};

use furrow_engine::{Directory, Scratch};
use furrow_ledger::layout;
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::model::{ARCHIVE_FILE, Release, SEALED_FILE, seal};
use furrow_store::{Bucket, Download};
use tokio::task::block_in_place;

use crate::{JobError, Result, Session};

#[derive(Clone, Copy)]
pub enum Files<'a> {
    Release(&'a Release),
    /// The release's directory as a plan left it.
    Snapshot {
        release: Option<&'a Release>,
        fence: u64,
        sha256: &'a str,
    },
    /// For a workspace that no release has been deployed to.
    None,
}

impl<'a> Files<'a> {
    pub(crate) fn release(self) -> Option<&'a Release> {
        match self {
            Self::Release(release) => Some(release),
            Self::Snapshot { release, .. } => release,
            Self::None => None,
        }
    }
}

impl Session<'_> {
    pub async fn unpack(&self, files: Files<'_>) -> Result<Directory> {
        let scratch = Scratch::new(&self.host.work_root)?;
        let configuration = files.release().map_or(".", |release| &release.contents.directory);
        let mut directory = Directory::new(&self.host.work_root, self.lease.run.folder.as_ref(), configuration)?;
        match files {
            Files::None => {}
            Files::Release(release) => {
                let zips = self.fetch_release(release, scratch.path()).await?;
                block_in_place(|| directory.unpack_release(&zips))?
            }
            Files::Snapshot { fence, sha256, .. } => {
                let (key, archive) = (layout::snapshot(&self.lease.run.id, fence), scratch.path().join("snapshot"));
                self.fetch(Bucket::State, &key, &archive, |found| found == sha256).await?;
                block_in_place(|| directory.restore(&archive))?
            }
        }
        Ok(directory)
    }

    /// Its zip and then, if it has one, its sealed part.
    pub(crate) async fn fetch_release(&self, release: &Release, folder: &Path) -> Result<Vec<PathBuf>> {
        let Release { workspace, name, contents, .. } = release;
        let (zip, sealed) = (folder.join(ARCHIVE_FILE), folder.join(SEALED_FILE));
        let key = layout::artifact(workspace, name, ARCHIVE_FILE);
        self.fetch(Bucket::Artifacts, &key, &zip, |found| found == contents.sha256).await?;
        let Some(expected) = &contents.sealed else { return Ok(vec![zip]) };
        let is_its_digest = |found: &str| seal(&self.lease.digest_key, workspace, found) == *expected;
        self.fetch(Bucket::State, &layout::sealed_part(release), &sealed, is_its_digest).await?;
        Ok(vec![zip, sealed])
    }

    async fn fetch(&self, bucket: Bucket, key: &str, to: &Path, is_its_digest: impl Fn(&str) -> bool) -> Result<()> {
        let objects = self.lease.port.objects();
        let is_intact = objects.download(Download { bucket, key, version: None, at_most: u64::MAX }, to).await?
            && is_its_digest(&block_in_place(|| sha256_of_reader(fs_err::File::open(to)?))?);
        if !is_intact {
            let address = objects.address(bucket, key);
            return Err(JobError::failed(format!(
                "{address} is missing or has been changed; restore it, or deploy a new release"
            )));
        }
        Ok(())
    }
}
