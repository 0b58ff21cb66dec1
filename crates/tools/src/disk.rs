//! The worker's share of the cache: folders named by digest, which several processes use at once.
//!
//! A folder appears whole, by a rename. Whoever uses it holds a shared lock, and eviction needs an exclusive one.
//! The kernel frees both when their holder dies.

use std::fs::File;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_shared::digest::is_sha256;
use tokio::task::block_in_place;

use crate::hash;

/// Another format gets another folder, so that two versions of furrow can share a disk.
const FORMAT: &str = "v1";
const NOTE_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Disk {
    root: PathBuf,
    limit: u64,
}

/// Files that are not evicted for as long as this lives.
#[derive(Debug)]
pub struct Package {
    pub folder: PathBuf,
    pub digest: String,
    _in_use: Option<File>,
}

/// An empty folder, and the sole right to make one thing in it.
pub(crate) struct Workshop {
    folder: PathBuf,
    _turn: File,
}

impl Package {
    /// Files outside the cache, which are used where they are.
    pub(crate) fn in_place(folder: &Path, digest: String) -> Self {
        Self { folder: folder.to_owned(), digest, _in_use: None }
    }
}

impl Workshop {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}

impl Disk {
    pub fn new(root: &Path, limit: u64) -> Self {
        Self { root: root.join(FORMAT), limit }
    }

    fn place(&self, kind: &str, key: &str) -> io::Result<PathBuf> {
        let folder = self.root.join(kind);
        (std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", folder.display())))?;
        Ok(folder.join(key))
    }

    /// A note only saves time, so a folder that cannot be made is no error here.
    pub fn notes(&self) -> PathBuf {
        self.place("notes", "").unwrap_or_else(|_| self.root.join("notes"))
    }

    pub fn check(&self) -> io::Result<()> {
        tempfile::tempfile_in(self.place("notes", "")?).map(drop)
    }

    /// Lock files are empty and never removed, since a removed one could be locked twice.
    fn lock(&self, kind: &str, key: &str) -> io::Result<File> {
        let path = self.place("locks", &format!("{kind}-{key}"))?;
        Ok(fs_err::OpenOptions::new().create(true).append(true).open(path)?.into_file())
    }

    /// Waits for anyone who is making `key`, so look again for their result before making it.
    pub async fn workshop(&self, key: &str) -> io::Result<Workshop> {
        let turn = self.lock("making", key)?;
        let turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await??;
        let folder = self.place("making", key)?;
        let _ = std::fs::remove_dir_all(&folder);
        fs_err::create_dir(&folder)?;
        Ok(Workshop { folder, _turn: turn })
    }

    pub fn find(&self, digest: &str) -> io::Result<Option<Package>> {
        let (in_use, folder) = (self.lock("kept", digest)?, self.place("kept", digest)?);
        block_in_place(|| in_use.lock_shared())?;
        let Ok(handle) = File::open(&folder) else { return Ok(None) };
        let _ = handle.set_modified(SystemTime::now());
        Ok(Some(Package { folder, digest: digest.to_owned(), _in_use: Some(in_use) }))
    }

    /// Moves `made` in, unless its like is there already.
    pub fn keep(&self, made: &Path, digest: &str) -> io::Result<Package> {
        let (in_use, folder) = (self.lock("kept", digest)?, self.place("kept", digest)?);
        block_in_place(|| {
            in_use.lock_shared()?;
            fs_err::rename(made, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
            self.evict()
        })?;
        Ok(Package { folder, digest: digest.to_owned(), _in_use: Some(in_use) })
    }

    /// Removes a folder at once and whole, even from under those who use it.
    pub fn discard(&self, folder: &Path) -> io::Result<()> {
        let bin = tempfile::tempdir_in(self.place("discarded", "")?)?;
        fs_err::rename(folder, bin.path().join("files"))
            .or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })
    }

    /// What `learn` says of the files at `path`. It is asked again only after they change.
    pub async fn remembered(&self, path: &Path, learn: impl FnOnce() -> io::Result<String>) -> io::Result<String> {
        let stamp = hash::stamp(path)?;
        if let Some(known) = self.note(&stamp)? {
            return Ok(known);
        }
        let _turn = self.workshop(&stamp).await?;
        if let Some(known) = self.note(&stamp)? {
            return Ok(known);
        }
        let learned = block_in_place(learn)?;
        self.write_note(&stamp, &learned)?;
        Ok(learned)
    }

    pub async fn digest(&self, folder: &Path) -> io::Result<String> {
        self.remembered(folder, || hash::digest(folder)).await
    }

    /// A note holds one digest, so one that was cut short reads as absent.
    pub fn note(&self, key: &str) -> io::Result<Option<String>> {
        Ok(std::fs::read_to_string(self.place("notes", key)?).ok().filter(|text| is_sha256(text)))
    }

    pub fn write_note(&self, key: &str, digest: &str) -> io::Result<()> {
        fs_err::write(self.place("notes", key)?, digest)
    }

    /// Each entry's last use, key and path, oldest first.
    fn entries(&self, kind: &str) -> Vec<(SystemTime, String, PathBuf)> {
        let listing = std::fs::read_dir(self.root.join(kind)).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listing
            .filter_map(|entry| {
                Some((entry.metadata().ok()?.modified().ok()?, entry.file_name().into_string().ok()?, entry.path()))
            })
            .collect();
        entries.sort();
        entries
    }

    /// Clears what killed workers left, then the least recently used folders until the rest fit.
    fn evict(&self) -> io::Result<()> {
        for (_, key, folder) in self.entries("making") {
            let turn = self.lock("making", &key)?;
            if turn.try_lock().is_ok() {
                drop(Workshop { folder, _turn: turn });
            }
        }
        self.entries("discarded").into_iter().for_each(|(.., folder)| drop(std::fs::remove_dir_all(folder)));
        let is_old = |written: &SystemTime| written.elapsed().is_ok_and(|age| age > NOTE_LIFETIME);
        let old_notes = self.entries("notes").into_iter().filter(|(written, ..)| is_old(written));
        old_notes.for_each(|(.., note)| drop(std::fs::remove_file(note)));

        let kept: Vec<_> =
            self.entries("kept").into_iter().map(|(_, key, folder)| (key, size(&folder), folder)).collect();
        let mut total: u64 = kept.iter().map(|(_, bytes, _)| bytes).sum();
        for (key, bytes, folder) in kept {
            let unused = self.lock("kept", &key)?;
            if total > self.limit && unused.try_lock().is_ok() && self.discard(&folder).is_ok() {
                total -= bytes;
            }
        }
        Ok(())
    }
}

fn size(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
