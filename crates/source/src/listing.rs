//! The files that the engine's `fileset` would list.

use furrow_shared::limits::{ARCHIVE_ENTRIES, NESTING_LEVELS};
use globset::GlobBuilder;

use crate::exclusions::is_never_packed;
use crate::paths;
use crate::source::Source;
use crate::tree::Node;

/// Moves a pattern's leading plain names, which may be `..`, to its folder.
pub(crate) fn split(folder: &str, pattern: &str) -> (String, String) {
    let wildcard = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (plain, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    (paths::clean(&paths::join(folder, plain)), rest.to_owned())
}

/// From `folder`. `None` if the pattern is not understood, or there is too much to search.
pub(crate) fn matches(source: &Source, folder: &str, pattern: &str) -> Option<Vec<String>> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build().ok()?;
    let glob = globset::GlobSet::new([glob]).ok()?;
    let levels = if pattern.contains("**") { NESTING_LEVELS } else { pattern.split('/').count() };
    let (mut files, mut entries) = (Vec::new(), 0..ARCHIVE_ENTRIES);
    let mut pending = vec![(folder.to_owned(), String::new(), 1)];
    while let Some((folder, shown, level)) = pending.pop() {
        for name in source.tree.names(&folder).unwrap_or_default().iter().filter(|name| !is_never_packed(name)) {
            entries.next()?;
            let Ok(Some(found)) = source.follow(&folder, name) else { continue };
            let shown = paths::join(&shown, name);
            match source.tree.node(&found.path) {
                Ok(Some(Node::File(_))) if glob.is_match(&shown) => files.push(shown),
                // A link to a folder above itself would be searched for ever.
                Ok(Some(Node::Folder)) if level < levels && paths::below(&found.path, &folder).is_none() => {
                    pending.push((found.path, shown, level + 1));
                }
                _ => {}
            }
        }
    }
    Some(files)
}
