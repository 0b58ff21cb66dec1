//! The caller's `TF_VAR_*`, which travel in the sealed part.

use std::collections::BTreeMap;

use furrow_shared::model::ENVIRONMENT_FILE;
use furrow_shared::specs::variables::Types;

use crate::error::{Fault, Result};
use crate::pack::Entry;
use crate::source::Source;

const PREFIX: &str = "TF_VAR_";

/// The content of [`ENVIRONMENT_FILE`], unless it would be empty. `declared` is absent if it cannot be known.
pub(crate) fn document(environment: &[(String, String)], declared: Option<&Types>) -> Option<Vec<u8>> {
    let is_wanted = |name: &str| declared.is_none_or(|declared| declared.contains_key(name));
    let wanted = environment.iter().filter(|(name, _)| name.strip_prefix(PREFIX).is_some_and(is_wanted));
    // Sorted, because the order of an environment means nothing.
    let sorted = BTreeMap::from_iter(wanted.cloned());
    (!sorted.is_empty()).then(|| serde_json::Value::from_iter(sorted).to_string().into_bytes())
}

/// The worker would set its environment from a source's own file of that name.
pub(crate) fn require_free_name(source: &Source, entries: &[Entry]) -> Result<()> {
    let is_taken = |name: &str| name.split('/').next().is_some_and(|top| top.eq_ignore_ascii_case(ENVIRONMENT_FILE));
    match entries.iter().find(|entry| is_taken(entry.name)) {
        Some(entry) => Err(Fault::input(format!(
            "`{}` is in the source, but furrow keeps `TF_VAR_*` in `{ENVIRONMENT_FILE}`; rename it or list it in \
             .terraformignore",
            source.show(entry.path)
        ))),
        None => Ok(()),
    }
}
