//! Writes a zip. Its bytes depend on nothing but names, contents, link targets and executable bits.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};
use std::sync::mpsc;

use furrow_shared::limits::MIB;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, PreparedZipFile, System, ZipWriter};

use crate::error::{Fault, Result};
use crate::paths;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::{File, Node};

/// Threads compress batches of about this size in memory. A larger file is streamed by the writer.
const BATCH_BYTES: u64 = 2 * MIB;
const BATCH_ENTRIES: usize = 256;
const MOST_THREADS: usize = 4;
/// Level 1 has no dynamic Huffman codes, and the higher ones cost far more time than they save space.
const LEVEL: i64 = 2;

type Writer = ZipWriter<BufWriter<fs_err::File>>;

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Node(&'a Node),
    Generated { bytes: &'a [u8], executable: bool },
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    /// In the source's tree.
    pub path: &'a str,
    /// In the zip.
    pub name: &'a str,
    pub content: Content<'a>,
}

pub(crate) fn write(source: &Source, entries: &[Entry], file: fs_err::File) -> Result<()> {
    let mut writer = ZipWriter::new(BufWriter::with_capacity(1 << 17, file));
    add_all(source, entries, &mut writer)?;
    writer.finish().map_err(Fault::local)?.flush().map_err(Fault::local)
}

/// Sorted by name. `generated` holds files, by path, that add to the selection or replace one in it.
///
/// Archives differ in whether they list a folder that has content, so only empty ones are entries.
pub(crate) fn entries<'a>(selection: &'a Selection, generated: &'a BTreeMap<String, Vec<u8>>) -> Vec<Entry<'a>> {
    let nodes = selection.nodes.iter().map(|(path, node)| (path.as_str(), Content::Node(node)));
    let mut contents: BTreeMap<_, _> = nodes.collect();
    contents.extend(generated.iter().map(|(path, bytes)| {
        let executable = matches!(selection.nodes.get(path), Some(Node::File(File { executable: true, .. })));
        (path.as_str(), Content::Generated { bytes, executable })
    }));
    for folder in selection.nodes.keys().chain(generated.keys()).flat_map(|path| paths::ancestors(path).skip(1)) {
        contents.remove(folder);
    }
    let entry = |(path, content)| Some(Entry { path, name: paths::below(&selection.top, path)?, content });
    contents.into_iter().filter_map(entry).collect()
}

fn add_all(source: &Source, entries: &[Entry], writer: &mut Writer) -> Result<()> {
    let batches = &batches(entries);
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(batches.len());
    std::thread::scope(|scope| {
        // Batches are dealt out in turn and collected in the same turn, which keeps their order.
        let mut receivers = Vec::new();
        for first in 0..threads {
            let (sender, receiver) = mpsc::sync_channel(1);
            let compress_batches = move || {
                batches.iter().skip(first).step_by(threads).try_for_each(|batch| {
                    sender.send(batch.iter().map(|entry| compress(source, entry)).collect::<Result<Vec<_>>>())
                })
            };
            std::thread::Builder::new().spawn_scoped(scope, compress_batches).map_err(Fault::local)?;
            receivers.push(receiver);
        }
        for (batch, receiver) in batches.iter().zip(receivers.iter().cycle()) {
            for (entry, compressed) in batch.iter().zip(receiver.recv().map_err(Fault::local)??) {
                add(source, entry, compressed, writer)?;
            }
        }
        Ok(())
    })
}

fn batches<'a>(entries: &'a [Entry<'a>]) -> Vec<&'a [Entry<'a>]> {
    let (mut bytes, mut count) = (0, 0);
    let ends_batch = |entry: &Entry| {
        if let Content::Node(node) = entry.content {
            bytes += node.size();
        }
        count += 1;
        let is_full = bytes >= BATCH_BYTES || count == BATCH_ENTRIES;
        if is_full {
            (bytes, count) = (0, 0);
        }
        is_full
    };
    entries.split_inclusive(ends_batch).collect()
}

fn compress(source: &Source, entry: &Entry) -> Result<Option<PreparedZipFile>> {
    let prepare = |bytes: &[u8], executable| {
        PreparedZipFile::from_data(entry.name, file_options(executable), bytes).map(Some).map_err(Fault::local)
    };
    match entry.content {
        Content::Generated { bytes, executable } => prepare(bytes, executable),
        Content::Node(Node::File(file)) if file.size <= BATCH_BYTES => {
            prepare(&source.read(entry.path, *file)?, file.executable)
        }
        Content::Node(_) => Ok(None),
    }
}

fn add(source: &Source, entry: &Entry, compressed: Option<PreparedZipFile>, writer: &mut Writer) -> Result<()> {
    match (compressed, &entry.content) {
        (Some(compressed), _) => writer.add_prepared_file(compressed),
        (None, Content::Node(Node::File(file))) => return stream(source, entry, *file, writer),
        (None, Content::Node(Node::Link(target))) => writer.add_symlink(entry.name, target, options(0o777)),
        (None, _) => writer.add_directory(entry.name, options(0o755)),
    }
    .map_err(Fault::local)
}

fn stream(source: &Source, entry: &Entry, file: File, writer: &mut Writer) -> Result<()> {
    writer.start_file(entry.name, file_options(file.executable)).map_err(Fault::local)?;
    let mut content = source.tree.open(entry.path, file)?.take(file.size);
    let mut chunk = Vec::new();
    loop {
        // Whole chunks, because the compressor's output depends on how its input is cut.
        chunk.clear();
        match (&mut content).take(MIB).read_to_end(&mut chunk) {
            Ok(0) => return Ok(()),
            Ok(_) => writer.write_all(&chunk).map_err(Fault::local)?,
            Err(error) => return Err(source.tree.unreadable(entry.path, error)),
        }
    }
}

fn options(mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .last_modified_time(DateTime::DEFAULT)
        .system(System::Unix)
        .unix_permissions(mode)
}

fn file_options(executable: bool) -> SimpleFileOptions {
    let mode = if executable { 0o755 } else { 0o644 };
    options(mode).compression_method(CompressionMethod::Deflated).compression_level(Some(LEVEL))
}
