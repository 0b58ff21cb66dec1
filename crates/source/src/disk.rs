//! The file system as a tree. Its root is `/`, because a directory's modules may lie above it.

use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::error::{Fault, Result};
use crate::paths;
use crate::tree::{File, Node, Tree};

pub(crate) struct Disk;

/// Where `path` is in the tree. It must exist.
pub(crate) fn locate(path: &Path) -> Result<String> {
    let real = fs_err::canonicalize(path).map_err(Fault::input)?;
    Ok(real.to_str().ok_or_else(|| not_utf8(&real.to_string_lossy()))?.trim_start_matches('/').to_owned())
}

/// Where `path` itself is in the tree, and where it leads if it is a link. A pipe may be nowhere.
pub(crate) fn trail(path: &Path) -> Vec<String> {
    let named = || {
        let path = std::path::absolute(path).ok()?;
        Some(paths::join(&locate(path.parent()?).ok()?, path.file_name()?.to_str()?))
    };
    named().into_iter().chain(locate(path).ok()).collect()
}

pub(crate) fn not_utf8(path: &str) -> Fault {
    Fault::input(format!("the name `{path}` is not UTF-8; rename it"))
}

impl Tree for Disk {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        let absolute = format!("/{path}");
        let metadata = match std::fs::symlink_metadata(&absolute) {
            Ok(metadata) => metadata,
            // `names` lists a name that is not UTF-8 under a spelling that does not exist.
            Err(_) if path.contains(char::REPLACEMENT_CHARACTER) => return Err(not_utf8(&absolute)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            Err(error) => return Err(self.unreadable(path, error)),
        };
        if metadata.is_symlink() {
            let target = std::fs::read_link(&absolute).map_err(|error| self.unreadable(path, error))?;
            return Ok(Some(Node::Link(target.to_str().ok_or_else(|| not_utf8(&absolute))?.to_owned())));
        }
        if metadata.is_dir() {
            return Ok(Some(Node::Folder));
        }
        // A socket or a pipe has no content to pack.
        let executable = metadata.permissions().mode() & 0o100 != 0;
        Ok(metadata.is_file().then_some(Node::File(File { size: metadata.len(), executable, offset: 0 })))
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let names = std::fs::read_dir(format!("/{folder}")).and_then(|entries| {
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()
        });
        let mut names = names.map_err(|error| self.unreadable(folder, error))?;
        names.sort();
        Ok(names)
    }

    fn open(&self, path: &str, _: File) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(std::fs::File::open(format!("/{path}")).map_err(|error| self.unreadable(path, error))?))
    }

    fn unreadable(&self, path: &str, cause: io::Error) -> Fault {
        Fault::input(format!("/{path}: {cause}; make it readable, or list it in .terraformignore"))
    }
}
