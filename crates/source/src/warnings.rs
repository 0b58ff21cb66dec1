//! Where a release will not mean what the bare engine would make of the same source.

use std::collections::BTreeSet;

use furrow_shared::text::is_invisible;

use crate::source::Source;

/// More would bury the rest of a command's output.
const MOST_SHOWN: usize = 20;

/// None quotes a variable's value.
#[derive(Default)]
pub(crate) struct Warnings(BTreeSet<String>);

impl Warnings {
    pub(crate) fn add(&mut self, warning: String) {
        self.0.insert(warning.replace(is_invisible, "?"));
    }

    /// For a file that the engine would load by itself.
    pub(crate) fn add_ignored(&mut self, source: &Source, path: &str) {
        self.add(format!(
            ".terraformignore leaves out `{}`, which the engine alone would load; remove the pattern or the file",
            source.show(path)
        ));
    }

    pub(crate) fn into_lines(self) -> Vec<String> {
        let more = self.0.len().saturating_sub(MOST_SHOWN);
        let rest = (more > 0).then(|| format!("and {more} more; deal with those above to see them"));
        self.0.into_iter().take(MOST_SHOWN).chain(rest).collect()
    }
}
