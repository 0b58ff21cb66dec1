//! Reads a tar stream to its very end.

use std::cell::Cell;
use std::io::{self, Read};

use furrow_shared::limits::{MIB, UNPACKED_BYTES};
use tar::{Entry, EntryType};

use super::{Unpacker, damaged, key, normalise};
use crate::disk::not_utf8;
use crate::error::{Fault, Result};
use crate::tree::Node;

const BLOCK: usize = 512;
/// The library holds an entry's long name and extended headers in memory, whatever size they claim.
const HEADER_BYTES: u64 = MIB;
/// The zeros after the last entry fill one record, which is 10 KiB unless someone chose otherwise.
const PADDING_BYTES: u64 = 16 * MIB;

pub(super) fn read(stream: impl Read, unpacker: &mut Unpacker) -> Result<()> {
    let allowance = Cell::new(HEADER_BYTES);
    let mut archive = tar::Archive::new(Metered { stream, allowance: &allowance });
    let mut header_bytes = 0;
    for entry in archive.entries().map_err(damaged)? {
        // The library's message is dropped: it quotes the bytes that it took for a header.
        let mut entry = entry.map_err(|_| match (allowance.get(), header_bytes) {
            (0, _) => Fault::input(format!("a tar header passes the limit of {} MiB", HEADER_BYTES / MIB)),
            (_, 0) => Fault::input("the file is not a tar.gz, tar or zip archive, or is damaged; make it again"),
            _ => damaged("an entry's header cannot be read"),
        })?;
        header_bytes += HEADER_BYTES - allowance.get();
        if header_bytes > UNPACKED_BYTES {
            return Err(Fault::input(format!("the tar's headers pass the limit of {} MiB", UNPACKED_BYTES / MIB)));
        }
        allowance.set(u64::MAX);
        add(&mut entry, unpacker)?;
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        allowance.set(HEADER_BYTES);
    }
    // The library stops at one zero block or at a clean cut. A whole tar has a second, and gzip's checksum follows.
    let mut rest = Vec::new();
    archive.into_inner().stream.take(PADDING_BYTES + 1).read_to_end(&mut rest).map_err(damaged)?;
    if rest.is_empty() || rest.len() % BLOCK != 0 || rest.iter().any(|byte| *byte != 0) {
        return Err(damaged("it does not end as a tar does"));
    }
    Ok(())
}

fn add(entry: &mut Entry<'_, impl Read>, unpacker: &mut Unpacker) -> Result<()> {
    let (kind, size) = (entry.header().entry_type(), entry.size());
    if kind == EntryType::XGlobalHeader {
        return unpacker.read.spend("pax_global_header", size);
    }
    let name = String::from_utf8(entry.path_bytes().into_owned())
        .map_err(|error| not_utf8(&String::from_utf8_lossy(error.as_bytes())))?;
    let Some(path) = unpacker.admit(&name, size)? else { return Ok(()) };
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    match kind {
        EntryType::Directory => unpacker.insert(&path, Node::Folder),
        // The oldest format marks a folder only by its slash.
        EntryType::Regular if name.ends_with('/') => unpacker.insert(&path, Node::Folder),
        // The library would give a pax sparse file's map of holes as its content.
        EntryType::Regular if path.contains("GNUSparseFile.") => {
            Err(Fault::input(format!("`{path}` is stored as a sparse file; pack with `tar --format=gnu`, or as a zip")))
        }
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let mode = entry.header().mode().unwrap_or(0);
            unpacker.file(&path, size, mode, entry)
        }
        EntryType::Symlink => unpacker.link(&path, &target),
        EntryType::Link => {
            let original = normalise(&String::from_utf8_lossy(&target)).ok();
            match original.and_then(|original| unpacker.nodes.get(&key(&original)).cloned()) {
                Some(node @ (Node::File(_) | Node::Link(_))) => unpacker.insert(&path, node),
                _ => Err(Fault::input(format!(
                    "the hard link `{path}` names no file of the source; pack with `tar --hard-dereference`"
                ))),
            }
        }
        _ => Err(Fault::input(format!("`{path}` is not a file, a folder or a link; leave it out of the archive"))),
    }
}

/// Fails once it has given out its allowance.
struct Metered<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance.get() == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = (&mut self.stream).take(self.allowance.get()).read(buffer)?;
        self.allowance.set(self.allowance.get() - length as u64);
        Ok(length)
    }
}
