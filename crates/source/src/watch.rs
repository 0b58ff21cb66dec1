//! Finds the files that `watch` adds to a release, because no tracing of the configuration would.

use furrow_shared::limits::ARCHIVE_ENTRIES;

use crate::error::{Fault, Result};
use crate::paths;
use crate::reads::{list_files, split_pattern};
use crate::source::Source;
use crate::tree::{self, Node, Resolution, Resolved};

/// A glob that matches nothing is no mistake: its first file may be yet to come.
pub(crate) fn find<'a>(
    source: &Source,
    directory: &str,
    globs: impl Iterator<Item = &'a String>,
) -> Result<Vec<Resolved>> {
    let mut found = Vec::new();
    // Any other source is packed whole.
    for glob in globs.filter(|_| source.has_surroundings()) {
        let resolve = |path: &str| match tree::resolve(&*source.tree, &source.boundary, directory, path)? {
            Resolution::Found(found) if !paths::is_absolute(glob) => Ok(found),
            _ => Err(Fault::input(format!(
                "`{glob}` in `watch` leaves the repository, or a link there does; give it from the configuration \
                 directory, and keep it inside"
            ))),
        };
        let is_folder = matches!(source.tree.node(&resolve(glob)?.path)?, Some(Node::Folder));
        let (folder, pattern) = if is_folder { (glob.clone(), "**".to_owned()) } else { split_pattern("", glob) };
        let files = list_files(source, &resolve(&folder)?.path, &pattern).ok_or_else(|| {
            Fault::input(format!(
                "`{glob}` in `watch` is not a valid glob, or has over {ARCHIVE_ENTRIES} names to search; correct it"
            ))
        })?;
        for file in files {
            found.push(resolve(&paths::join(&folder, &file))?);
        }
    }
    Ok(found)
}
