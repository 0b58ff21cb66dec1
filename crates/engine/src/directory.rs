//! Where the engine works.
//!
//! A workspace always gets the same absolute path, because a saved plan freezes the paths in it, and because a
//! configuration that uses `abspath` would otherwise change on every run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use furrow_shared::engine::place::Place;
use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::{ENVIRONMENT_FILE, Folder};
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::variables::is_automatic_file;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempPath;
use zip::ZipArchive;

use crate::backend::MARK;
use crate::{Preparation, Result};

const PREPARATION_FILE: &str = "terragrunt.json";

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
        let create = |path: &Path| {
            (std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path))
                .map_err(|error| io::Error::new(error.kind(), format!("cannot create {}: {error}", path.display())))
        };
        // Until it is locked, the new folder would pass for an abandoned one.
        let making = create(root).and_then(|()| File::open(root))?;
        making.lock_shared()?;
        create(&path)?;
        let handle = File::open(&path)?;
        handle.lock()?;
        Ok(Self { path, handle })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what killed workers left. Lambda keeps `/tmp` across crashes, and it holds other workspaces' secrets.
    pub fn clear_abandoned(root: &Path) {
        let Some(nobody_makes) = File::open(root).ok().filter(|root| root.try_lock().is_ok()) else { return };
        let abandoned = |entry: std::fs::DirEntry| {
            let handle = entry.file_type().ok()?.is_dir().then(|| File::open(entry.path()))?.ok()?;
            handle.try_lock().is_ok().then(|| Self { path: entry.path(), handle })
        };
        let all = Vec::from_iter(std::fs::read_dir(root).into_iter().flatten().flatten().filter_map(abandoned));
        drop((nobody_makes, all));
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

/// A release's tree, and the saved plan beside it.
pub struct Directory {
    folder: Scratch,
    /// Where the release's root is, and the engine's directory.
    pub(crate) top: PathBuf,
    configuration: PathBuf,
    /// Moves the engine from a Terragrunt unit to the copy that was made of it.
    preparation: Option<Preparation>,
}

impl Directory {
    /// Starts in a private place. `configuration` is the engine's directory inside the release, and `folder` has the
    /// names that are to lead to it.
    pub fn new(root: &Path, folder: Option<&Folder>, configuration: &str) -> Result<Self> {
        let inside = Path::new(configuration).components().filter(|part| matches!(part, Component::Normal(_)));
        let top = match folder.map(|folder| Path::new(folder.as_str())) {
            Some(folder) => {
                Path::new("tree").join(folder.ancestors().nth(inside.clone().count()).unwrap_or("".as_ref()))
            }
            None => PathBuf::from("source"),
        };
        let configuration = top.components().chain(inside).collect();
        Ok(Self { folder: Scratch::new(root)?, configuration, top, preparation: None })
    }

    /// Each zip is laid over those before it.
    pub fn unpack_release(&self, zips: &[PathBuf]) -> Result<()> {
        let top = self.path().join(&self.top);
        for (position, zip) in zips.iter().enumerate() {
            let mut zip = open_zip(zip)?;
            let has_environment = position > 0 && zip.index_for_name(ENVIRONMENT_FILE).is_some();
            zip.extract(&top)?;
            if has_environment {
                fs_err::rename(top.join(ENVIRONMENT_FILE), self.path().join(ENVIRONMENT_FILE))?;
            }
        }
        // The engine would offer to migrate the one, and the other would be taken for this run's.
        for stray in ["terraform.tfstate", "errored.tfstate"] {
            let _ = std::fs::remove_file(self.configuration().join(stray));
        }
        Ok(())
    }

    /// Carries the directory from the plan's worker to the apply's, with the modules and whatever the plan wrote.
    /// Providers are left out: they are large, and the run pins them by digest.
    pub fn save(&self, to: &Path) -> Result<()> {
        let providers = self.configuration().join(".terraform/providers");
        let file = BufWriter::new(fs_err::File::create(to)?);
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
        archive.follow_symlinks(false);
        let entries = walkdir::WalkDir::new(self.path()).min_depth(1).into_iter();
        for entry in entries.filter_entry(|entry| entry.path() != providers) {
            let entry = entry.map_err(io::Error::from)?;
            let kind = entry.file_type();
            if (kind.is_file() || kind.is_dir() || kind.is_symlink())
                && let Ok(name) = entry.path().strip_prefix(self.path())
            {
                archive.append_path_with_name(entry.path(), name)?;
            }
        }
        Ok(archive.into_inner()?.finish()?.flush()?)
    }

    pub fn restore(&mut self, from: &Path) -> Result<()> {
        tar::Archive::new(GzDecoder::new(BufReader::new(fs_err::File::open(from)?))).unpack(self.path())?;
        self.preparation = json_or_default(&self.path().join(PREPARATION_FILE));
        Ok(())
    }

    /// From here on the engine works where Terragrunt would have run it, and a snapshot does too.
    pub fn adopt(&mut self, preparation: Preparation) -> Result<()> {
        let record = serde_json::to_vec(&preparation).map_err(io::Error::from)?;
        self.replace_file(&self.path().join(PREPARATION_FILE), &record)?;
        self.preparation = Some(preparation);
        Ok(())
    }

    pub fn preparation(&self) -> Option<&Preparation> {
        self.preparation.as_ref()
    }

    /// The source's small files that are no configuration, such as templates.
    pub fn data_files(&self) -> impl Iterator<Item = PathBuf> {
        let top = self.path().join(self.configuration.iter().next().unwrap_or_default());
        let walk = walkdir::WalkDir::new(top).into_iter().filter_entry(|entry| entry.file_name() != ".terraform");
        let is_data = |entry: &walkdir::DirEntry| {
            entry.metadata().is_ok_and(|found| found.is_file() && found.len() <= DOCUMENT_BYTES)
                && !is_configuration_file(&entry.file_name().to_string_lossy())
        };
        walk.flatten().filter(is_data).map(walkdir::DirEntry::into_path)
    }

    /// The `TF_VAR_*` of whoever rendered the release, by the names of their variables.
    pub fn sealed_variables(&self) -> BTreeMap<String, String> {
        let all: BTreeMap<String, String> = json_or_default(&self.path().join(ENVIRONMENT_FILE));
        all.into_iter().filter_map(|(name, value)| Some((name.strip_prefix("TF_VAR_")?.to_owned(), value))).collect()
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
        let mut path = self.path().join(&self.configuration);
        path.extend(self.preparation.iter().flat_map(|preparation| &preparation.directory));
        path
    }

    /// Of the files in the configuration directory itself.
    pub fn file_names(&self, wanted: impl Fn(&str) -> bool) -> Result<BTreeSet<String>> {
        let folder = self.configuration();
        let names = fs_err::read_dir(&folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        Ok(names.filter(|name| wanted(name) && folder.join(name).is_file()).collect())
    }

    /// Those files, in the order of their names.
    pub fn files(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<(String, Vec<u8>)>> {
        let read = |name: String| Ok((name.clone(), fs_err::read(self.configuration().join(name))?));
        self.file_names(wanted)?.into_iter().map(read).collect()
    }

    /// Replaces a file of the run's own, and never writes through a link.
    pub fn replace_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        let folder = path.parent().unwrap_or(path);
        let existing = folder.ancestors().find_map(|above| above.canonicalize().ok());
        if !existing.is_some_and(|real| real.starts_with(self.path())) {
            let why = format!("{} lies outside the run's directory; give its module a relative path", path.display());
            return Err(io::Error::other(why).into());
        }
        fs_err::create_dir_all(folder)?;
        let _ = std::fs::remove_file(path);
        Ok(fs_err::write(path, content)?)
    }

    /// The release's configuration directory, then each above it that is the release's.
    pub fn folders_upwards(&self) -> impl Iterator<Item = PathBuf> {
        let inside = self.configuration.ancestors().take_while(|folder| folder.starts_with(&self.top));
        inside.map(|folder| self.path().join(folder))
    }

    /// A name that the engine loads after every file that `is_rival`, which it takes in the order of their names.
    fn name_after(&self, least: &str, is_rival: impl Fn(&str) -> bool) -> Result<String> {
        Ok(self.file_names(is_rival)?.into_iter().map(|name| name + "~").fold(least.to_owned(), String::max))
    }

    /// Makes `files` the strongest variable files, weakest first, until the result is dropped.
    pub(crate) fn link_last_variable_files(&self, files: &[PathBuf]) -> Result<Vec<TempPath>> {
        let link = |file: &PathBuf| {
            let is_json = file.extension().is_some_and(|extension| extension == "json");
            let ending = if is_json { ".auto.tfvars.json" } else { ".auto.tfvars" };
            let path = self.configuration().join(self.name_after("furrow", is_automatic_file)? + ending);
            fs_err::os::unix::fs::symlink(file, &path)?;
            Ok(TempPath::try_from_path(path)?)
        };
        files.iter().map(link).collect()
    }

    /// What the engine leaves when the backend refuses its last write.
    pub fn errored_state(&self) -> PathBuf {
        self.configuration().join("errored.tfstate")
    }

    /// Declares the loopback backend. Without `overriding`, the engine itself refuses a source that has another.
    pub fn declare_managed_backend(&self, overriding: bool) -> Result<()> {
        let name = match overriding {
            true => self.name_after("furrow_backend", |name| name.contains("override."))? + "_override",
            false => "furrow_backend".to_owned(),
        };
        let mut file = fs_err::File::create_new(self.configuration().join(name + ".tf"))?;
        let block = format!(
            "terraform {{\n  backend \"http\" {{\n    username = {MARK:?}\n    password = {MARK:?}\n  }}\n}}\n"
        );
        Ok(file.write_all(block.as_bytes())?)
    }

    fn backend_record(&self) -> Value {
        json_or_default::<Value>(&self.configuration().join(".terraform/terraform.tfstate"))["backend"].clone()
    }

    /// Whether `init` set up a backend that does not send the mark, as in a plan that an earlier release saved.
    pub fn has_unmarked_backend(&self) -> bool {
        let backend = self.backend_record();
        backend.is_object() && backend["config"]["username"].is_null()
    }

    /// Where the backend that `init` settled on keeps the state of that workspace of the engine's.
    pub fn places(&self, workspace: &str) -> BTreeSet<Place> {
        let backend = self.backend_record();
        backend["type"].as_str().map(|kind| Place::all_of(kind, &backend["config"], workspace)).unwrap_or_default()
    }

    /// The backend that `init` settled on, unless it is the loopback one.
    pub fn foreign_backend(&self) -> Option<String> {
        let backend = self.backend_record();
        let kind = backend["type"].as_str().unwrap_or("local");
        (kind != "http" || backend["config"]["username"] != MARK).then(|| kind.to_owned())
    }
}

pub(crate) fn open_zip(path: &Path) -> Result<ZipArchive<BufReader<fs_err::File>>> {
    Ok(ZipArchive::new(BufReader::new(fs_err::File::open(path)?))?)
}

pub(crate) fn json_or_default<T: DeserializeOwned + Default>(path: &Path) -> T {
    serde_json::from_slice(&std::fs::read(path).unwrap_or_default()).unwrap_or_default()
}

pub(crate) fn configuration_files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let named = entries.filter(|entry| is_configuration_file(&entry.file_name().to_string_lossy()));
    named.map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_workers_folder_is_cleared_at_once_and_a_live_ones_is_not() {
        let root = tempfile::tempdir().unwrap();
        let (live, dead) = (Scratch::new(root.path()).unwrap(), root.path().join("dead/source"));
        std::fs::create_dir_all(&dead).unwrap();
        Scratch::clear_abandoned(root.path());
        assert!(live.path().exists() && !dead.exists());
    }

    #[test]
    fn the_engines_directory_keeps_its_names_however_much_above_it_is_packed() {
        let root = tempfile::tempdir().unwrap();
        let place = |folder: Option<&str>, inside| {
            let folder = folder.map(|text| text.parse().unwrap());
            Directory::new(root.path(), folder.as_ref(), inside).unwrap().configuration
        };
        for inside in [".", "app", "live/app", "infra/live/app"] {
            assert_eq!(place(Some("infra/live/app"), inside), Path::new("tree/infra/live/app"));
        }
        assert_eq!(place(Some("app"), "live/app"), Path::new("tree/live/app"));
        assert_eq!(place(None, "app"), Path::new("source/app"));
    }
}
