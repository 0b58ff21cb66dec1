//! The entries that `init` proposes, their names, and their text.

use std::collections::{BTreeMap, BTreeSet};

use furrow_source::paths;

/// Folders whose names tell nothing about what is in them.
pub(super) const GENERIC: &str = "live env envs environment environments stacks layers terraform tofu opentofu \
    terragrunt tf infra infrastructure deployments vars tfvars variables config configs backend backends workspaces";
/// It leaves room for a number.
const NAME_BYTES: usize = 57;

#[derive(Clone, Default)]
pub(super) struct Draft {
    pub folder: String,
    /// The name that another tool knows it by.
    pub name: Option<String>,
    pub environment: Option<String>,
    pub engine: Option<String>,
    pub engine_workspace: Option<String>,
    pub var_files: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub backend_config: BTreeMap<String, String>,
    /// By their places among the drafts.
    pub after: BTreeSet<usize>,
    pub watch: Vec<String>,
}

pub(super) fn is_among(words: &str, name: &str) -> bool {
    words.split_whitespace().any(|word| word.eq_ignore_ascii_case(name))
}

fn name(root: &str, draft: &Draft) -> String {
    let path = paths::below(root, &draft.folder).unwrap_or_default();
    let mut parts = Vec::from_iter(path.split('/').filter(|name| !name.is_empty() && !is_among(GENERIC, name)));
    if parts.is_empty() {
        parts.push(paths::split(&draft.folder).1);
    }
    if let Some(environment) = draft.environment.as_deref().filter(|name| !parts.contains(name)) {
        parts.insert(0, environment);
    }
    let text = draft.name.clone().unwrap_or_else(|| parts.join("-")).to_lowercase();
    let words = text.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').filter(|word| !word.is_empty());
    let text = Vec::from_iter(words).join("-");
    // The end of a long path is what tells it from its neighbours.
    let text = text[text.len().saturating_sub(NAME_BYTES)..].trim_start_matches(['_', '-']);
    if text.is_empty() { "main" } else { text }.to_owned()
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '.')
        && text.chars().all(|next| next.is_ascii_alphanumeric() || "._-/@".contains(next))
        && !text.eq_ignore_ascii_case("null");
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

pub(super) fn project_file(root: &str, drafts: &[Draft]) -> String {
    let (mut taken, mut counts) = (BTreeSet::new(), BTreeMap::<_, usize>::new());
    let names = Vec::from_iter(drafts.iter().map(|draft| {
        let wanted = name(root, draft);
        let mut name = wanted.clone();
        while !taken.insert(name.clone()) {
            name = format!("{wanted}-{}", counts.entry(wanted.clone()).and_modify(|count| *count += 1).or_insert(2));
        }
        name
    }));
    let mut text =
        "# The workspaces of this repository. `furrow graph` shows how they depend on each other.\nworkspaces:\n"
            .to_owned();
    for (draft, name) in drafts.iter().zip(&names) {
        text +=
            &format!("  - name: {}\n    directory: {}\n", scalar(name), scalar(&paths::relative(root, &draft.folder)));
        for (key, value) in [("engine", &draft.engine), ("engine_workspace", &draft.engine_workspace)] {
            text.extend(value.as_ref().map(|value| format!("    {key}: {}\n", scalar(value))));
        }
        let after = Vec::from_iter(draft.after.iter().filter_map(|at| names.get(*at).cloned()));
        for (key, items) in [("var_files", &draft.var_files), ("after", &after), ("watch", &draft.watch)] {
            let items = Vec::from_iter(items.iter().map(|item| scalar(item)));
            text.extend((!items.is_empty()).then(|| format!("    {key}: [{}]\n", items.join(", "))));
        }
        for (key, entries) in [("variables", &draft.variables), ("backend_config", &draft.backend_config)] {
            text.extend((!entries.is_empty()).then(|| format!("    {key}:\n")));
            text.extend(entries.iter().map(|(name, value)| format!("      {}: {}\n", scalar(name), scalar(value))));
        }
    }
    text
}
