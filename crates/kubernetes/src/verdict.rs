//! Judges the engine's plan for one draft: it may differ from the cluster only where the draft meant it to.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::draft::{Draft, Misfit};
use crate::object::{Object, entries, items};
use crate::schema::MANIFEST;
use crate::summary::Update;

#[derive(Deserialize)]
pub(crate) struct Change {
    actions: Vec<String>,
    /// The object as the provider reads it.
    before: Value,
    after: Value,
    #[serde(default)]
    after_unknown: Value,
}

pub(crate) fn judge(object: &Object, draft: &Draft, change: &Change) -> Result<Option<Update>, Misfit> {
    let is_manifest = draft.r#type == MANIFEST;
    let sides = [&change.before, &change.after, &change.after_unknown];
    let mut changed = Vec::new();
    compare(sides.map(|side| if is_manifest { &side["object"] } else { side }), "", &mut changed);
    let is_meant =
        |path: &String| draft.defaults.contains(path) || draft.unread.iter().any(|each| path.starts_with(each));
    if let Some(path) = changed.iter().find(|path| !is_meant(path)) {
        return Err(format!("would change {path}"));
    }
    match &Vec::from_iter(change.actions.iter().map(String::as_str))[..] {
        ["no-op"] => return Ok(None),
        ["update"] => {}
        _ if is_manifest => {
            return Err("would replace it, as it does when a definition has no schema; give it one".into());
        }
        _ => return Err("would replace it".into()),
    }
    changed.retain(|path| draft.defaults.contains(path));
    let restarts_pods = rolls_out(object) && changed.iter().any(|path| path.starts_with("spec[0].template"));
    Ok(Some(Update { defaults: changed, restarts_pods }))
}

/// Whether a change to its pod template replaces running pods at once.
pub(crate) fn rolls_out(object: &Object) -> bool {
    let spec = &object.json["spec"];
    matches!(object.built_in_kind(), "DaemonSet" | "Deployment" | "StatefulSet")
        && spec["updateStrategy"]["type"] != "OnDelete"
        && spec["paused"] != true
        && spec["replicas"] != 0
}

/// The engine puts all text into Unicode's composed form, on both sides of a plan, so no difference shows.
pub(crate) fn alters_text(draft: &Draft, change: &Change) -> bool {
    let (mut written, mut planned) = (BTreeSet::new(), BTreeSet::new());
    draft.body.iter().for_each(|item| item.visit_literals(&mut |value| collect_non_ascii(value, &mut written)));
    collect_non_ascii(&change.after, &mut planned);
    !written.is_subset(&planned)
}

fn collect_non_ascii(value: &Value, found: &mut BTreeSet<String>) {
    found.extend(value.as_str().filter(|text| !text.is_ascii()).map(str::to_owned));
    items(value).chain(entries(value).map(|(_, field)| field)).for_each(|inner| collect_non_ascii(inner, found));
}

fn compare([before, after, unknown]: [&Value; 3], path: &str, changed: &mut Vec<String>) {
    match (before, after) {
        _ if before == after || *unknown == true || (is_zero(before) && is_zero(after)) => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                compare([before, after, unknown].map(|side| &side[key]), &inner, changed);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for index in 0..old.len() {
                compare([before, after, unknown].map(|side| &side[index]), &format!("{path}[{index}]"), changed);
            }
        }
        _ => changed.push(path.to_owned()),
    }
}

/// The provider does not tell these apart.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}
