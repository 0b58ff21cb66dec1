//! The files that a render leaves: the open zip, and the sealed one beside it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;
use furrow_shared::digest;
use furrow_shared::model::{MANIFEST_FILE, RESULT_FILE, SEALED_FILE};

use crate::error::{Fault, Result};
use crate::sealing::Parts;
use crate::source::Source;
use crate::{budget, disk, pack, paths};

/// The zip of all that deployers must not read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sealed {
    pub path: PathBuf,
    /// It would confirm a guess at a value, so it is as private as the file.
    pub sha256: String,
}

/// The zips and the artifacts written beside them, in case they lie in the source.
pub(crate) fn paths(zip: &Path) -> Vec<String> {
    let folder = std::path::absolute(zip).ok().and_then(|zip| disk::locate(zip.parent()?).ok());
    let name = zip.file_name().unwrap_or_default().to_string_lossy();
    let names = [&*name, SEALED_FILE, MANIFEST_FILE, RESULT_FILE];
    folder.iter().flat_map(|folder| names.map(|name| paths::join(folder, name))).collect()
}

/// Every render replaces or removes the sealed zip, which must not cost the user an archive.
pub(crate) fn require_apart(source: &Path, zip: &Path) -> Result<()> {
    match (source.canonicalize(), zip.with_file_name(SEALED_FILE).canonicalize()) {
        (Ok(source), Ok(sealed)) if source == sealed => Err(Fault::input(format!(
            "{} is where the release's sealed part goes; rename it, or render into another folder",
            source.display()
        ))),
        _ => Ok(()),
    }
}

/// Returns the open zip's SHA-256 too.
pub(crate) fn write(source: &Source, parts: &Parts, zip: &Path) -> Result<(String, Option<Sealed>)> {
    let sealed = zip.with_file_name(SEALED_FILE);
    write_both(source, parts, zip, &sealed).inspect_err(|_| {
        for path in [zip, &sealed].into_iter().filter(|path| path.is_file()) {
            // The first error is the one to report.
            let _ = std::fs::remove_file(path);
        }
    })
}

fn write_both(source: &Source, parts: &Parts, zip: &Path, sealed: &Path) -> Result<(String, Option<Sealed>)> {
    // Never written over: an earlier file would keep its mode, and whoever has it open.
    match fs_err::remove_file(sealed) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(Fault::local(error)),
        _ => {}
    }
    pack::write(source, &parts.open, fs_err::File::create(zip).map_err(Fault::local)?)?;
    let (mut size, sha256) = measure(zip)?;
    let mut written = None;
    if !parts.sealed.is_empty() {
        let file = fs_err::OpenOptions::new().write(true).create_new(true).mode(0o600).open(sealed);
        pack::write(source, &parts.sealed, file.map_err(Fault::local)?)?;
        let (more, sha256) = measure(sealed)?;
        size += more;
        written = Some(Sealed { path: sealed.to_owned(), sha256 });
    }
    // A directory's zips are what gets uploaded.
    if source.is_directory {
        budget::check_archive_size(size)?;
    }
    Ok((sha256, written))
}

/// The size and the SHA-256.
fn measure(zip: &Path) -> Result<(u64, String)> {
    let file = fs_err::File::open(zip).map_err(Fault::local)?;
    Ok((file.metadata().map_err(Fault::local)?.len(), digest::sha256_of_reader(file).map_err(Fault::local)?))
}
