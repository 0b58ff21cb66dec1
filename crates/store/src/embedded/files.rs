//! Objects, secrets and events as files.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use furrow_shared::digest::sha256;
use furrow_shared::model::{EVENT_SOURCE, Event};
use serde_json::json;

use super::{Linker, blocking};
use crate::{Bucket, Download, Events, Objects, Result, Secrets, Transfer};

/// Marks files that are still being written. No key starts a name with it.
const PARTIAL: &str = ".partial-";

/// One folder for each bucket.
pub struct Files(pub PathBuf, pub Option<Linker>);

impl Files {
    fn path(&self, bucket: Bucket, key: &str) -> PathBuf {
        let folder = match bucket {
            Bucket::Uploads => "uploads",
            Bucket::Artifacts => "artifacts",
            Bucket::State => "state",
        };
        self.0.join(folder).join(key)
    }
}

/// The file that an embedded link stands for.
pub fn path_of_link(url: &str) -> Option<&Path> {
    url.strip_prefix("file://").map(Path::new)
}

/// After a crash or a power cut, `to` is either as it was or complete.
pub fn copy_atomically(mut from: impl Read, to: &Path) -> io::Result<()> {
    let folder = to.parent().ok_or(ErrorKind::InvalidInput)?;
    let changed_folders: Vec<_> =
        folder.ancestors().take(1 + folder.ancestors().take_while(|f| !f.exists()).count()).collect();
    fs_err::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().prefix(PARTIAL).tempfile_in(folder)?;
    io::copy(&mut from, file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(to)?;
    changed_folders.into_iter().try_for_each(|folder| fs_err::File::open(folder)?.sync_all())
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[async_trait]
impl Objects for Files {
    async fn get(&self, bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path(bucket, key);
        blocking(format!("read {key}"), move || unless_absent(fs_err::read(path))).await
    }

    async fn get_range(&self, bucket: Bucket, key: &str, start: u64, length: u64) -> Result<Option<Vec<u8>>> {
        let path = self.path(bucket, key);
        let read = move || {
            let (mut file, mut bytes) = (fs_err::File::open(path)?, Vec::new());
            file.seek(SeekFrom::Start(start))?;
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        };
        blocking(format!("read {key}"), move || unless_absent(read())).await
    }

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> Result<()> {
        let path = self.path(bucket, key);
        blocking(format!("write {key}"), move || copy_atomically(&body[..], &path)).await
    }

    async fn download(&self, what: Download<'_>, to: &Path) -> Result<bool> {
        let (from, to, at_most) = (self.path(what.bucket, what.key), to.to_owned(), what.at_most);
        blocking(format!("read {}", what.key), move || match unless_absent(fs_err::File::open(from))? {
            Some(file) => io::copy(&mut file.take(at_most), &mut fs_err::File::create(to)?).map(|_| true),
            None => Ok(false),
        })
        .await
    }

    async fn upload(&self, bucket: Bucket, key: &str, from: &Path) -> Result<()> {
        let (from, to) = (from.to_owned(), self.path(bucket, key));
        blocking(format!("write {key}"), move || copy_atomically(fs_err::File::open(from)?, &to)).await
    }

    async fn size(&self, bucket: Bucket, key: &str) -> Result<Option<u64>> {
        let path = self.path(bucket, key);
        blocking(format!("look for {key}"), move || unless_absent(fs_err::metadata(path).map(|file| file.len()))).await
    }

    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, u64)>> {
        let (root, folder, after) = (self.path(bucket, ""), self.path(bucket, prefix), after.map(str::to_owned));
        blocking(format!("list {prefix}"), move || {
            let mut keys = Vec::new();
            for entry in walkdir::WalkDir::new(folder) {
                let Some(entry) = unless_absent(entry.map_err(io::Error::from))? else { continue };
                if entry.file_type().is_file() && !entry.file_name().to_string_lossy().starts_with(PARTIAL) {
                    let key = entry.path().strip_prefix(&root).map(|key| key.to_string_lossy().into_owned());
                    keys.extend(key.ok().zip(unless_absent(fs_err::metadata(entry.path()))?.map(|file| file.len())));
                }
            }
            keys.retain(|(key, _)| after.as_ref().is_none_or(|after| key > after));
            keys.sort();
            keys.truncate(limit);
            io::Result::Ok(keys)
        })
        .await
    }

    async fn delete(&self, bucket: Bucket, key: &str) -> Result<()> {
        let path = self.path(bucket, key);
        blocking(format!("delete {key}"), move || unless_absent(fs_err::remove_file(path)).map(drop)).await
    }

    async fn link(&self, bucket: Bucket, key: &str, transfer: Transfer) -> Result<String> {
        Ok(self.1.as_ref().map_or_else(|| self.address(bucket, key), |linker| linker(bucket, key, transfer)))
    }

    fn address(&self, bucket: Bucket, key: &str) -> String {
        format!("file://{}", self.path(bucket, key).display())
    }
}

/// Only their owner can read them.
pub struct SecretFiles(pub PathBuf);

impl SecretFiles {
    /// By digest, because some file systems would take `token` and `TOKEN` for one name.
    fn file(&self, path: &str) -> PathBuf {
        self.0.join(sha256(path.as_bytes()))
    }
}

#[async_trait]
impl Secrets for SecretFiles {
    async fn get(&self, path: &str) -> Result<Option<String>> {
        let file = self.file(path);
        blocking(format!("read the secret {path}"), move || unless_absent(fs_err::read_to_string(file))).await
    }

    async fn put(&self, path: &str, value: &str) -> Result<()> {
        let (file, value) = (self.file(path), value.to_owned());
        blocking(format!("write the secret {path}"), move || copy_atomically(value.as_bytes(), &file)).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let file = self.file(path);
        blocking(format!("delete the secret {path}"), move || unless_absent(fs_err::remove_file(file)).map(drop)).await
    }
}

/// One line for each event, in the envelope that EventBridge would give it.
pub struct EventFile(pub PathBuf);

#[async_trait]
impl Events for EventFile {
    async fn publish(&self, events: &[Event]) -> Result<()> {
        let line = |event: &Event| {
            format!("{}\n", json!({"source": EVENT_SOURCE, "detail-type": event.kind, "detail": event.detail}))
        };
        let (path, lines) = (self.0.clone(), String::from_iter(events.iter().map(line)));
        blocking("write events".to_owned(), move || {
            // One appending write, so that the lines of two processes never mix.
            let mut file = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
            file.write_all(lines.as_bytes()).and_then(|()| file.sync_data())
        })
        .await
    }
}
