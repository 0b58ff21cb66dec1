//! Keeps each provider's whole schema, which takes seconds to ask for.

use std::path::{Path, PathBuf};

use furrow_shared::digest::sha256;
use furrow_store::{Bucket, Download};
use tokio::task::block_in_place;

use crate::catalog::schemas_prefix;
use crate::{Cache, Package, Provider, Result, archive};

const FILE: &str = "schema";

/// A file that stays on disk for as long as this lives.
pub struct SchemaFile(Package);

impl SchemaFile {
    pub fn path(&self) -> PathBuf {
        self.0.folder.join(FILE)
    }
}

impl Cache<'_> {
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
        let download = Download { bucket: Bucket::State, key: &key, version: None, at_most: u64::MAX };
        let is_stored = self.catalog.0.download(download, &packed).await?
            && block_in_place(|| archive::unpack(&packed, &files)).is_ok()
            && files.join(FILE).is_file();
        if !is_stored {
            fs_err::create_dir_all(&files)?;
            if !capture(&files.join(FILE)).await {
                return Ok(None);
            }
            block_in_place(|| archive::pack(&files, &packed))?;
            self.catalog.0.upload(Bucket::State, &key, &packed).await?;
        }
        let package = self.take(&files).await?;
        self.disk.write_note(&note, &package.digest)?;
        Ok(Some(SchemaFile(package)))
    }
}
