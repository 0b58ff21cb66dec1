//! Finds the files and folders above a directory that its configuration reads by a literal path.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_shared::limits::{ARCHIVE_ENTRIES, NESTING_LEVELS};
use furrow_shared::specs::declarations::paths::{Mention, Reader, reader_of};
use globset::GlobBuilder;

use crate::exclusions::is_never_packed;
use crate::modules::Modules;
use crate::paths;
use crate::source::Source;
use crate::spelling::{Spelled, Speller};
use crate::tree::{self, Node, Resolution, Resolved};
use crate::warnings::Warnings;

const INTERPRETERS: [&str; 7] = ["sh", "bash", "python", "python3", "node", "ruby", "pwsh"];

/// Also tells whether a file that may be absent is looked for by a computed path, which no warning has named.
pub(crate) fn find(
    source: &Source,
    directory: &str,
    modules: &Modules,
    warnings: &mut Warnings,
) -> (Vec<Resolved>, bool) {
    let directory = modules.unit.as_ref().and_then(|unit| unit.module()).unwrap_or(directory);
    let mut speller = Speller::new(directory, &modules.configurations, &modules.calls);
    let (mut wanted, mut written) = (BTreeSet::new(), BTreeSet::new());
    for (folder, configuration) in &modules.configurations {
        for mention in &configuration.mentions {
            match mention {
                Mention::Read(path, reader) => {
                    let patterns = if let Reader::Listing(to) = reader { speller.spell(folder, to) } else { vec![] };
                    wanted.extend(speller.spell(folder, path).iter().flat_map(|path| wants(path, reader, &patterns)));
                }
                Mention::Written(path) => {
                    let whole = speller.spell(folder, path).into_iter().filter(|path| path.is_whole);
                    written.extend(whole.map(|path| paths::clean(&format!("{directory}/{}", path.text))));
                }
                Mention::Local(..) | Mention::Call { .. } => {}
            }
        }
    }
    // A local module says for itself what it does with an argument.
    for call in modules.calls.iter().filter(|call| call.callee.is_none()) {
        for (reader, path) in call.arguments.iter().filter_map(|(name, path)| Some((reader_of(name)?, path))) {
            wanted.extend(speller.spell(&call.caller, path).iter().flat_map(|path| wants(path, &reader, &[])));
        }
    }
    let boundary = paths::common(modules.top(source), &source.boundary);
    let mut finder = Finder { source, directory, boundary, written, warnings, found: Vec::new() };
    let is_packed = |path: &str| {
        let path = paths::clean(&format!("{directory}/{path}"));
        modules.configurations.keys().chain([&source.root]).any(|folder| paths::below(folder, &path).is_some())
    };
    let inside = wanted.extract_if(.., |(path, want)| *want == Want::Computed && is_packed(path)).count();
    for (path, want) in &wanted {
        finder.take(path, want);
    }
    finder.found.extend(modules.unit.iter().flat_map(|unit| &unit.reads).cloned());
    (finder.found, inside > 0)
}

pub(crate) fn warn_of_unknown(place: &str, warnings: &mut Warnings) {
    warnings.add(format!(
        "furrow cannot tell which files `fileset`, `fileexists` or `try` looks for {place}, so the run may not find \
         them; give a folder that holds them as the source, and name the configuration with --directory"
    ));
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Want {
    /// A function reads it while the engine plans, so it is needed even if the configuration writes it too.
    File,
    Argument {
        takes_folder: bool,
    },
    /// The files in a folder that match a pattern.
    Matches(String),
    /// Something unknown in a folder, whose absence would be no error.
    Computed,
}

fn wants(path: &Spelled, reader: &Reader, patterns: &[Spelled]) -> Vec<(String, Want)> {
    let one = |path: &str, want| vec![(paths::clean(path), want)];
    match (reader, path.is_whole) {
        (Reader::Function | Reader::Test, true) => one(&path.text, Want::File),
        (&Reader::Argument { takes_folder }, true) => one(&path.text, Want::Argument { takes_folder }),
        (Reader::Listing(_), true) => Vec::from_iter(patterns.iter().map(|pattern| {
            let known = if pattern.is_whole { pattern.text.clone() } else { paths::join(folder_of(pattern), "**") };
            let (folder, pattern) = split_pattern(&path.text, &known);
            (folder, Want::Matches(pattern))
        })),
        (Reader::Test | Reader::Listing(_), false) => one(folder_of(path), Want::Computed),
        (Reader::Command, _) => {
            // Later words may be outputs. An absolute path is one of the machine's own programs.
            let known = if path.is_whole { &path.text } else { path.text.rsplit_once(' ').map_or("", |cut| cut.0) };
            let script = known.split_whitespace().find(|word| !INTERPRETERS.contains(word));
            let script = script.map(|word| word.trim_matches(['"', '\''])).filter(|word| !paths::is_absolute(word));
            script.map_or_else(Vec::new, |script| one(script, Want::Argument { takes_folder: false }))
        }
        (Reader::Function | Reader::Argument { .. }, false) => Vec::new(),
    }
}

/// The folder that a path is known to start in, though its end is computed.
fn folder_of(path: &Spelled) -> &str {
    paths::split(&path.text).0
}

struct Finder<'a> {
    source: &'a Source,
    directory: &'a str,
    /// The highest folder that anything may be packed from.
    boundary: &'a str,
    written: BTreeSet<String>,
    warnings: &'a mut Warnings,
    found: Vec<Resolved>,
}

impl Finder<'_> {
    /// What is missing or unreadable is left for the engine to report, if it does come to read it.
    fn take(&mut self, path: &str, want: &Want) {
        let (source, tree) = (self.source, &*self.source.tree);
        let is_argument = matches!(want, Want::Argument { .. });
        if is_argument && self.written.contains(&paths::clean(&format!("{}/{path}", self.directory))) {
            return;
        }
        let found = match tree::resolve(tree, self.boundary, self.directory, path) {
            Ok(Resolution::Found(found)) if !path.starts_with('~') => found,
            _ => return self.warn_of_outside(path, want),
        };
        if paths::below(&source.root, &found.top).is_some() {
            return;
        }
        let is_withheld = |path: &String| source.withholds(path);
        match (tree.node(&found.path), want) {
            (Ok(Some(_)), _) if found.links.iter().chain([&found.path]).any(is_withheld) => self.warnings.add(format!(
                "the configuration reads `{path}`, but states and tools' own folders are never packed; \
                 pass what it needs from there as a variable"
            )),
            (Ok(Some(Node::File(_))), Want::File | Want::Argument { .. })
            | (Ok(Some(Node::Folder)), Want::Argument { takes_folder: true }) => self.found.push(found),
            (Ok(Some(Node::Folder)), Want::Matches(pattern)) => match list_files(source, &found.path, pattern) {
                Some(files) => files.iter().for_each(|file| self.take(&format!("{path}/{file}"), &Want::File)),
                None => warn_of_unknown(&format!("in `{path}`"), self.warnings),
            },
            (Ok(Some(Node::Folder)), Want::Computed) => warn_of_unknown(&format!("in `{path}`"), self.warnings),
            _ => {}
        }
    }

    fn warn_of_outside(&mut self, path: &str, want: &Want) {
        let on_disk = match path.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => Path::new("/").join(self.directory).join(path),
        };
        let takes_file = matches!(want, Want::File | Want::Argument { .. });
        let takes_folder = !matches!(want, Want::File | Want::Argument { takes_folder: false });
        if !((takes_file && on_disk.is_file()) || (takes_folder && on_disk.is_dir())) {
            return;
        }
        let advice = if paths::is_absolute(path) || path.starts_with('~') {
            "move it into the source and use a relative path, or pass its content as a variable"
        } else {
            "move it in, or give a folder that holds it as the source and name the configuration with --directory"
        };
        self.warnings.add(format!(
            "the configuration reads `{path}`, which is not packed because the path leaves the source and its git \
             checkout; {advice}"
        ));
    }
}

/// Moves a pattern's leading plain names, which may be `..`, to its folder.
pub(crate) fn split_pattern(folder: &str, pattern: &str) -> (String, String) {
    let wildcard = pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len());
    let (plain, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
    (paths::clean(&paths::join(folder, plain)), rest.to_owned())
}

/// What the engine's `fileset` would list, from `folder`.
/// `None` if the pattern is not understood, or there is too much to search.
pub(crate) fn list_files(source: &Source, folder: &str, pattern: &str) -> Option<Vec<String>> {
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
