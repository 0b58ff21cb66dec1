//! Reads a zip one entry at a time. `ZipArchive` would load its whole index before any limit could apply.

use std::io::{BufReader, Read};

use zip::ZipReadOptions;
use zip::read::Config;
use zip::result::ZipError;
use zip::unstable::read::ZipIterable;

use super::{Unpacker, damaged, key};
use crate::budget::PATH_BYTES;
use crate::error::{Fault, Result};
use crate::tree::Node;

pub(super) fn read(file: fs_err::File, unpacker: &mut Unpacker) -> Result<()> {
    let mut contents = BufReader::new(fs_err::File::open(file.path()).map_err(Fault::input)?);
    let mut index = ZipIterable::try_new(BufReader::new(file), Config::default()).map_err(damaged)?;
    for entry in index.files().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        // Many tools write UTF-8 without saying so, and Windows ones write backslashes.
        let name = match std::str::from_utf8(entry.name_raw()) {
            Ok(name) => name.replace('\\', "/"),
            Err(_) => entry.name().map_err(damaged)?.replace('\\', "/"),
        };
        let (size, mode, is_link) = (entry.size(), entry.unix_mode().unwrap_or(0), entry.is_symlink());
        let Some(path) = unpacker.admit(&name, size)? else { continue };
        if name.ends_with('/') || entry.is_dir() {
            unpacker.insert(&path, Node::Folder)?;
            continue;
        }
        // Tools disagree on which of two such entries counts.
        if matches!(unpacker.nodes.get(&key(&path)), Some(Node::File(_) | Node::Link(_))) {
            return Err(Fault::input(format!("the zip has `{path}` twice; make it again")));
        }
        if entry.encrypted() {
            return Err(Fault::input(format!("`{path}` is encrypted; make the zip without a password")));
        }
        let content = entry.with_reader(&mut contents, ZipReadOptions::new()).map_err(|error| match error {
            ZipError::CompressionMethodNotSupported(_) | ZipError::UnsupportedArchive(_) => {
                Fault::input(format!("`{path}`: {error}; make the zip with deflate"))
            }
            _ => damaged(format!("`{path}`: {error}")),
        })?;
        if is_link {
            let mut target = Vec::new();
            content.take(PATH_BYTES as u64 + 1).read_to_end(&mut target).map_err(damaged)?;
            unpacker.link(&path, &target)?;
        } else {
            unpacker.file(&path, size, mode, content)?;
        }
    }
    Ok(())
}
