//! Copies a partial backend's settings, and never a credential: the project file is committed.

use furrow_shared::specs::declarations::evaluate::Value;
use furrow_shared::specs::declarations::wiring::{Wiring, assignments};
use furrow_shared::specs::terragrunt::UNIT_FILE;
use furrow_shared::text::decode;
use furrow_source::{Files, paths};

use super::draft::Draft;
use crate::modules::{Modules, alone};

/// Parts of the names of the backends' arguments that may hold one.
const SECRET: &str = "secret password token credential access_key private_key client_key customer_key encryption_key \
    key_material conn_str certificate http_auth headers";

pub(super) fn set(draft: &mut Draft, origin: &str, name: &str, value: Option<&str>, notes: &mut Vec<String>) {
    let is_secret = (name != "secret_suffix"
        && SECRET.split_whitespace().any(|part| name.to_lowercase().contains(part)))
        || value.is_some_and(|text| text.contains("://") && text.contains(['@', '?']));
    match value {
        _ if is_secret => notes.push(format!(
            "{origin}: `{name}` may be a credential, so it was not copied; give it in the backend's environment variable"
        )),
        Some(text) => drop(draft.backend_config.insert(name.to_owned(), text.to_owned())),
        None => notes.push(format!("{origin}: `{name}` is not a single value; move it into the backend block")),
    }
}

pub(super) fn read(draft: &mut Draft, root: &str, files: &Files, path: &str, notes: &mut Vec<String>) {
    let shown = paths::relative(root, path);
    let text = files.read("", path).and_then(|bytes| decode(&bytes).ok()).unwrap_or_default();
    let settings = alone(&Wiring::default(), |scope| scope.values(&assignments(&text)));
    if settings.is_empty() {
        notes.push(format!("{shown}: no backend settings can be read from it; add them as `backend_config`"));
    }
    settings.iter().for_each(|(name, value)| set(draft, &shown, name, value.text(), notes));
}

/// A `cloud` block names its workspace, and engines will go on asking the front door for that one.
pub(super) fn take_hosted_name(modules: &mut Modules, draft: &mut Draft) {
    let module = modules.get(&draft.folder);
    let Some((kind, given)) = module.wiring.backend.as_ref().filter(|_| draft.environment.is_none()) else { return };
    let Some(Value::Map(inner)) = alone(&module.wiring, |scope| scope.values(given)).remove("workspaces") else {
        return;
    };
    let Some(name) = inner.get("name").and_then(Value::text) else { return };
    draft.name = Some(name.to_owned());
    if kind == "cloud" {
        draft.engine_workspace = draft.name.clone();
    }
}

/// A script may have been giving the rest to `init`.
pub(super) fn note_gaps(root: &str, modules: &mut Modules, draft: &Draft, notes: &mut Vec<String>) {
    let module = modules.get(&draft.folder);
    let Some((kind, given)) = &module.wiring.backend else { return };
    let needed: &[&str] = match kind.as_str() {
        _ if module.names.iter().any(|name| name == UNIT_FILE) => &[],
        "s3" => &["bucket", "key"],
        "gcs" => &["bucket"],
        "azurerm" => &["storage_account_name", "container_name", "key"],
        "consul" => &["path"],
        _ => &[],
    };
    for name in needed.iter().filter(|name| !given.contains_key(**name) && !draft.backend_config.contains_key(**name)) {
        let shown = paths::relative(root, &draft.folder);
        notes.push(format!("{shown}: nothing gives the backend its `{name}`; add it to the entry's `backend_config`"));
    }
}
