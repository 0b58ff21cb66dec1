//! The disk as it is, or as it was before some changes, so that one set of rules reads either.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::Arc;

use crate::disk::Disk;
use crate::error::{Fault, Result};
use crate::paths;
use crate::tree::{self, File, LARGEST_READ, Node, Resolution, Tree};

/// What a path that has changed used to be.
#[derive(Debug)]
pub enum Earlier {
    Absent,
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    Link(String),
    /// A folder, such as a submodule, in which anything may have changed.
    Unknown,
}

/// The default is the disk as it is. Paths are [`paths`] from the disk's root.
#[derive(Clone, Debug, Default)]
pub struct Files {
    past: Arc<Past>,
    /// Nothing exists but this folder, and the way to it.
    fence: Option<String>,
}

#[derive(Debug, Default)]
struct Past {
    changed: BTreeMap<String, Earlier>,
    unknown: BTreeSet<String>,
    /// The names that were in each folder above a change.
    folders: BTreeMap<String, BTreeSet<String>>,
}

impl Files {
    pub fn before(mut changed: BTreeMap<String, Earlier>) -> Self {
        let unknown = changed.extract_if(.., |_, it| matches!(it, Earlier::Unknown)).map(|(path, _)| path).collect();
        let mut folders = BTreeMap::<String, BTreeSet<String>>::new();
        for folder in changed.keys().flat_map(|path| paths::ancestors(path).skip(1)) {
            if !folders.contains_key(folder) {
                // Where there is a link now, the disk would list what lies behind it.
                let is_replaced = paths::ancestors(folder).any(|above| changed.contains_key(above));
                let names = if is_replaced { Vec::new() } else { Disk.names(folder).unwrap_or_default() };
                folders.insert(folder.to_owned(), names.into_iter().collect());
            }
        }
        // Deepest first, because git knows a folder only by what it holds.
        let all = BTreeSet::from_iter(changed.keys().chain(folders.keys()).cloned());
        for path in all.iter().rev() {
            let existed = folders.get(path).is_some_and(|names| !names.is_empty())
                || matches!(changed.get(path), Some(Earlier::File { .. } | Earlier::Link(_)));
            let (folder, name) = paths::split(path);
            if let Some(names) = folders.get_mut(folder) {
                if existed {
                    names.insert(name.to_owned())
                } else {
                    names.remove(name)
                };
            }
        }
        Self { past: Arc::new(Past { changed, unknown, folders }), fence: None }
    }

    /// For a checkout of someone else's code, whose paths and links must find none of this machine's files.
    pub fn within(self, fence: Option<&str>) -> Self {
        Self { fence: fence.map(str::to_owned), ..self }
    }

    pub fn fence(&self) -> Option<&str> {
        self.fence.as_deref()
    }

    /// The fence, if `path` is not inside it.
    fn fence_against(&self, path: &str) -> Option<&str> {
        self.fence().filter(|fence| paths::below(fence, path).is_none())
    }

    pub(crate) fn has_changed(&self, path: &str) -> bool {
        self.past.changed.contains_key(path)
    }

    /// The folder around `path` whose past is not known.
    pub(crate) fn unknown_around<'a>(&self, path: &'a str) -> Option<&'a str> {
        paths::ancestors(path).find(|above| self.past.unknown.contains(*above))
    }

    fn follow(&self, folder: &str, typed: &str) -> Option<(String, Node)> {
        let Resolution::Found(found) = tree::resolve(self, "", folder, typed).ok()? else { return None };
        self.node(&found.path).ok()?.map(|node| (found.path, node))
    }

    /// The folder that `typed` leads to from `folder`.
    pub fn folder(&self, folder: &str, typed: &str) -> Option<String> {
        self.follow(folder, typed).filter(|(_, node)| matches!(node, Node::Folder)).map(|(path, _)| path)
    }

    /// Sorted. A folder that cannot be read has none.
    pub fn list(&self, folder: &str) -> Vec<String> {
        self.names(folder).unwrap_or_default()
    }

    /// Nothing if the file is absent, unreadable, or larger than any that a render looks into.
    pub fn read(&self, folder: &str, typed: &str) -> Option<Vec<u8>> {
        let (path, Node::File(file @ File { size: ..=LARGEST_READ, .. })) = self.follow(folder, typed)? else {
            return None;
        };
        let mut bytes = Vec::new();
        self.open(&path, file).ok()?.take(file.size).read_to_end(&mut bytes).ok().map(|_| bytes)
    }
}

impl Tree for Files {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        if let Some(fence) = self.fence_against(path) {
            return Ok(paths::below(path, fence).map(|_| Node::Folder));
        }
        let Past { changed, folders, .. } = &*self.past;
        Ok(match (changed.get(path), folders.get(path)) {
            (Some(Earlier::File { bytes, executable }), _) => {
                Some(Node::File(File { size: bytes.len() as u64, executable: *executable, offset: 0 }))
            }
            (Some(Earlier::Link(target)), _) => Some(Node::Link(target.clone())),
            (_, Some(names)) => (!names.is_empty()).then_some(Node::Folder),
            _ if !changed.is_empty() && paths::ancestors(path).any(|above| changed.contains_key(above)) => None,
            _ => Disk.node(path)?,
        })
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        if self.fence_against(folder).is_some() {
            return Ok(Vec::new());
        }
        self.past.folders.get(folder).map_or_else(|| Disk.names(folder), |names| Ok(names.iter().cloned().collect()))
    }

    fn open(&self, path: &str, file: File) -> Result<Box<dyn Read + '_>> {
        match self.past.changed.get(path) {
            Some(Earlier::File { bytes, .. }) => Ok(Box::new(&bytes[..])),
            _ => Disk.open(path, file),
        }
    }

    fn unreadable(&self, path: &str, cause: io::Error) -> Fault {
        Disk.unreadable(path, cause)
    }
}
