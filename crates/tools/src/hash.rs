//! The digest of a package's files, as lock files define it.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use furrow_shared::digest::{sha256, sha256_of_reader};

/// Each file's name in the package, and its path, in byte order of the names.
pub(crate) fn files(folder: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        if let (true, Ok(name)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
            files.push((name.to_string_lossy().into_owned(), entry.path().to_owned()));
        }
    }
    files.sort();
    Ok(files)
}

pub(crate) fn digest(folder: &Path) -> io::Result<String> {
    let sum = |(name, path)| Ok((name, sha256_of_reader(fs_err::File::open::<PathBuf>(path)?)?));
    files(folder)?.into_iter().map(sum).collect::<io::Result<_>>().map(of_listing)
}

/// The `h1:` hash in hexadecimal: the SHA-256 of a listing in the style of `sha256sum`.
pub(crate) fn of_listing(sums: BTreeMap<String, String>) -> String {
    sha256(String::from_iter(sums.iter().map(|(name, sum)| format!("{sum}  {name}\n"))).as_bytes())
}

/// Takes the files out of the page cache, where hashing has put all of each in large pieces. Linux maps such a piece
/// whole when a program touches one page of it, which nearly doubles what the AWS provider has resident of its file.
pub(crate) fn release_pages(folder: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    for (_, path) in files(folder)? {
        // Only advice, so a file system that refuses it costs nothing but memory.
        let _ = rustix::fs::fadvise(std::fs::File::open(path)?, 0, None, rustix::fs::Advice::DontNeed);
    }
    Ok(())
}

/// Changes whenever a file at or below `path` does, and reads none of them. A change time cannot be set back.
pub(crate) fn stamp(path: &Path) -> io::Result<String> {
    let mut listing = String::new();
    for (name, path) in files(path)? {
        let file = fs_err::metadata(path)?;
        let (device, inode, length) = (file.dev(), file.ino(), file.len());
        listing += &format!("{name:?} {device} {inode} {length} {}.{}\n", file.ctime(), file.ctime_nsec());
    }
    Ok(sha256(listing.as_bytes()))
}
