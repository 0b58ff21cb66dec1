//! Where the engine works.
//!
//! A workspace always gets the same absolute path, because a saved plan freezes the paths in it, and because a
//! configuration that uses `abspath` would otherwise change on every run.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::Result;

/// A folder this new may be about to be locked by the worker that made it.
const YOUNG: Duration = Duration::from_secs(60);
const BACKEND_BLOCK: &str = "terraform {\n  backend \"http\" {}\n}\n";

/// A private folder that is removed when it is dropped, or by a later worker if this one is killed.
pub struct Scratch {
    path: PathBuf,
    /// Locked while the worker lives. It also pins the inode, which tells this folder from a successor's.
    handle: File,
}

impl Scratch {
    pub fn new(root: &Path) -> Result<Self> {
        // Short, because plugins make sockets below it and a socket's path is limited.
        let path = root.join(format!(".{}", &uuid::Uuid::new_v4().simple().to_string()[..8]));
        (std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&path))
            .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))?;
        let handle = File::open(&path)?;
        handle.lock()?;
        Ok(Self { path, handle })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what killed workers left. Lambda keeps `/tmp` across crashes, and it holds other workspaces' secrets.
    pub fn clear_abandoned(root: &Path) {
        for entry in std::fs::read_dir(root).into_iter().flatten().flatten() {
            let is_old_folder = entry.metadata().is_ok_and(|found| {
                found.is_dir() && found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > YOUNG))
            });
            if let (true, Ok(handle)) = (is_old_folder, File::open(entry.path()))
                && handle.try_lock().is_ok()
            {
                drop(Self { path: entry.path(), handle });
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let inode = |found: io::Result<std::fs::Metadata>| found.ok().map(|found| found.ino());
        if inode(std::fs::metadata(&self.path)) != inode(self.handle.metadata())
            || std::fs::remove_dir_all(&self.path).is_ok()
        {
            return;
        }
        // Some tools, such as Go's module cache, leave read-only folders.
        let folders =
            walkdir::WalkDir::new(&self.path).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
        folders.for_each(|folder| drop(std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o700))));
        let _ = std::fs::remove_dir_all(&self.path);
    }
}

/// A release's tree under `source/`, and the saved plan beside it.
pub struct Directory {
    folder: Scratch,
    configuration: PathBuf,
}

impl Directory {
    /// Starts in a private place. `configuration` is the engine's directory inside the release.
    pub fn new(root: &Path, configuration: &str) -> Result<Self> {
        let inside =
            Path::new(configuration).components().filter(|part| matches!(part, std::path::Component::Normal(_)));
        Ok(Self {
            folder: Scratch::new(root)?,
            configuration: Path::new("source").components().chain(inside).collect(),
        })
    }

    pub fn unpack_release(&self, zip: &Path) -> Result<()> {
        zip::ZipArchive::new(io::BufReader::new(fs_err::File::open(zip)?))?.extract(self.path().join("source"))?;
        // The engine would offer to migrate the one, and the other would be taken for this run's.
        for stray in ["terraform.tfstate", "errored.tfstate"] {
            let _ = std::fs::remove_file(self.configuration().join(stray));
        }
        Ok(())
    }

    /// Moves to the workspace's path, displacing whatever a predecessor left there.
    pub fn settle_at(&mut self, path: PathBuf) -> Result<()> {
        if let Ok(handle) = File::open(&path) {
            drop(Scratch { path: path.clone(), handle });
        }
        fs_err::rename(&self.folder.path, &path)?;
        self.folder.path = path;
        Ok(fs_err::create_dir_all(self.configuration())?)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn configuration(&self) -> PathBuf {
        self.path().join(&self.configuration)
    }

    /// The files of the configuration directory itself whose names are `wanted`, in the order of their names.
    pub fn files(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>> {
        let folder = self.configuration();
        let names = fs_err::read_dir(&folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let names = BTreeSet::from_iter(names.filter(|name| wanted(name) && folder.join(name).is_file()));
        names.into_iter().map(|name| Ok((name.clone(), fs_err::read(folder.join(name))?))).collect()
    }

    pub(crate) fn plan_file(&self) -> PathBuf {
        self.path().join("saved.tfplan")
    }

    /// What the engine leaves when the backend refuses its last write.
    pub fn errored_state(&self) -> PathBuf {
        self.configuration().join("errored.tfstate")
    }

    /// Declares the loopback backend. Without `overriding`, the engine itself refuses a source that has another.
    pub fn declare_managed_backend(&self, overriding: bool) -> Result<()> {
        let mut name = String::from("furrow_backend");
        if overriding {
            // The last override file by name wins.
            let names = fs_err::read_dir(self.configuration())?.flatten().map(|entry| entry.file_name());
            let overrides = names.filter_map(|name| name.into_string().ok()).filter(|name| name.contains("override."));
            name = format!("{}_override", overrides.map(|last| last + "~").fold(name, String::max));
        }
        let mut file = fs_err::File::create_new(self.configuration().join(name + ".tf"))?;
        Ok(io::Write::write_all(&mut file, BACKEND_BLOCK.as_bytes())?)
    }

    /// The backend that `init` settled on, unless it is the loopback one.
    pub fn foreign_backend(&self) -> Option<String> {
        let record = std::fs::read(self.configuration().join(".terraform/terraform.tfstate")).unwrap_or_default();
        let backend = &serde_json::from_slice::<Value>(&record).unwrap_or_default()["backend"];
        let kind = backend["type"].as_str().unwrap_or("local");
        let is_unconfigured = backend["config"].as_object().is_none_or(|config| config.values().all(Value::is_null));
        (kind != "http" || !is_unconfigured).then(|| kind.to_owned())
    }
}
