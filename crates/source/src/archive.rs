//! An archive as a tree. Contents go end to end into one nameless scratch file and names stay in memory,
//! so no entry, whatever it is called, can write anywhere.

mod gzip;
mod tarball;
mod zipped;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use crate::budget::{self, Budget, PATH_BYTES};
use crate::error::{Fault, Result};
use crate::tree::{File, Node, Tree};
use crate::{exclusions, paths};

const BUFFER_BYTES: usize = 1 << 17;

/// Keyed by folder, then name.
type Nodes = BTreeMap<(String, String), Node>;

pub(crate) struct Unpacked {
    nodes: Nodes,
    scratch: std::fs::File,
}

pub(crate) fn unpack(path: &Path) -> Result<Unpacked> {
    let file = fs_err::File::open(path).map_err(Fault::input)?;
    budget::check_archive_size(file.metadata().map_err(Fault::input)?.len())?;
    let mut unpacker = Unpacker::new()?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
    match reader.fill_buf().map_err(Fault::input)? {
        [0x1f, 0x8b, ..] => {
            tarball::read(BufReader::with_capacity(BUFFER_BYTES, gzip::Members::new(reader)), &mut unpacker)?;
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => zipped::read(reader.into_inner(), &mut unpacker)?,
        _ => tarball::read(reader, &mut unpacker)?,
    }
    unpacker.finish()
}

/// The tree of an archive that holds these texts by path.
pub(crate) fn of_texts(texts: &BTreeMap<String, String>) -> Result<Unpacked> {
    let mut unpacker = Unpacker::new()?;
    for (name, text) in texts {
        if let Some(path) = unpacker.admit(&name.replace('\\', "/"), text.len() as u64)? {
            unpacker.file(&path, text.len() as u64, 0, text.as_bytes())?;
        }
    }
    unpacker.finish()
}

fn scratch_fault(cause: io::Error) -> Fault {
    Fault::local(format!("scratch file in {}: {cause}", std::env::temp_dir().display()))
}

fn damaged(detail: impl std::fmt::Display) -> Fault {
    Fault::input(format!("the archive is damaged or cut short ({detail}); make it again"))
}

fn key(path: &str) -> (String, String) {
    let (folder, name) = paths::split(path);
    (folder.to_owned(), name.to_owned())
}

fn normalise(name: &str) -> Result<String> {
    let names: Vec<_> = paths::names(name).collect();
    if names.contains(&"..") || (paths::is_absolute(name) && !names.is_empty()) {
        return Err(Fault::input(format!("the entry `{name}` leaves the archive; pack with paths inside its root")));
    }
    Ok(names.join("/"))
}

struct Unpacker {
    nodes: Nodes,
    scratch: BufWriter<std::fs::File>,
    written: u64,
    buffer: Vec<u8>,
    /// Counts the archive's entries, dropped ones too, and so bounds the time.
    read: Budget,
    /// Counts nodes, implied folders too, and so bounds the memory.
    kept: Budget,
}

impl Unpacker {
    fn new() -> Result<Self> {
        Ok(Self {
            nodes: Nodes::new(),
            scratch: BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile().map_err(scratch_fault)?),
            written: 0,
            buffer: vec![0; BUFFER_BYTES],
            read: Budget::default(),
            kept: Budget::default(),
        })
    }

    fn finish(self) -> Result<Unpacked> {
        let scratch = self.scratch.into_inner().map_err(|error| scratch_fault(error.into_error()))?;
        Ok(Unpacked { nodes: self.nodes, scratch })
    }

    /// Checks an entry, and gives its path unless it is to be dropped.
    fn admit(&mut self, name: &str, size: u64) -> Result<Option<String>> {
        self.read.spend(name, size)?;
        let path = normalise(name)?;
        // A directory would still have the folder that the litter lies in.
        if let Some(litter) = paths::ancestors(&path).filter(|path| exclusions::is_litter(paths::split(path).1)).last()
        {
            self.insert(paths::split(litter).0, Node::Folder)?;
            return Ok(None);
        }
        Ok(Some(path).filter(|path| !path.is_empty()))
    }

    fn file(&mut self, path: &str, size: u64, mode: u32, mut content: impl Read) -> Result<()> {
        let offset = self.written;
        // Reading to the end, and not only to `size`, is what makes a zip entry check its checksum.
        while self.written - offset <= size {
            let length = content.read(&mut self.buffer).map_err(|error| damaged(format!("`{path}`: {error}")))?;
            if length == 0 {
                break;
            }
            self.scratch.write_all(&self.buffer[..length]).map_err(scratch_fault)?;
            self.written += length as u64;
        }
        if self.written - offset != size {
            return Err(damaged(format!("`{path}` is not as long as its header says")));
        }
        self.insert(path, Node::File(File { size, executable: mode & 0o100 != 0, offset }))
    }

    fn link(&mut self, path: &str, target: &[u8]) -> Result<()> {
        match std::str::from_utf8(target) {
            Ok(target) if (1..=PATH_BYTES).contains(&target.len()) && !target.contains('\0') => {
                self.insert(path, Node::Link(target.to_owned()))
            }
            _ => {
                Err(Fault::input(format!("the link `{path}` must name a path of at most {PATH_BYTES} bytes of UTF-8")))
            }
        }
    }

    /// Adds a node and the folders above it. A later file replaces an earlier one, as `tar` has it.
    fn insert(&mut self, path: &str, mut node: Node) -> Result<()> {
        for path in paths::ancestors(path) {
            let is_folder = matches!(node, Node::Folder);
            if let Node::Link(target) = &node {
                self.kept.spend_on_target(target);
            }
            match self.nodes.insert(key(path), std::mem::replace(&mut node, Node::Folder)) {
                None => self.kept.spend(path, 0)?,
                Some(old) if matches!(old, Node::Folder) == is_folder => break,
                Some(_) => {
                    return Err(Fault::input(format!(
                        "the archive has `{path}` both as a folder and as a file or link; make it again"
                    )));
                }
            }
        }
        Ok(())
    }
}

impl Unpacked {
    /// Into a new folder. Each node comes after its folder and no link has nodes below it, so none is followed.
    pub(crate) fn write(&self, to: &Path) -> io::Result<()> {
        fs_err::create_dir(to)?;
        for ((folder, name), node) in &self.nodes {
            let path = to.join(folder).join(name);
            match node {
                Node::Folder => fs_err::create_dir(path)?,
                Node::Link(target) => fs_err::os::unix::fs::symlink(target, path)?,
                Node::File(file) => {
                    let mode = if file.executable { 0o700 } else { 0o600 };
                    let mut copy = std::fs::File::options().write(true).create_new(true).mode(mode).open(path)?;
                    io::copy(&mut ReadAt { file: &self.scratch, offset: file.offset }.take(file.size), &mut copy)?;
                }
            }
        }
        Ok(())
    }
}

impl Tree for Unpacked {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        Ok(if path.is_empty() { Some(Node::Folder) } else { self.nodes.get(&key(path)).cloned() })
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let keys = self.nodes.range((folder.to_owned(), String::new())..).map(|(key, _)| key);
        Ok(keys.take_while(|(parent, _)| parent == folder).map(|(_, name)| name.clone()).collect())
    }

    fn open(&self, _: &str, file: File) -> Result<Box<dyn Read + '_>> {
        Ok(Box::new(ReadAt { file: &self.scratch, offset: file.offset }.take(file.size)))
    }

    fn unreadable(&self, _: &str, cause: io::Error) -> Fault {
        scratch_fault(cause)
    }
}

/// Keeps its own position, so that several threads can read one file.
struct ReadAt<'a> {
    file: &'a std::fs::File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}
