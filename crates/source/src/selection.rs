//! Chooses what goes into a release: the source, and from above a directory only what its modules, paths and links need.

use std::collections::{BTreeMap, BTreeSet};

use crate::budget::Budget;
use crate::configuration::{has_configuration, is_plannable};
use crate::error::{Fault, Result};
use crate::exclusions::Verdict;
use crate::paths;
use crate::source::Source;
use crate::tree::{self, Node, Resolution, Resolved};

/// How many folders a refusal lists.
const MOST_NAMED: usize = 20;

pub(crate) struct Selection {
    /// The folder that becomes the root of the zip.
    pub top: String,
    pub nodes: BTreeMap<String, Node>,
}

/// `modules` and `reads` are what a directory's configuration needs, wherever it lies. `reads` takes folders whole.
/// `outputs` are paths that the render itself makes, and that a second render must not take for source.
pub(crate) fn select(
    source: &Source,
    modules: &[&Resolved],
    reads: &[Resolved],
    outputs: &[String],
) -> Result<Selection> {
    let needed = || modules.iter().copied().chain(reads);
    let top = needed().fold(source.root.as_str(), |top, found| paths::common(top, &found.top));
    let mut walk = Walk {
        source,
        outputs,
        boundary: paths::common(top, &source.boundary),
        selection: Selection { top: top.to_owned(), nodes: BTreeMap::new() },
        entered: BTreeSet::new(),
        pending: needed().flat_map(|found| &found.links).chain(needed().map(|found| &found.path)).cloned().collect(),
        budget: Budget::default(),
    };
    walk.enter(&source.root, false)?;
    for folder in reads.iter().filter(|found| paths::below(&found.path, &source.root).is_some()) {
        walk.enter(&folder.path, false)?;
    }
    while let Some(path) = walk.pending.pop() {
        // A link into `.git` must not bring what a walk would leave out.
        if source.withholds(&path) {
            continue;
        }
        // A module above the source is a whole repository, whose other configurations are not needed.
        if paths::below(&path, &source.root).is_some() {
            walk.enter(&path, true)?;
        } else if paths::below(&source.root, &path).is_none() {
            walk.visit(path, false)?;
        }
    }
    Ok(walk.selection)
}

struct Walk<'a> {
    source: &'a Source,
    outputs: &'a [String],
    boundary: &'a str,
    selection: Selection,
    entered: BTreeSet<(String, bool)>,
    /// What modules, paths and links lead to.
    pending: Vec<String>,
    budget: Budget,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &str, skip_configurations: bool) -> Result<()> {
        if self.entered.insert((folder.to_owned(), skip_configurations)) {
            for name in self.source.tree.names(folder)? {
                self.visit(paths::join(folder, &name), skip_configurations)?;
            }
        }
        Ok(())
    }

    fn visit(&mut self, path: String, skip_configurations: bool) -> Result<()> {
        let source = self.source;
        let as_file = source.judge(&path, false);
        let node = match source.tree.node(&path) {
            Ok(Some(node)) if !self.outputs.contains(&path) => node,
            Err(fault) if as_file == Verdict::Kept => return Err(fault),
            _ => return Ok(()),
        };
        let is_folder = matches!(node, Node::Folder);
        let verdict = if is_folder { source.judge(&path, true) } else { as_file };
        if verdict == Verdict::Dropped || (is_folder && skip_configurations && has_configuration(source, &path)?) {
            return Ok(());
        }
        let holds_output = self.outputs.iter().any(|output| paths::below(&path, output).is_some());
        // A folder that furrow made must not change the release by appearing.
        let is_furrows = holds_output || (is_folder && source.is_home(&path));
        if verdict == Verdict::Kept && !is_furrows && !self.selection.nodes.contains_key(&path) {
            self.keep(&path, node)?;
        }
        if is_folder { self.enter(&path, skip_configurations) } else { Ok(()) }
    }

    fn keep(&mut self, path: &str, node: Node) -> Result<()> {
        let shown = self.source.show(path);
        self.budget.spend(&shown, node.size())?;
        // Zip tools take a backslash for a separator, and a NUL for the end.
        if shown.contains(['\\', '\0']) {
            return Err(Fault::input(format!(
                "a zip cannot hold the name `{shown}`; rename it or list it in .terraformignore"
            )));
        }
        if let Node::Link(target) = &node {
            let folder = paths::split(path).0;
            match tree::resolve(&*self.source.tree, self.boundary, folder, target)? {
                // A link to a folder above itself sends whatever walks the tree round for ever.
                Resolution::Found(found) if paths::below(&found.path, folder).is_none() => {
                    self.selection.top.truncate(paths::common(&self.selection.top, &found.top).len());
                    let reached = found.links.into_iter().chain([found.path]);
                    self.pending.extend(reached.filter(|path| paths::below(&self.source.root, path).is_none()));
                }
                Resolution::Leaves => {
                    return Err(Fault::input(format!(
                        "the link `{shown}` leaves the source (to `{target}`); make it relative, \
                         use a source that holds both ends, or list it in .terraformignore"
                    )));
                }
                _ => {
                    return Err(Fault::input(format!(
                        "the link `{shown}` loops; fix it or list it in .terraformignore"
                    )));
                }
            }
        }
        self.selection.nodes.insert(path.to_owned(), node);
        Ok(())
    }
}

impl Selection {
    /// With no configuration, the engine would plan to destroy everything.
    pub(crate) fn require_configuration(&self, source: &Source, directory: &str) -> Result<()> {
        let files =
            self.nodes.iter().filter(|(_, node)| !matches!(node, Node::Folder)).map(|(path, _)| paths::split(path));
        let folders: BTreeSet<_> = files.filter(|(_, name)| is_plannable(name)).map(|(folder, _)| folder).collect();
        if folders.contains(directory) {
            return Ok(());
        }
        let mut place = if directory == source.root {
            "the source's root".to_owned()
        } else {
            format!("`{}`", source.show(directory))
        };
        if !source.is_directory && !source.root.is_empty() {
            place += &format!(" (in the archive's `{}/`)", source.root);
        }
        let mut named: Vec<_> =
            folders.iter().take(MOST_NAMED).map(|folder| format!("`{}`", source.show(folder))).collect();
        if folders.len() > MOST_NAMED {
            named.push(format!("{} more", folders.len() - MOST_NAMED));
        }
        let advice = if has_configuration(source, directory)? {
            ".terraformignore leaves its files out".to_owned()
        } else if named.is_empty() {
            "no folder has a .tf, .tofu, .tf.json, .tofu.json or .tasks.yaml file".to_owned()
        } else {
            format!("set `directory` in furrow.yaml, or --directory, to a folder that has one: {}", named.join(", "))
        };
        Err(Fault::input(format!("{place} has no configuration; {advice}")))
    }
}
