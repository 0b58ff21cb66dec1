//! Tells which files a command has written in the run's directory.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use furrow_shared::digest::sha256_of_reader;

use crate::directory::open_zip;
use crate::{Directory, Result};

/// The engine's own, from the configuration directory.
const THE_ENGINES: [&str; 5] = [
    ".terraform/providers",
    ".terraform/terraform.tfstate",
    ".terraform/environment",
    ".terraform.lock.hcl",
    "errored.tfstate",
];

/// Each file's inode and change time, which moves on any write and cannot be set back.
pub struct Inventory(HashMap<PathBuf, (u64, i64, i64)>);

pub struct Written {
    /// From the configuration directory.
    pub path: String,
    pub bytes: u64,
    pub mode: u32,
    pub is_new: bool,
}

impl Directory {
    fn all_files(&self) -> impl Iterator<Item = (PathBuf, std::fs::Metadata)> {
        let skipped = THE_ENGINES.map(|name| self.configuration().join(name));
        let entries = walkdir::WalkDir::new(self.path()).into_iter();
        let entries = entries.filter_entry(move |entry| !skipped.iter().any(|path| path == entry.path())).flatten();
        entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
            let found = entry.metadata().ok()?;
            Some((entry.into_path(), found))
        })
    }

    pub fn inventory(&self) -> Inventory {
        Inventory(self.all_files().map(|(path, found)| (path, stamp(&found))).collect())
    }

    /// Those that are new or changed, and those of `also` that still exist, in the order of their paths.
    pub fn written_since(&self, before: &Inventory, also: impl Fn(&str) -> bool) -> Vec<Written> {
        let files = self.all_files().filter_map(|(path, found)| {
            let is_new = before.0.get(&path) != Some(&stamp(&found));
            let written =
                Written { path: self.name_of(&path)?, bytes: found.len(), mode: found.mode() & 0o777, is_new };
            (is_new || also(&written.path)).then_some(written)
        });
        let mut files = Vec::from_iter(files);
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files
    }

    /// Where a path that the configuration gives leads, if that is in the run's directory.
    pub fn resolve(&self, given: &str) -> Option<PathBuf> {
        let mut path = PathBuf::new();
        for part in self.configuration().join(given).components() {
            match part {
                Component::ParentDir => drop(path.pop()),
                other => path.push(other),
            }
        }
        path.starts_with(self.path()).then_some(path)
    }

    /// The digest of what a release's zip has at each of `paths`.
    pub fn digests_in_release(&self, zip: &Path, paths: &[&str]) -> Result<Vec<Option<String>>> {
        let mut zip = open_zip(zip)?;
        let digest = |given: &&str| {
            let path = self.resolve(given)?;
            let name = path.strip_prefix(self.path().join(&self.top)).ok()?.to_str()?;
            sha256_of_reader(zip.by_name(name).ok()?).ok()
        };
        Ok(paths.iter().map(digest).collect())
    }

    fn name_of(&self, path: &Path) -> Option<String> {
        let configuration = self.configuration();
        let mut ancestors = configuration.ancestors().enumerate();
        let (ups, rest) = ancestors.find_map(|(ups, above)| Some((ups, path.strip_prefix(above).ok()?)))?;
        Some("../".repeat(ups) + &rest.to_string_lossy())
    }
}

fn stamp(found: &std::fs::Metadata) -> (u64, i64, i64) {
    (found.ino(), found.ctime(), found.ctime_nsec())
}
