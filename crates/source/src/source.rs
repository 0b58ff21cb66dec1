//! An opened source: where its root is, what it leaves out, and how its files are found and read.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use furrow_shared::limits::{DOCUMENT_BYTES, MIB};

use crate::disk;
use crate::error::{Fault, Result};
use crate::exclusions::{self, HOME_DATABASE, HOME_ENTRIES, IGNORE_FILE, IgnoreRules, Verdict};
use crate::files::Files;
use crate::tree::{self, File, Node, Resolution, Resolved, Tree};
use crate::{archive, paths};

pub(crate) struct Source {
    pub tree: Box<dyn Tree>,
    /// The folder that the user named, or the archive's top.
    pub root: String,
    pub is_directory: bool,
    /// A directory that furrow fetched, and not one of the user's.
    pub is_checkout: bool,
    /// A directory of the user's that lies in a git checkout, whose root is then `boundary`.
    pub is_in_checkout: bool,
    /// What overlays supply, which no ignore rule leaves out.
    pub overlaid: BTreeSet<String>,
    /// By path, the `.gitignore` files that overlays replaced. They still tell which files are private.
    pub replaced_gitignores: BTreeMap<String, Vec<u8>>,
    /// How far a link may reach: `root`, or the git checkout around the user's directory.
    pub boundary: String,
    /// The one that lists this source. Parameters may then name whatever is within `boundary`.
    pub project_file: Option<String>,
    rules: IgnoreRules,
}

impl Source {
    /// `directory` is the configuration directory, if the caller names one.
    pub(crate) fn open(
        path: &Path,
        directory: Option<&str>,
        is_checkout: bool,
        files: &Files,
        project_file: Option<&Path>,
    ) -> Result<Self> {
        let metadata = std::fs::metadata(path)
            .map_err(|error| Fault::input(format!("{}: {error}; name a directory or an archive", path.display())))?;
        let is_directory = metadata.is_dir();
        let (tree, root, checkout): (Box<dyn Tree>, _, _) = if is_directory {
            let root = disk::locate(path)?;
            let checkout = paths::ancestors(&root).find(|folder| Path::new(&format!("/{folder}/.git")).exists());
            (Box::new(files.clone()), root.clone(), checkout.filter(|_| !is_checkout).map(str::to_owned))
        } else {
            let unpacked = archive::unpack(path)?;
            let root = archive_root(&unpacked, directory)?;
            (Box::new(unpacked), root, None)
        };
        let project_file = project_file.map(|path| path.to_string_lossy().trim_start_matches('/').to_owned());
        let (is_in_checkout, mut boundary) = (checkout.is_some(), checkout.unwrap_or_else(|| root.clone()));
        if let Some(file) = &project_file {
            boundary.truncate(paths::common(&boundary, paths::split(file).0).len());
        }
        let mut source = Self {
            tree,
            root,
            is_directory,
            is_checkout,
            is_in_checkout,
            overlaid: BTreeSet::new(),
            replaced_gitignores: BTreeMap::new(),
            boundary,
            project_file,
            rules: IgnoreRules::parse(b"")?,
        };
        if let Some(bytes) = source.document(&source.root, IGNORE_FILE, DOCUMENT_BYTES)? {
            source.rules = IgnoreRules::parse(&bytes)?;
        }
        Ok(source)
    }

    /// Whether it is a directory of the user's, so that a path may lead above it.
    pub(crate) fn has_surroundings(&self) -> bool {
        self.is_directory && !self.is_checkout
    }

    /// `path` as messages give it.
    pub(crate) fn show(&self, path: &str) -> String {
        paths::relative(&self.root, path)
    }

    pub(crate) fn judge(&self, path: &str, is_folder: bool) -> Verdict {
        if self.is_never_packed(path) {
            return Verdict::Dropped;
        }
        let judged = paths::below(&self.root, path).filter(|_| !self.overlaid.contains(path));
        match judged.map_or(Verdict::Kept, |path| self.rules.judge(path, is_folder)) {
            Verdict::Dropped if is_folder && self.holds_overlay(path) => Verdict::Searched,
            verdict => verdict,
        }
    }

    /// Whether `path` is, or lies in, something that is never packed.
    pub(crate) fn withholds(&self, path: &str) -> bool {
        let mut own = paths::ancestors(path).take_while(|above| paths::below(above, &self.root).is_none());
        own.any(|above| self.is_never_packed(above))
    }

    pub(crate) fn is_home(&self, folder: &str) -> bool {
        matches!(self.tree.node(&paths::join(folder, HOME_DATABASE)), Ok(Some(_)))
    }

    fn is_never_packed(&self, path: &str) -> bool {
        let (folder, name) = paths::split(path);
        exclusions::is_never_packed(name) || (HOME_ENTRIES.contains(&name) && self.is_home(folder))
    }

    fn holds_overlay(&self, folder: &str) -> bool {
        let prefix = paths::join(folder, "");
        self.overlaid.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
    }

    /// Follows a path that the configuration names. Only from the user's own directory may it rise out.
    pub(crate) fn follow(&self, folder: &str, target: &str) -> Result<Option<Resolved>> {
        let boundary = if self.is_checkout { &self.root } else { "" };
        match tree::resolve(&*self.tree, boundary, folder, target)? {
            Resolution::Found(found) => Ok(Some(found)),
            Resolution::Leaves | Resolution::Loops => Ok(None),
        }
    }

    /// The file that a node is, or that it leads to as a link, with its path.
    pub(crate) fn file_behind(&self, path: &str, node: &Node) -> Result<Option<(String, File)>> {
        if let Node::File(file) = node {
            return Ok(Some((path.to_owned(), *file)));
        }
        let (folder, name) = paths::split(path);
        self.follow_to_file(folder, name)
    }

    /// The file that `name` leads to, with its path.
    pub(crate) fn follow_to_file(&self, folder: &str, name: &str) -> Result<Option<(String, File)>> {
        let Some(found) = self.follow(folder, name)? else { return Ok(None) };
        Ok(if let Some(Node::File(file)) = self.tree.node(&found.path)? { Some((found.path, file)) } else { None })
    }

    /// The links on the way to a file, and then the file. Empty if there is none.
    pub(crate) fn trail(&self, folder: &str, typed: &str) -> Result<Vec<String>> {
        let Some(found) = self.follow(folder, &typed.replace('\\', "/"))? else { return Ok(Vec::new()) };
        let is_file = matches!(self.tree.node(&found.path)?, Some(Node::File(_)));
        Ok(if is_file { found.links.into_iter().chain([found.path]).collect() } else { Vec::new() })
    }

    /// Finds a path that a parameter names. It must stay in the source, though a link there may lead further.
    pub(crate) fn locate(&self, folder: &str, typed: &str) -> Result<(String, Option<Node>)> {
        let target = typed.replace('\\', "/");
        let reach = if self.project_file.is_some() { &self.boundary } else { &self.root };
        let mut depth = paths::below(reach, folder).map_or(0, |path| paths::ancestors(path).count());
        let rises_out = paths::names(&target).any(|name| {
            let next = if name == ".." { depth.checked_sub(1) } else { Some(depth + 1) };
            next.map(|next| depth = next).is_none()
        });
        match tree::resolve(&*self.tree, &self.boundary, folder, &target)? {
            Resolution::Found(found) if !rises_out => Ok((found.path.clone(), self.tree.node(&found.path)?)),
            Resolution::Loops => Err(Fault::input(format!("`{typed}` leads through a link that loops; fix the link"))),
            _ => {
                Err(Fault::input(format!("`{typed}` leaves the source; use a relative path or link that stays in it")))
            }
        }
    }

    /// A small file that furrow reads itself, whether or not it is packed.
    pub(crate) fn document(&self, folder: &str, typed: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        match self.locate(folder, typed)? {
            (_, Some(Node::File(file))) if file.size > limit => {
                Err(Fault::in_file(typed, format!("the file is larger than the limit of {} MiB", limit / MIB)))
            }
            (path, Some(Node::File(file))) => self.read(&path, file).map(Some),
            _ => Ok(None),
        }
    }

    /// The caller has checked that `file` is small enough to hold.
    pub(crate) fn read(&self, path: &str, file: File) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(file.size as usize);
        let mut content = self.tree.open(path, file)?.take(file.size);
        content.read_to_end(&mut bytes).map_err(|error| self.tree.unreadable(path, error))?;
        Ok(bytes)
    }
}

/// A download wraps everything in one folder. Only that one is entered: going on down would deploy
/// `modules/x` as the root of a source that had lost its own files.
fn archive_root(tree: &dyn Tree, directory: Option<&str>) -> Result<String> {
    let mut names = tree.names("")?;
    names.retain(|name| !exclusions::is_never_packed(name));
    let is_folder = |path: &str| Ok(matches!(tree.node(path)?, Some(Node::Folder)));
    let [top] = names.as_slice() else { return Ok(String::new()) };
    let first = directory.and_then(|typed| typed.split(['/', '\\']).find(|name| !matches!(*name, "" | ".")));
    let is_named = first == Some(top) && !is_folder(&paths::join(top, top))?;
    Ok(if is_folder(top)? && !is_named { top.clone() } else { String::new() })
}
