//! Reads the engine's `show -json` of a plan.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::attributes::Values;
use super::{Effect, PlannedChange};
use crate::digest::sha256;
use crate::engine::phrases;

/// What one plan would do. Its values are not masked yet.
#[derive(Default)]
pub struct Plan {
    /// Of managed objects, less those that do nothing.
    pub changes: Vec<PlannedChange>,
    /// All else that its text names.
    pub others: Vec<PlannedChange>,
    /// Equal for two plans that would do exactly the same, whatever else is in their states.
    pub digest: String,
    /// Marked values that its text shows where the engine has lost the mark.
    pub copies: Vec<String>,
    /// How many of the objects that it looked at exist.
    pub objects: u64,
    /// Its apply will make a marked value that nobody knows yet.
    pub makes_secrets: bool,
    /// A refresh that the engine takes for no change, although its text names moves or outputs.
    pub is_idle_refresh: bool,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default, borrow)]
    resource_changes: Vec<&'a RawValue>,
    #[serde(default, borrow)]
    resource_drift: Vec<&'a RawValue>,
    #[serde(default, borrow)]
    action_invocations: Vec<&'a RawValue>,
    output_changes: Option<&'a RawValue>,
    applyable: Option<bool>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    address: String,
    previous_address: Option<String>,
    mode: String,
    r#type: String,
    deposed: Option<String>,
    action_reason: Option<String>,
    #[serde(borrow)]
    change: &'a RawValue,
}

#[derive(Deserialize)]
struct Change {
    actions: Vec<String>,
    importing: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Invocation {
    address: String,
    r#type: String,
    lifecycle_action_trigger: Option<Trigger>,
}

#[derive(Deserialize)]
struct Trigger {
    triggering_resource_address: String,
    action_trigger_event: String,
}

impl Plan {
    /// `text` is the same plan as a person reads it.
    pub fn read(json: &[u8], text: &str, is_refresh_only: bool) -> serde_json::Result<Self> {
        let file: File = serde_json::from_slice(json)?;
        let outputs = file.output_changes.map_or("", RawValue::get);
        let (mut plan, mut digests) = (Self::default(), vec![sha256(outputs.as_bytes())]);
        for entry in file.resource_changes.into_iter().map(RawValue::get) {
            let Some((mode, change)) = resource(entry, &mut plan)? else {
                plan.objects += 1;
                continue;
            };
            plan.objects += u64::from(mode == "managed" && change.actions != ["create"]);
            digests.push(sha256(entry.as_bytes()));
            match mode.as_str() {
                "managed" => plan.changes.push(change),
                "data" if change.does("read") => plan.others.push(change),
                _ => {}
            }
        }
        // An ordinary plan's text shows only the drift that bears on its changes.
        let (shown, mut only_moves) = (phrases::changed_outside(text), true);
        for entry in file.resource_drift.into_iter().map(RawValue::get) {
            let Some((_, drift)) = resource(entry, &mut plan)? else { continue };
            let reason = drift.does("delete").then(|| "deleted from outside".to_owned());
            if is_refresh_only {
                only_moves &= drift.does("no-op");
                digests.push(sha256(entry.as_bytes()));
                plan.others.push(other(Effect::Refresh, reason, drift));
            } else if shown.contains(drift.address.as_str()) {
                plan.others.push(other(Effect::Drift, reason, drift));
            }
        }
        for entry in file.action_invocations.into_iter().map(RawValue::get) {
            digests.push(sha256(entry.as_bytes()));
            plan.others.push(invocation(entry)?);
        }
        if !outputs.is_empty() {
            for (name, change) in serde_json::from_str::<BTreeMap<String, &RawValue>>(outputs)? {
                plan.others.extend(output(&name, change)?);
            }
        }
        only_moves &= plan.others.iter().all(|other| other.effect() == Effect::Refresh);
        plan.is_idle_refresh = is_refresh_only && (only_moves || file.applyable == Some(false));
        digests.sort();
        Ok(Self { digest: sha256(digests.concat().as_bytes()), ..plan })
    }

    /// A read is none: a `check` block's own data source is read by every apply.
    /// `engine_says_so` is its exit status, which a wrapper may hide, and which covers what is new to furrow.
    pub fn has_changes(&self, engine_says_so: bool) -> bool {
        let has = |effect| self.others.iter().any(|other| other.effect() == effect);
        !self.changes.is_empty()
            || (!self.is_idle_refresh && [Effect::Invoke, Effect::Refresh, Effect::Output].into_iter().any(has))
            || (engine_says_so && !has(Effect::Read))
    }
}

fn other(effect: Effect, reason: Option<String>, rest: PlannedChange) -> PlannedChange {
    PlannedChange { actions: vec![effect.verb().to_owned()], reason, ..rest }
}

/// A value that is nested too deeply to read is still in the plan's text.
fn values(change: &RawValue) -> Values {
    serde_json::from_str(change.get()).unwrap_or_default()
}

/// Its mode and its change, unless it does nothing.
fn resource(entry: &str, plan: &mut Plan) -> serde_json::Result<Option<(String, PlannedChange)>> {
    let Resource { address, previous_address, mode, r#type, deposed, action_reason, change } =
        serde_json::from_str(entry)?;
    let Change { actions, importing } = serde_json::from_str(change.get())?;
    let (previous_address, importing) = (previous_address.filter(|old| *old != address), importing.is_some());
    if actions == ["no-op"] && !importing && previous_address.is_none() {
        return Ok(None);
    }
    let reason = match action_reason.as_deref() {
        Some("replace_because_tainted") => Some("tainted".to_owned()),
        Some("replace_by_request") => Some("as requested".to_owned()),
        Some("replace_by_triggers") => Some("by replace_triggered_by".to_owned()),
        _ => None,
    };
    let values = values(change);
    plan.copies.extend(values.copies());
    plan.makes_secrets |= values.makes_secret();
    let attributes = if actions == ["forget"] { Vec::new() } else { values.attributes() };
    let change = PlannedChange { address, previous_address, r#type, actions, importing, deposed, reason, attributes };
    Ok(Some((mode, change)))
}

fn invocation(entry: &str) -> serde_json::Result<PlannedChange> {
    let Invocation { address, r#type, lifecycle_action_trigger: trigger } = serde_json::from_str(entry)?;
    let reason =
        trigger.map(|trigger| format!("{} of {}", trigger.action_trigger_event, trigger.triggering_resource_address));
    Ok(other(Effect::Invoke, reason, PlannedChange { address, r#type, ..PlannedChange::default() }))
}

fn output(name: &str, change: &RawValue) -> serde_json::Result<Option<PlannedChange>> {
    let reason = match serde_json::from_str::<Change>(change.get())?.actions.first().map(String::as_str) {
        None | Some("no-op") => return Ok(None),
        Some("create") => Some("new".to_owned()),
        Some("delete") => Some("removed".to_owned()),
        Some(_) => None,
    };
    let mut attributes = values(change).attributes();
    attributes.iter_mut().filter(|whole| whole.path.is_empty()).for_each(|whole| whole.path = "value".into());
    let rest = PlannedChange { address: format!("output.{name}"), attributes, ..PlannedChange::default() };
    Ok(Some(other(Effect::Output, reason, rest)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::plan::Changes;

    fn resource(mode: &str, change: Value) -> Value {
        json!({"address": "t.a", "mode": mode, "type": "t", "change": change})
    }

    fn read(plan: Value, text: &str, is_refresh_only: bool) -> Plan {
        Plan::read(plan.to_string().as_bytes(), text, is_refresh_only).unwrap()
    }

    #[test]
    fn each_kind_of_change_is_counted_apart() {
        let mut moved = resource("managed", json!({"actions": ["no-op"]}));
        moved["previous_address"] = json!("t.old");
        let changes = [
            resource("managed", json!({"actions": ["delete", "create"]})),
            resource("managed", json!({"actions": ["update"], "importing": {"id": "x"}})),
            resource("managed", json!({"actions": ["forget"]})),
            resource("managed", json!({"actions": ["no-op"]})),
            resource("data", json!({"actions": ["read"]})),
            moved,
        ];
        let actions = [json!({"address": "action.t.a", "type": "t"})];
        let plan = read(json!({"resource_changes": changes, "action_invocations": actions}), "", false);
        assert_eq!((plan.changes.len(), plan.others.len()), (4, 2));
        assert_eq!(
            Changes::count(&[plan.changes, plan.others].concat()),
            Changes { add: 1, change: 1, destroy: 1, import: 1, r#move: 1, forget: 1, invoke: 1, refresh: 0 }
        );
    }

    #[test]
    fn an_output_is_a_change_whatever_the_exit_status_and_a_read_is_none() {
        let outputs = |action| json!({"output_changes": {"a": {"actions": [action], "before": 1, "after": 2}}});
        assert!(read(outputs("update"), "", false).has_changes(false));
        assert!(!read(outputs("no-op"), "", false).has_changes(false));
        assert!(read(json!({}), "", false).has_changes(true));
        let reads = json!({"resource_changes": [resource("data", json!({"actions": ["read"]}))]});
        assert!(!read(reads, "", false).has_changes(true));
    }

    #[test]
    fn drift_is_listed_where_the_text_shows_it_and_is_a_change_only_to_a_refresh() {
        let drifted = || json!({"resource_drift": [resource("managed", json!({"actions": ["delete"]}))]});
        assert!(read(drifted(), "", false).others.is_empty());
        let shown = read(drifted(), "  # t.a has been deleted\n", false);
        assert!(shown.others[0].effect() == Effect::Drift && !shown.has_changes(false));
        let refreshed = read(drifted(), "", true);
        assert!(refreshed.has_changes(false) && !refreshed.others[0].changes_an_object());
        assert_ne!(refreshed.digest, read(json!({}), "", true).digest);

        let mut moved = resource("managed", json!({"actions": ["no-op"]}));
        moved["previous_address"] = json!("t.old");
        let moved = read(json!({"resource_drift": [moved]}), "", true);
        assert!(!moved.has_changes(false) && moved.has_changes(true));
    }
}
