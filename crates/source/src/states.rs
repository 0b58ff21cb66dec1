//! Recognises states and saved plans under any name. They hold every secret in clear.

use furrow_shared::model::SEALED_FILE;

use crate::error::Result;
use crate::paths;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::{File, Node};

/// The engine writes what marks a state or a plan first.
const HEAD_BYTES: u64 = 4096;
const ZIP_ENTRY: &[u8] = b"PK\x03\x04";

/// The paths of those that are packed.
pub(crate) fn find(source: &Source, selection: &Selection) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for (path, node) in &selection.nodes {
        if has_telling_name(paths::split(path).1) {
            found.extend(source.file_behind(path, node)?.map(|(path, _)| path));
        } else if let Node::File(file @ File { size: 1.., .. }) = node {
            let head = source.read(path, File { size: file.size.min(HEAD_BYTES), ..*file })?;
            found.extend((is_state(&head) || is_plan(&head)).then(|| path.clone()));
        }
    }
    Ok(found)
}

/// An earlier render may have left its sealed part in the source.
fn has_telling_name(name: &str) -> bool {
    name.ends_with(".tfstate") || name.contains(".tfstate.") || name == SEALED_FILE
}

/// Also true of an encrypted plan, and of what `show -json` prints.
fn is_state(head: &[u8]) -> bool {
    // This drops a byte-order mark, and the other half of the UTF-16 that PowerShell redirects into.
    let mut visible = head.iter().filter(|byte| byte.is_ascii_graphic()).map(|byte| char::from(*byte));
    if visible.next() != Some('{') {
        return false;
    }
    let text = String::from_iter(visible);
    let has = |keys: &[&str]| keys.iter().any(|key| text.contains(&format!("\"{key}\":")));
    has(&["encrypted_data"])
        || (has(&["terraform_version"]) && has(&["lineage", "serial", "format_version"]))
        // With its keys sorted, a state has the others at its end.
        || (has(&["lineage"]) && has(&["serial", "outputs"]))
}

fn is_plan(head: &[u8]) -> bool {
    let entries = (0..head.len()).map(|at| &head[at..]).filter(|rest| rest.starts_with(ZIP_ENTRY));
    head.starts_with(ZIP_ENTRY) && entries.filter_map(entry_name).any(|name| matches!(name, b"tfplan" | b"tfstate"))
}

/// From a zip's local header.
fn entry_name(header: &[u8]) -> Option<&[u8]> {
    let length = u16::from_le_bytes([*header.get(26)?, *header.get(27)?]);
    header.get(30..30 + usize::from(length))
}
