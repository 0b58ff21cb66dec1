//! What stays out of a release: litter, local state, furrow's own home, and whatever `.terraformignore` lists.

use std::collections::HashMap;

use furrow_shared::specs::terragrunt;
use furrow_shared::text;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Fault, Result};
use crate::paths;

pub(crate) const IGNORE_FILE: &str = ".terraformignore";
pub(crate) const STATE_FILE: &str = "terraform.tfstate";
/// A folder that has this is an embedded home of furrow's.
pub(crate) const HOME_DATABASE: &str = "store/furrow.db";
/// What furrow keeps in such a folder. Anything else there is the user's.
pub(crate) const HOME_ENTRIES: [&str; 4] = ["store", "work", "work.tools", "events.jsonl"];
/// Patterns are compiled together, and many more would take seconds.
pub(crate) const MOST_PATTERNS: usize = 5000;

pub(crate) fn is_litter(name: &str) -> bool {
    matches!(name, ".git" | ".terraform" | terragrunt::CACHE | "__MACOSX" | ".DS_Store") || name.starts_with("._")
}

/// The engine would take a local state for the workspace's own.
pub(crate) fn is_never_packed(name: &str) -> bool {
    let is_state =
        name.strip_prefix(STATE_FILE).is_some_and(|rest| matches!(rest, "" | ".d") || rest.ends_with(".backup"));
    is_litter(name) || is_state || matches!(name, "errored.tfstate" | ".terraform.tfstate.lock.info")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Kept,
    /// Left out, though a later pattern may bring back something in it.
    Searched,
    Dropped,
}

/// Git's patterns in Terraform's order: the last one that matches a path, or any folder above it, decides.
/// So `!app/` after `*` brings back all of `app`, which in git it would not.
pub(crate) struct IgnoreRules {
    patterns: Gitignore,
    lines: HashMap<String, usize>,
    last_inclusion: usize,
}

impl IgnoreRules {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes).map_err(|error| Fault::in_file(IGNORE_FILE, error))?;
        let mut builder = GitignoreBuilder::new(".");
        let mut lines = HashMap::new();
        let mut last_inclusion = 0;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let patterns = (1..).zip(text.lines().map(str::trim));
        for (count, (line, pattern)) in
            patterns.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')).enumerate()
        {
            let at_line = |cause: String| Fault::in_file(IGNORE_FILE, format!("line {line}: {cause}"));
            if count == MOST_PATTERNS {
                return Err(at_line(format!("the file passes the limit of {MOST_PATTERNS} patterns")));
            }
            if pattern.len() > crate::budget::PATH_BYTES {
                return Err(at_line("the pattern is longer than any path can be".to_owned()));
            }
            builder.add_line(None, pattern).map_err(|error| at_line(error.to_string()))?;
            lines.insert(pattern.to_owned(), line);
            if pattern.starts_with('!') {
                last_inclusion = line;
            }
        }
        let patterns = builder.build().map_err(|error| Fault::in_file(IGNORE_FILE, error))?;
        Ok(Self { patterns, lines, last_inclusion })
    }

    /// `path` is relative to the folder of the ignore file.
    pub(crate) fn judge(&self, path: &str, is_folder: bool) -> Verdict {
        let matches = paths::ancestors(path).filter_map(|above| {
            let pattern = *self.patterns.matched(above, is_folder || above != path).inner()?;
            Some((*self.lines.get(pattern.original())?, pattern.is_whitelist()))
        });
        match matches.max() {
            None | Some((_, true)) => Verdict::Kept,
            Some((line, false)) if is_folder && line < self.last_inclusion => Verdict::Searched,
            Some(_) => Verdict::Dropped,
        }
    }
}
