//! Files laid over the configuration directory. The source itself is never written to.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;

use crate::budget::Budget;
use crate::disk::{self, Disk};
use crate::error::{Fault, Result};
use crate::gitignore::{self, GITIGNORE};
use crate::source::Source;
use crate::tree::{self, File, Node, Resolution, Tree};
use crate::{archive, exclusions, paths};

/// A file replaces the one of the same path, and a folder adds to the one of the same path.
#[derive(Clone, Debug)]
pub enum Overlay {
    /// A directory or an archive.
    Path(PathBuf),
    /// Texts by relative path.
    Texts(BTreeMap<String, String>),
}

pub(crate) fn lay(mut source: Source, directory: &str, overlay: &Overlay) -> Result<Source> {
    let (upper, root): (Box<dyn Tree>, _) = match overlay {
        Overlay::Path(path) if path.is_dir() => (Box::new(Disk), disk::locate(path)?),
        Overlay::Path(path) => (Box::new(archive::unpack(path)?), String::new()),
        Overlay::Texts(texts) => (Box::new(archive::of_texts(texts)?), String::new()),
    };
    let mut origins = BTreeMap::new();
    let mut budget = Budget::default();
    let mut pending = vec![(root.clone(), directory.to_owned())];
    while let Some((from, to)) = pending.pop() {
        for name in upper.names(&from)?.iter().filter(|name| !exclusions::is_litter(name)) {
            let (origin, path) = (paths::join(&from, name), paths::join(&to, name));
            let Some(node) = upper.node(&origin)? else { continue };
            let shown = paths::relative(&root, &origin);
            budget.spend(&shown, node.size())?;
            let is_folder = matches!(node, Node::Folder);
            // Were a folder laid over a link, the files behind that link would show through.
            if source.tree.node(&path)?.is_some_and(|old| matches!(old, Node::Folder) != is_folder) {
                return Err(Fault::input(format!(
                    "`{shown}` is a folder on one side and a file or link on the other; rename it in the overlay"
                )));
            }
            if let Node::Link(target) = &node
                && !matches!(tree::resolve(&*upper, &root, &from, target)?, Resolution::Found(_))
            {
                return Err(Fault::input(format!("the link `{shown}` leaves the overlay or loops; use a copy")));
            }
            if name == GITIGNORE {
                let replaced = gitignore::text_in(&source, &to)?;
                source.replaced_gitignores.insert(path.clone(), replaced);
            }
            if is_folder {
                pending.push((origin.clone(), path.clone()));
            }
            origins.insert(path, origin);
        }
    }
    source.overlaid.extend(origins.keys().cloned());
    source.tree = Box::new(Layered { lower: source.tree, upper, origins });
    Ok(source)
}

struct Layered {
    lower: Box<dyn Tree>,
    upper: Box<dyn Tree>,
    /// Where `upper` has each path that it supplies.
    origins: BTreeMap<String, String>,
}

impl Layered {
    fn find<'a>(&'a self, path: &'a str) -> (&'a dyn Tree, &'a str) {
        self.origins.get(path).map_or((&*self.lower, path), |origin| (&*self.upper, origin))
    }
}

impl Tree for Layered {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        // Nothing lies below a file, even if the link that it replaced led to a folder.
        let covering = paths::ancestors(path).skip(1).find_map(|above| self.origins.get(above));
        if let Some(origin) = covering
            && !matches!(self.upper.node(origin)?, Some(Node::Folder))
        {
            return Ok(None);
        }
        let (tree, path) = self.find(path);
        tree.node(path)
    }

    fn names(&self, folder: &str) -> Result<Vec<String>> {
        let is_in_lower = matches!(self.lower.node(folder)?, Some(Node::Folder));
        let mut names = if is_in_lower { self.lower.names(folder)? } else { Vec::new() };
        let prefix = paths::join(folder, "");
        let below = self.origins.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        names.extend(below.filter(|name| !name.contains('/')).map(str::to_owned));
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn open(&self, path: &str, file: File) -> Result<Box<dyn Read + '_>> {
        match self.origins.get(path) {
            Some(origin) => self.upper.open(origin, file),
            None => self.lower.open(path, file),
        }
    }

    fn unreadable(&self, path: &str, cause: io::Error) -> Fault {
        let (tree, path) = self.find(path);
        tree.unreadable(path, cause)
    }
}
