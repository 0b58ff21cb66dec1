//! Renders sources that are built here, as a directory and as each kind of archive.

mod archives;
mod declared;
mod layout;
mod notices;
mod reads;
mod reproducible;
mod requested;
mod sealed;
mod sealed_files;
mod terragrunt;
mod variables;
mod versions;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use furrow_shared::model::{Contents, SEALED_FILE};
use tar::EntryType;
use tempfile::{TempDir, tempdir};
use zip::write::SimpleFileOptions;

use self::Item::{Bytes, Folder, Link, Script, Text};
use crate::{Overrides, RenderError, Rendered, render};

#[derive(Clone, Copy)]
enum Item<'a> {
    Text(&'a str),
    Bytes(&'a [u8]),
    Script(&'a str),
    Link(&'a str),
    Folder,
}

type Items<'a> = [(&'a str, Item<'a>)];

const MAIN: (&str, Item) = ("main.tf", EMPTY);
const EMPTY: Item = Text("");

impl Item<'_> {
    fn content(&self) -> &[u8] {
        match self {
            Text(text) | Script(text) => text.as_bytes(),
            Bytes(bytes) => bytes,
            Link(_) | Folder => &[],
        }
    }

    fn mode(&self) -> u32 {
        if matches!(self, Script(_) | Folder) { 0o750 } else { 0o600 }
    }
}

fn directory_of(items: &Items) -> TempDir {
    let root = tempdir().unwrap();
    for (name, item) in items {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match item {
            Link(target) => symlink(target, &path).unwrap(),
            Folder => fs::create_dir_all(&path).unwrap(),
            _ => {
                fs::write(&path, item.content()).unwrap();
                fs::set_permissions(&path, fs::Permissions::from_mode(item.mode())).unwrap();
            }
        }
    }
    root
}

/// Sets the name's bytes directly, because the library refuses to write some that readers meet.
fn tar_header(name: &str, kind: EntryType, size: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    let length = name.len().min(100);
    header.as_old_mut().name[..length].copy_from_slice(&name.as_bytes()[..length]);
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mtime(1_700_000_000);
    header.set_cksum();
    header
}

fn tar_of(items: &Items) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, item) in items {
        if name.len() > 100 {
            tar.append(&tar_header("long", EntryType::GNULongName, name.len() as u64), name.as_bytes()).unwrap();
        }
        let kind = if matches!(item, Folder) { EntryType::Directory } else { EntryType::Regular };
        let mut header = tar_header(name, kind, item.content().len() as u64);
        if let Link(target) = item {
            header.set_entry_type(EntryType::Symlink);
            header.set_link_name_literal(target).unwrap();
        }
        header.set_mode(item.mode());
        header.set_cksum();
        tar.append(&header, item.content()).unwrap();
    }
    tar.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip_of(items: &Items) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, item) in items {
        let options = SimpleFileOptions::default().unix_permissions(item.mode());
        match item {
            Link(target) => zip.add_symlink(name, target, options).unwrap(),
            Folder => zip.add_directory(*name, options).unwrap(),
            _ => {
                zip.start_file(name, options).unwrap();
                zip.write_all(item.content()).unwrap();
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

/// Each entry's mode and content.
type Entries = BTreeMap<String, (u32, Vec<u8>)>;

/// A value that must not reach the open zip.
const CANARY: &str = "canary";

#[derive(Debug, PartialEq)]
struct Release {
    contents: Contents,
    /// The sealed ones laid over the open ones, as a worker has them.
    entries: Entries,
    open: Entries,
    sealed: Entries,
    sealed_sha256: Option<String>,
}

impl Release {
    fn names(&self) -> Vec<&str> {
        self.entries.keys().map(String::as_str).collect()
    }

    fn text(&self, name: &str) -> &str {
        std::str::from_utf8(&self.entries[name].1).unwrap()
    }

    fn open_text(&self, name: &str) -> &str {
        std::str::from_utf8(&self.open[name].1).unwrap()
    }

    /// Exactly these are sealed, and no open entry holds the canary.
    #[track_caller]
    fn assert_seals(&self, names: &[&str]) {
        assert_eq!(Vec::from_iter(self.sealed.keys()), names);
        for (name, (_, content)) in &self.open {
            assert!(!String::from_utf8_lossy(content).contains(CANARY), "{name}");
        }
    }
}

fn render_path(source: &Path, overrides: &Overrides) -> Result<Release, RenderError> {
    let out = tempdir().unwrap();
    let zip = out.path().join("release.zip");
    let is_empty = || out.path().read_dir().unwrap().next().is_none();
    let Rendered { contents, sealed, warnings, .. } =
        render(source, overrides, &zip).inspect_err(|_| assert!(is_empty()))?;
    assert!(!warnings.concat().contains(CANARY));
    assert_eq!(sealed.is_some(), out.path().join(SEALED_FILE).exists());
    let open = entries_of(&zip, &contents.sha256);
    let sealed_sha256 = sealed.as_ref().map(|sealed| sealed.sha256.clone());
    let sealed = sealed.map(|sealed| entries_of(&sealed.path, &sealed.sha256)).unwrap_or_default();
    let entries = open.clone().into_iter().chain(sealed.clone()).collect();
    Ok(Release { contents, entries, open, sealed, sealed_sha256 })
}

fn entries_of(zip: &Path, sha256: &str) -> Entries {
    let bytes = fs::read(zip).unwrap();
    assert_eq!(sha256, furrow_shared::digest::sha256(&bytes));
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let entries = (0..archive.len()).map(|index| {
        let mut entry = archive.by_index(index).unwrap();
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.name().unwrap().into_owned(), (entry.unix_mode().unwrap(), content))
    });
    entries.collect()
}

fn rendered(source: &Path, overrides: &Overrides) -> Rendered {
    render(source, overrides, &tempdir().unwrap().path().join("release.zip")).unwrap()
}

fn render_archive(bytes: &[u8], overrides: &Overrides) -> Result<Release, RenderError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    render_path(file.path(), overrides)
}

/// Renders `items` in every form, which must agree, in failure too.
fn render_all(items: &Items, overrides: &Overrides) -> Result<Release, String> {
    let input_fault = |error: RenderError| {
        assert!(!error.is_local_fault(), "{error}");
        error.to_string()
    };
    let expected = render_path(directory_of(items).path(), overrides).map_err(input_fault);
    for archive in [tar_of(items), gzip(&tar_of(items)), zip_of(items)] {
        assert_eq!(render_archive(&archive, overrides).map_err(input_fault), expected);
    }
    expected
}

fn release(items: &Items) -> Release {
    render_all(items, &Overrides::default()).unwrap()
}

fn in_directory(directory: &str) -> Overrides {
    Overrides { directory: Some(directory.to_owned()), ..Overrides::default() }
}

#[track_caller]
fn assert_refused(result: Result<Release, impl ToString>, cause: &str) {
    let message = result.map(|release| release.names().join(" ")).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}
