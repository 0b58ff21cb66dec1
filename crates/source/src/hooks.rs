//! Makes the scripts that run around the engine fit to be run.

use std::collections::BTreeMap;

use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::{POSTRUN, PRERUN};
use furrow_shared::text;

use crate::error::Result;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::Node;

const NAMES: [&str; 2] = [PRERUN, POSTRUN];

/// Marks them executable, and returns by path those that had to be saved again for Unix.
pub(crate) fn prepare(
    source: &Source,
    selection: &mut Selection,
    directory: &str,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut cleaned = BTreeMap::new();
    for name in NAMES {
        if !selection.nodes.contains_key(&crate::paths::join(directory, name)) {
            continue;
        }
        let Some(found) = source.follow(directory, name)? else { continue };
        let Some(Node::File(file)) = selection.nodes.get_mut(&found.path) else { continue };
        file.executable = true;
        if file.size <= DOCUMENT_BYTES {
            cleaned.extend(for_unix(&source.read(&found.path, *file)?).map(|script| (found.path, script)));
        }
    }
    Ok(cleaned)
}

/// The first line decides, so that a Unix script keeps the carriage returns that it holds as data.
fn for_unix(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut script = text::decode(bytes).map_or_else(|_| bytes.to_vec(), String::into_bytes);
    let lines = || script.split_inclusive(|byte| *byte == b'\n');
    if lines().next().is_some_and(|line| line.ends_with(b"\r\n")) {
        let parts = lines().flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]));
        script = parts.flatten().copied().collect();
    }
    (script != bytes).then_some(script)
}
