//! The names that lead to the configuration directory, from which a configuration may make names of its own.

use crate::paths;
use crate::source::Source;

const MOST_NAMES: usize = 8;
const MOST_BYTES: usize = 512;

/// `top` is the folder that becomes the root of the zip.
pub(crate) fn of_source(source: &Source, top: &str, directory: &str) -> Option<String> {
    let parent = |path| paths::split(path).0;
    let above = match source {
        Source { is_directory: false, .. } => "",
        Source { is_checkout: true, .. } => &source.root,
        Source { is_in_checkout: true, .. } => parent(&source.boundary),
        _ => parent(parent(parent(top))),
    };
    folder_of(paths::below(above, directory)?)
}

/// The last names of a path, as many as [`Rendered::folder`](crate::Rendered::folder) may hold.
pub fn folder_of(path: &str) -> Option<String> {
    let mut bytes = 0;
    let names = paths::names(path).rev().filter(|name| *name != "..").take(MOST_NAMES);
    let mut names = Vec::from_iter(names.take_while(|name| {
        bytes += name.len() + 1;
        bytes <= MOST_BYTES + 1
    }));
    names.reverse();
    (!names.is_empty()).then(|| names.join("/"))
}
