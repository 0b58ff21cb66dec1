//! Moves packages and providers' schemas between the bucket and the worker's disk.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use furrow_shared::Timestamp;
use furrow_shared::digest::sha256;
use furrow_store::{Bucket, Download, Objects};
use tokio::task::block_in_place;

use crate::catalog::{archive_key, schemas_prefix};
use crate::disk::Disk;
use crate::stream::{self, Growing};
use crate::{CachedTool, Catalog, Origin, Package, Provider, Result, Tool, archive};

const SCHEMA_FILE: &str = "schema";

/// A provider's whole schema, which takes seconds to ask for. It stays on disk for as long as this lives.
pub struct SchemaFile(Package);

impl SchemaFile {
    pub fn path(&self) -> PathBuf {
        self.0.folder.join(SCHEMA_FILE)
    }
}

/// In bytes. What a run is using is never evicted, so either can be passed for a while.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub disk: u64,
    /// Of what workers fetched. Pushed tools do not count.
    pub bucket: u64,
}

impl Default for Limits {
    /// Lambda's disk holds 10 GiB.
    fn default() -> Self {
        Self { disk: 5 << 30, bucket: 20 << 30 }
    }
}

pub struct Cache<'a> {
    pub(crate) catalog: Catalog<'a>,
    pub(crate) disk: Disk,
    bucket_limit: u64,
}

impl<'a> Cache<'a> {
    /// `folder` must be absolute, and outside the root of the workers' scratch folders.
    pub fn new(objects: &'a dyn Objects, folder: &Path, limits: Limits) -> Self {
        Self { catalog: Catalog(objects), disk: Disk::new(folder, limits.disk), bucket_limit: limits.bucket }
    }

    /// A private folder for what has been learned of files. Old notes are cleared from it.
    pub fn notes(&self) -> PathBuf {
        self.disk.notes()
    }

    /// Fails if nothing can be kept on the disk.
    pub fn check_disk(&self) -> Result<()> {
        Ok(self.disk.check()?)
    }

    /// A copy whose files have been changed since it was hashed is thrown away.
    pub(crate) async fn on_disk(&self, digest: &str) -> Result<Option<Package>> {
        let Some(package) = self.disk.find(digest)? else { return Ok(None) };
        if self.disk.digest(&package.folder).await? == digest {
            return Ok(Some(package));
        }
        tracing::warn!(folder = %package.folder.display(), "a cached tool was changed on disk, so it is discarded");
        self.disk.discard(&package.folder)?;
        Ok(None)
    }

    /// The files with that digest, unless neither the disk nor the bucket has them intact.
    pub(crate) async fn package(&self, digest: &str) -> Result<Option<Package>> {
        let key = archive_key(digest)?;
        if let Some(package) = self.on_disk(digest).await? {
            return Ok(Some(package));
        }
        let workshop = self.disk.workshop(digest).await?;
        if let Some(package) = self.on_disk(digest).await? {
            return Ok(Some(package));
        }
        let (packed, files) = (workshop.path("archive"), workshop.path("files"));
        match self.fetch(&key, &packed, &files).await? {
            None => Ok(None),
            Some(Ok(found)) if found == digest => Ok(Some(self.disk.keep(&files, digest)?)),
            Some(Err(error)) if error.kind() == ErrorKind::StorageFull => Err(error.into()),
            _ => {
                tracing::warn!(key, "a cached tool does not match its digest, so it is not used");
                Ok(None)
            }
        }
    }

    /// Moves in a folder of the cache's own file system.
    pub(crate) async fn take(&self, files: &Path) -> Result<Package> {
        let digest = self.disk.digest(files).await?;
        match self.on_disk(&digest).await? {
            Some(package) => Ok(package),
            None => Ok(self.disk.keep(files, &digest)?),
        }
    }

    /// The package that was made from whatever `key` stands for, if the disk still has it.
    pub(crate) async fn made_from(&self, key: &str) -> Result<Option<Package>> {
        match self.disk.note(key)? {
            Some(digest) => self.on_disk(&digest).await,
            None => Ok(None),
        }
    }

    /// Stores a package for other workers, under its name.
    pub(crate) async fn share(&self, tool: &Tool, package: &Package, zip_hashes: BTreeSet<String>) -> Result<()> {
        let workshop = self.disk.workshop(&package.digest).await?;
        let (packed, key) = (workshop.path("archive"), archive_key(&package.digest)?);
        let bytes = block_in_place(|| archive::pack(&package.folder, &packed))?;
        self.catalog.0.upload(Bucket::State, &key, &packed).await?;
        let (tool, digest) = (tool.clone(), package.digest.clone());
        let entry = CachedTool { tool, origin: Origin::Fetched, digest, zip_hashes, bytes, added_at: Timestamp::now() };
        self.catalog.publish(&entry).await?;
        if let Err(error) = self.catalog.trim(self.bucket_limit).await {
            tracing::warn!(%error, "old tools could not be removed from the bucket");
        }
        Ok(())
    }

    /// `conditions` stands for all else that the schema may depend on. If no worker has it yet, `capture` must write it
    /// to the path that it is given, or return false.
    pub async fn schema(
        &self,
        provider: &Provider,
        conditions: &str,
        capture: impl AsyncFnOnce(&Path) -> bool,
    ) -> Result<Option<SchemaFile>> {
        let key = format!("{}{}.tar.lz4", schemas_prefix(&provider.package.digest), sha256(conditions.as_bytes()));
        let note = sha256(key.as_bytes());
        let workshop = self.disk.workshop(&note).await?;
        if let Some(package) = self.made_from(&note).await? {
            return Ok(Some(SchemaFile(package)));
        }
        let (packed, files) = (workshop.path("archive"), workshop.path("files"));
        let is_stored =
            matches!(self.fetch(&key, &packed, &files).await?, Some(Ok(_))) && files.join(SCHEMA_FILE).is_file();
        if !is_stored {
            fs_err::create_dir_all(&files)?;
            if !capture(&files.join(SCHEMA_FILE)).await {
                return Ok(None);
            }
            block_in_place(|| archive::pack(&files, &packed))?;
            self.catalog.0.upload(Bucket::State, &key, &packed).await?;
        }
        let package = self.take(&files).await?;
        self.disk.write_note(&note, &package.digest)?;
        Ok(Some(SchemaFile(package)))
    }

    /// Unpacks an archive of the bucket's into `files`, and gives their digest. Nothing when there is no such archive.
    async fn fetch(&self, key: &str, packed: &Path, files: &Path) -> Result<Option<std::io::Result<String>>> {
        fs_err::write(packed, [])?;
        let ((downloading, writing), folder) = (std::sync::mpsc::channel(), files.to_owned());
        let archive = Growing { file: fs_err::File::open(packed)?, writing };
        let unpacking = tokio::task::spawn_blocking(move || stream::unpack(archive, &folder));
        let download = Download { bucket: Bucket::State, key, version: None, at_most: u64::MAX };
        let is_there = self.catalog.0.download(download, packed).await;
        drop(downloading);
        let digest = unpacking.await.map_err(std::io::Error::from)?;
        if let Ok(digest) = &digest {
            self.disk.remembered(files, || Ok(digest.clone())).await?;
        }
        Ok(is_there?.then_some(digest))
    }
}
