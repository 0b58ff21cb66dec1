//! Divides a release's entries between the open zip, which deployers read, and the sealed one.
//! The caller's `TF_VAR_*` travel in the sealed one too.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::model::{ENVIRONMENT_FILE, VARIABLES_FILE};
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::variables::Types;

use crate::error::{Fault, Result};
use crate::hidden::{self, Hidden};
use crate::pack::{Content, Entry};
use crate::selection::Selection;
use crate::source::Source;
use crate::tree::Node;
use crate::variables::Layers;
use crate::{gitignore, paths, states};

/// Each sorted by name. An entry of `sealed` replaces the one of the same name in `open`.
pub(crate) struct Parts<'a> {
    pub open: Vec<Entry<'a>>,
    pub sealed: Vec<Entry<'a>>,
}

/// Only files are sealed. A link or a folder has no content, so it stays open.
pub(crate) struct Division {
    /// By path, each with the copy that the open zip gets in its place, if any.
    sealed: BTreeMap<String, Option<Vec<u8>>>,
    /// The content of the sealed entry for `TF_VAR_*`.
    environment: Option<Vec<u8>>,
}

/// A release's variables, and all that decides which of them are sealed.
pub(crate) struct Variables<'a> {
    pub directory: &'a str,
    pub layers: &'a Layers,
    pub types: &'a Types,
    /// `types` has every variable that the root module will declare.
    pub is_known: bool,
    pub environment: &'a [(String, String)],
    pub is_unsorted: bool,
}

impl Division {
    /// `generated` has the files that rendering makes, by path.
    pub(crate) fn decide(
        source: &Source,
        selection: &Selection,
        generated: &BTreeMap<String, Vec<u8>>,
        variables: &Variables,
    ) -> Result<Self> {
        let Variables { directory, layers, types, is_known, environment, is_unsorted } = *variables;
        let hidden = Hidden::read(source, selection, is_known)?;
        let mut sealed = hidden.files_with_defaults(source)?;

        let files = selection.nodes.iter().filter(|(_, node)| matches!(node, Node::File(_))).map(|(path, _)| path);
        // A variable file gives its values whether or not it is packed.
        let given = layers.with_trails().flat_map(|(_, trail)| trail);
        let all = BTreeSet::from_iter(files.chain(given).map(String::as_str));
        let is_unsure = |path: &&str| is_unsorted && !is_configuration_file(paths::split(path).1);
        let unsure = Vec::from_iter(all.iter().copied().filter(is_unsure));
        let mut private = gitignore::private(source, &selection.top, all)?;
        private.extend(unsure);
        let mut whole = BTreeSet::from_iter(private.iter().map(|path| (*path).to_owned()));
        whole.extend(states::find(source, selection)?);
        whole.extend(hidden::files_with_values(source, selection, layers, &hidden)?);
        whole.retain(|path| matches!(selection.nodes.get(path), Some(Node::File(_))));
        sealed.extend(whole.into_iter().map(|path| (path, None)));

        let path = paths::join(directory, VARIABLES_FILE);
        let open = layers.open_text(types, |name| hidden.contains(name), &private).into_bytes();
        if generated.get(&path) != Some(&open) {
            sealed.insert(path, hidden.is_known.then_some(open));
        }
        Ok(Self { sealed, environment: environment_document(environment, is_known.then_some(types)) })
    }

    pub(crate) fn split<'a>(&'a self, entries: Vec<Entry<'a>>) -> Parts<'a> {
        let generated = |bytes| Content::Generated { bytes, executable: false };
        let mut parts = Parts { open: Vec::new(), sealed: Vec::new() };
        for entry in entries {
            match self.sealed.get(entry.path) {
                Some(copy) => {
                    parts.open.extend(copy.as_deref().map(|bytes| Entry { content: generated(bytes), ..entry }));
                    parts.sealed.push(entry);
                }
                None => parts.open.push(entry),
            }
        }
        if let Some(bytes) = &self.environment {
            parts.sealed.push(Entry { path: ENVIRONMENT_FILE, name: ENVIRONMENT_FILE, content: generated(bytes) });
            parts.sealed.sort_by_key(|entry| entry.name);
        }
        parts
    }
}

/// The content of [`ENVIRONMENT_FILE`], unless it would be empty. `declared` is absent if it cannot be known.
fn environment_document(environment: &[(String, String)], declared: Option<&Types>) -> Option<Vec<u8>> {
    let is_wanted = |name: &str| declared.is_none_or(|declared| declared.contains_key(name));
    let wanted = environment.iter().filter(|(name, _)| name.strip_prefix("TF_VAR_").is_some_and(is_wanted));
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
