//! Finds the files that their owner keeps out of git, and so out of other people's sight.

use std::collections::BTreeSet;

use furrow_shared::limits::{DOCUMENT_BYTES, MIB};
use furrow_shared::text;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::Result;
use crate::exclusions::MOST_PATTERNS;
use crate::source::Source;
use crate::tree::Node;
use crate::{git, paths};

pub(crate) const GITIGNORE: &str = ".gitignore";
/// Bounds the time that compiling the patterns of a whole source takes.
const ALL_PATTERN_BYTES: usize = MIB as usize;
/// Stands for a file that is past a limit, since sealing too much does no harm.
const EVERYTHING: &[u8] = b"*";
/// The files that git tracks, those of submodules included.
const TRACKED: &[&str] = &["--cached", "--recurse-submodules"];
/// The untracked files and whole folders that git ignores, by its user's own patterns too.
const IGNORED: &[&str] = &["--others", "--ignored", "--exclude-standard", "--directory"];

/// Those of `files` that a `.gitignore` matches and git does not track. `top` is the release's.
pub(crate) fn private<'a>(source: &Source, top: &str, mut files: BTreeSet<&'a str>) -> Result<BTreeSet<&'a str>> {
    let base = paths::common(top, &source.boundary);
    let is_overlaid = |path: &str| source.overlaid.contains(path);
    files.retain(|path| paths::below(base, path).is_some() && (!source.is_checkout || is_overlaid(path)));
    let mut walk = Walk { source, base, levels: Vec::new(), pattern_bytes: 0 };
    let mut matched = BTreeSet::new();
    let is_users = source.is_in_checkout && !source.is_checkout;
    let ignored = BTreeSet::from_iter(if is_users { ask_git(top, IGNORED) } else { Vec::new() });
    for path in files {
        let is_ignored = paths::ancestors(path).any(|above| ignored.contains(above));
        matched.extend((walk.matches(path)? || is_ignored).then_some(path));
    }
    if source.is_in_checkout && !matched.iter().all(|path| is_overlaid(path)) {
        for path in ask_git(&source.boundary, TRACKED).iter().filter(|path| !is_overlaid(path)) {
            matched.remove(path.as_str());
        }
    }
    Ok(matched)
}

/// The patterns for a folder, after those that an overlay replaced. Like git, this follows no link.
pub(crate) fn text_in(source: &Source, folder: &str) -> Result<Vec<u8>> {
    let path = paths::join(folder, GITIGNORE);
    let own = match source.tree.node(&path)? {
        Some(Node::File(file)) if file.size > DOCUMENT_BYTES => EVERYTHING.to_vec(),
        Some(Node::File(file)) => source.read(&path, file)?,
        _ => Vec::new(),
    };
    let own = text::decode(&own).map_or(own, String::into_bytes);
    Ok([source.replaced_gitignores.get(&path).map_or(&[][..], Vec::as_slice), b"\n", &own].concat())
}

/// Given paths in order, it reads each `.gitignore` once, and holds only those above the path in hand.
struct Walk<'a> {
    source: &'a Source,
    base: &'a str,
    levels: Vec<Level<'a>>,
    pattern_bytes: usize,
}

struct Level<'a> {
    folder: &'a str,
    /// Absent if all of the folder is ignored. In git, no pattern brings back a file from there.
    patterns: Option<Gitignore>,
}

impl<'a> Walk<'a> {
    fn matches(&mut self, path: &'a str) -> Result<bool> {
        while self.levels.pop_if(|level| paths::below(level.folder, path).is_none()).is_some() {}
        let shortest = self.levels.last().map_or(self.base.len(), |level| level.folder.len() + 1);
        let above = paths::ancestors(path).skip(1).chain([""]).take_while(|folder| folder.len() >= shortest);
        for folder in Vec::from_iter(above).into_iter().rev() {
            let patterns = if self.is_ignored(folder, true) { None } else { self.compile(folder)? };
            self.levels.push(Level { folder, patterns });
        }
        Ok(self.is_ignored(path, false))
    }

    /// The nearest file with a pattern that matches decides.
    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let verdict = |level: &Level| match &level.patterns {
            Some(patterns) => {
                let found = patterns.matched(paths::below(level.folder, path)?, is_folder);
                (!found.is_none()).then(|| found.is_ignore())
            }
            None => Some(true),
        };
        self.levels.iter().rev().find_map(verdict).unwrap_or(false)
    }

    /// `None` if the patterns are too many, which makes all of the folder count as ignored.
    fn compile(&mut self, folder: &str) -> Result<Option<Gitignore>> {
        let bytes = text_in(self.source, folder)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines = Vec::from_iter(text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
        if lines.is_empty() {
            return Ok(Some(Gitignore::empty()));
        }
        self.pattern_bytes += lines.iter().map(|line| line.len()).sum::<usize>();
        let above: usize = self.levels.iter().flat_map(|level| &level.patterns).map(Gitignore::len).sum();
        if above + lines.len() > MOST_PATTERNS || self.pattern_bytes > ALL_PATTERN_BYTES {
            return Ok(None);
        }
        let mut builder = GitignoreBuilder::new(".");
        for line in lines {
            // In git, too, a malformed pattern matches nothing.
            let _ = builder.add_line(None, &with_plain_braces(line));
        }
        Ok(builder.build().ok())
    }
}

/// The library reads `{a,b}` as a choice, and git as a name.
fn with_plain_braces(pattern: &str) -> String {
    pattern.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}")
}

/// What `git ls-files` names in a folder, by paths in the tree. Nothing at all if git is absent or refuses.
fn ask_git(folder: &str, options: &[&str]) -> Vec<String> {
    let listing = match git::local(folder).args(["ls-files", "-z"]).args(options).output() {
        Ok(output) if output.status.success() => output.stdout,
        _ => {
            tracing::debug!("git cannot list the tracked files, so all that .gitignore matches is sealed");
            Vec::new()
        }
    };
    let names = listing.split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name).ok());
    names.map(|name| paths::join(folder, name.trim_end_matches('/'))).collect()
}
