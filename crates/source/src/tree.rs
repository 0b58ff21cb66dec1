//! One view of a directory and of an archive, so that the same rules make a release from either.

use std::io::{self, Read};

use crate::error::{Fault, Result};
use crate::paths;

/// A larger file is packed without being read.
pub(crate) const LARGEST_READ: u64 = 16 * furrow_shared::limits::MIB;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    File(File),
    Link(String),
    Folder,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct File {
    pub size: u64,
    pub executable: bool,
    /// Where an unpacked archive keeps the content.
    pub offset: u64,
}

impl Node {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::File(file) => file.size,
            _ => 0,
        }
    }
}

/// No method follows a link; [`resolve`] does.
pub(crate) trait Tree: Sync {
    fn node(&self, path: &str) -> Result<Option<Node>>;
    /// The names in a folder, sorted.
    fn names(&self, folder: &str) -> Result<Vec<String>>;
    fn open(&self, path: &str, file: File) -> Result<Box<dyn Read + '_>>;
    /// Says whose fault a failed read is.
    fn unreadable(&self, path: &str, cause: io::Error) -> Fault;
}

#[derive(Clone)]
pub(crate) struct Resolved {
    /// Holds no link. Nothing need exist there.
    pub path: String,
    pub links: Vec<String>,
    /// The highest folder passed on the way.
    pub top: String,
}

pub(crate) enum Resolution {
    Found(Resolved),
    Leaves,
    Loops,
}

/// Follows `target` from `folder` one name at a time, as the kernel will, never rising above `boundary`.
pub(crate) fn resolve(tree: &dyn Tree, boundary: &str, folder: &str, target: &str) -> Result<Resolution> {
    if paths::is_absolute(target) {
        return Ok(Resolution::Leaves);
    }
    let mut at = Resolved { path: folder.to_owned(), links: Vec::new(), top: folder.to_owned() };
    let mut pending: Vec<String> = target.rsplit('/').map(str::to_owned).collect();
    while let Some(name) = pending.pop() {
        match name.as_str() {
            "" | "." => {}
            ".." if at.path.len() <= boundary.len() => return Ok(Resolution::Leaves),
            ".." => {
                at.path.truncate(paths::split(&at.path).0.len());
                at.top.truncate(at.path.len().min(at.top.len()));
            }
            _ => {
                let next = paths::join(&at.path, &name);
                match tree.node(&next)? {
                    Some(Node::Link(target)) if paths::is_absolute(&target) => return Ok(Resolution::Leaves),
                    Some(Node::Link(_)) if at.links.len() == MOST_LINKS => return Ok(Resolution::Loops),
                    Some(Node::Link(target)) => {
                        at.links.push(next);
                        pending.extend(target.rsplit('/').map(str::to_owned));
                    }
                    _ => at.path = next,
                }
            }
        }
    }
    Ok(Resolution::Found(at))
}
