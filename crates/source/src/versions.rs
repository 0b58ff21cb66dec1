//! Puts the files that choose an engine's version where a walk up from the configuration directory finds them.

use std::collections::BTreeMap;

use furrow_shared::engine::EngineChoice;
use furrow_shared::limits::DOCUMENT_BYTES;

use crate::error::Result;
use crate::hidden::text_of;
use crate::paths;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::{self, Node, Resolution};
use crate::warnings::Warnings;

const TOOL_VERSIONS: &str = ".tool-versions";
pub(crate) const NAMES: [&str; 3] = [".opentofu-version", ".terraform-version", TOOL_VERSIONS];

/// By path, those that the selection lacks: because they are ignored, or lie above its top.
pub(crate) fn missing(
    source: &Source,
    selection: &Selection,
    directory: &str,
    warnings: &mut Warnings,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let (top, boundary) = (&selection.top, paths::common(&selection.top, &source.boundary));
    let (mut files, mut sought) = (BTreeMap::new(), NAMES.to_vec());
    for folder in paths::ancestors(directory).chain([""]).take_while(|folder| folder.len() >= boundary.len()) {
        let is_above = folder.len() < top.len();
        if is_above && sought.len() < NAMES.len() {
            break;
        }
        for name in sought.clone() {
            let Some((target, mut bytes)) = read(source, boundary, folder, name, warnings)? else { continue };
            if !names_engine(name, &bytes) {
                continue;
            }
            sought.retain(|other| *other != name);
            let path = paths::join(if is_above { top } else { folder }, name);
            let is_packed = selection.nodes.contains_key(&path);
            if is_above && is_packed {
                // The one at the top names only other tools, and keeps doing so.
                let Some((_, own)) = read(source, boundary, top, name, warnings)? else { continue };
                bytes = [own, b"\n".to_vec(), bytes].concat();
            }
            if is_above || !is_packed || !selection.nodes.contains_key(&target) {
                files.insert(path, bytes);
            }
        }
    }
    Ok(files)
}

/// By path, the files that make the configuration directory name `engine` and no other. The nearest folder decides.
pub(crate) fn choosing(
    engine: &EngineChoice,
    source: &Source,
    selection: &Selection,
    directory: &str,
    warnings: &mut Warnings,
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for name in NAMES.into_iter().filter(|name| selection.nodes.contains_key(&paths::join(directory, name))) {
        let bytes = read(source, &selection.top, directory, name, warnings)?.unwrap_or_default().1;
        let text = text_of(&bytes);
        let others = text
            .split_inclusive('\n')
            .filter(|line| !names_engine(name, line.as_bytes()) && line.split_whitespace().next() != Some("tofu"));
        files.insert(paths::join(directory, name), String::from_iter(others).into_bytes());
    }
    let path = paths::join(directory, &format!(".{}-version", engine.name));
    files.insert(path, format!("{}\n", engine.version).into_bytes());
    Ok(files)
}

/// Also returns where the file is, once links are followed.
fn read(
    source: &Source,
    boundary: &str,
    folder: &str,
    name: &str,
    warnings: &mut Warnings,
) -> Result<Option<(String, Vec<u8>)>> {
    let Resolution::Found(found) = tree::resolve(&*source.tree, boundary, folder, name)? else {
        let shown = source.show(&paths::join(folder, name));
        warnings.add(format!("`{shown}` is a link that leaves the source, so it chooses no engine; make it a file"));
        return Ok(None);
    };
    match source.tree.node(&found.path)? {
        Some(Node::File(file)) if file.size <= DOCUMENT_BYTES && !source.withholds(&found.path) => {
            source.read(&found.path, file).map(|bytes| Some((found.path, bytes)))
        }
        _ => Ok(None),
    }
}

fn names_engine(name: &str, bytes: &[u8]) -> bool {
    let text = text_of(bytes);
    let mut words = text.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next());
    words.any(|word| name != TOOL_VERSIONS || matches!(word, "terraform" | "opentofu"))
}
