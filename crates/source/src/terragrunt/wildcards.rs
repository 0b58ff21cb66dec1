//! Finds what a path may mean when only part of it is known.

use globset::{Glob, GlobSet};

use super::value::ANY;
use crate::exclusions::is_never_packed;
use crate::paths;
use crate::source::Source;
use crate::tree::Node;

const MOST_MATCHES: usize = 2000;

/// The absolute paths that exist and fit. An unknown part stands for part of one name, and `**` for any folders.
pub(super) fn expand(source: &Source, pattern: &str) -> Vec<String> {
    let mut found = Vec::from_iter(pattern.starts_with('/').then(String::new));
    for name in paths::names(pattern) {
        if name.contains("**") {
            return files_below(source, found, paths::split(pattern).1);
        }
        let is_plain = |folder: &String| !name.contains(ANY) && node(source, &format!("{folder}/{name}")).is_some();
        let glob = || Glob::new(&name.replace(ANY, "{*}")).and_then(|glob| GlobSet::new([glob])).ok();
        let mut next = Vec::new();
        for folder in &found {
            if is_plain(folder) {
                next.push(format!("{folder}/{name}"));
            } else if (name.contains(ANY) || name.contains(['*', '?', '{', '[']))
                && let (Some(glob), Ok(Some(real))) = (glob(), source.follow("", folder.trim_start_matches('/')))
            {
                let names = source.tree.names(&real.path).unwrap_or_default().into_iter();
                let names = names.filter(|name| !is_never_packed(name) && glob.is_match(name));
                next.extend(names.map(|name| format!("{folder}/{name}")));
            }
        }
        next.truncate(MOST_MATCHES);
        found = next;
    }
    found
}

fn files_below(source: &Source, mut folders: Vec<String>, name: &str) -> Vec<String> {
    let (mut found, name) = (Vec::new(), Vec::from_iter(name.split("**")).join(ANY).replace('*', ANY));
    for _ in 0..MOST_MATCHES {
        let Some(folder) = folders.pop() else { break };
        let (files, all) = (expand(source, &format!("{folder}/{name}")), expand(source, &format!("{folder}/{ANY}")));
        found.extend(files.into_iter().filter(|path| matches!(node(source, path), Some(Node::File(_)))));
        let is_folder = |path: &String| matches!(source.tree.node(&path[1..]), Ok(Some(Node::Folder)));
        folders.extend(all.into_iter().filter(|path| is_folder(path) && !path.contains("**")));
    }
    found
}

/// What an absolute path leads to.
pub(super) fn node(source: &Source, path: &str) -> Option<Node> {
    source.tree.node(&source.follow("", path.trim_start_matches('/')).ok()??.path).ok()?
}
