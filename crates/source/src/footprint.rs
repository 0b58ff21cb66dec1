//! Enough of a release to tell it from the same source's at another time. Only changed files are hashed.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::digest::{sha256, sha256_of_reader};
use furrow_shared::model::Contents;

use crate::error::Result;
use crate::exclusions::IGNORE_FILE;
use crate::files::Files;
use crate::pack::{self, Content};
use crate::sealing::Variables;
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::Node;
use crate::{paths, versions};

#[derive(Debug, Default)]
pub struct Footprint {
    pub(crate) contents: Contents,
    entries: BTreeMap<String, Stamp>,
    /// The changed paths among the entries.
    packed: BTreeSet<String>,
    /// The changed paths that shape the release, whether or not they are packed.
    consulted: BTreeSet<String>,
    /// The folders with an unknown past that it takes anything from.
    doubted: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Eq)]
enum Stamp {
    File { sha256: Option<String>, executable: bool },
    Link(String),
    Folder,
}

impl Footprint {
    pub(crate) fn take(
        source: &Source,
        selection: &Selection,
        generated: &BTreeMap<String, Vec<u8>>,
        variables: &Variables,
        past: &Files,
    ) -> Result<Self> {
        let mut entries = BTreeMap::new();
        for entry in pack::entries(selection, generated) {
            let stamp = match entry.content {
                Content::Generated { bytes, executable } => Stamp::File { sha256: Some(sha256(bytes)), executable },
                Content::Node(Node::File(file)) => {
                    let hash = || {
                        let content = source.tree.open(entry.path, *file)?;
                        sha256_of_reader(content).map_err(|error| source.tree.unreadable(entry.path, error))
                    };
                    Stamp::File {
                        sha256: past.has_changed(entry.path).then(hash).transpose()?,
                        executable: file.executable,
                    }
                }
                Content::Node(Node::Link(target)) => Stamp::Link(target.clone()),
                Content::Node(Node::Folder) => Stamp::Folder,
            };
            entries.insert(entry.path.to_owned(), stamp);
        }
        let mut consulted = BTreeSet::from_iter(variables.layers.with_trails().flat_map(|(_, trail)| trail).cloned());
        consulted.insert(paths::join(&source.root, IGNORE_FILE));
        let above = paths::ancestors(variables.directory);
        consulted.extend(above.flat_map(|folder| versions::NAMES.map(|name| paths::join(folder, name))));
        let doubted = entries.keys().chain(&consulted).filter_map(|path| past.unknown_around(path));
        let doubted = doubted.map(str::to_owned).collect();
        consulted.retain(|path| past.has_changed(path));
        let packed = entries.keys().filter(|path| past.has_changed(path)).cloned().collect();
        Ok(Self { contents: Contents::default(), entries, packed, consulted, doubted })
    }

    /// Nothing if the releases are the same. Otherwise the changed paths that bear on it, as far as they can be told.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Option<BTreeSet<&'a String>> {
        if self.contents == other.contents && self.entries == other.entries && self.doubted.is_empty() {
            return None;
        }
        let differs = |path: &&String| self.entries.get(*path) != other.entries.get(*path);
        let packed = self.packed.union(&other.packed).filter(differs);
        Some(packed.chain(self.consulted.union(&other.consulted)).chain(&self.doubted).collect())
    }
}
