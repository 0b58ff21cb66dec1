//! What a plan changes, read from the engine's `show -json`.

mod attributes;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::attributes::Values;
pub use self::attributes::{Attribute, UNKNOWN};
use crate::digest::sha256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes {
    pub add: u64,
    pub change: u64,
    pub destroy: u64,
    pub import: u64,
    pub r#move: u64,
    pub forget: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedChange {
    pub address: String,
    pub previous_address: Option<String>,
    pub r#type: String,
    /// The engine's words, in its order: `["create", "delete"]` creates the replacement first.
    pub actions: Vec<String>,
    pub importing: bool,
    #[serde(default)]
    pub attributes: Vec<Attribute>,
}

/// The gravest thing that a change does.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Destroy,
    Replace,
    Forget,
    Update,
    Create,
    Import,
    Move,
}

impl Effect {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Destroy => "destroy",
            Self::Replace => "replace",
            Self::Forget => "forget",
            Self::Update => "update",
            Self::Create => "create",
            Self::Import => "import",
            Self::Move => "move",
        }
    }
}

impl PlannedChange {
    pub fn effect(&self) -> Effect {
        match (self.does("delete"), self.does("create")) {
            (true, false) => Effect::Destroy,
            (true, true) => Effect::Replace,
            _ if self.does("forget") => Effect::Forget,
            _ if self.does("update") => Effect::Update,
            (_, true) => Effect::Create,
            _ if self.importing => Effect::Import,
            _ => Effect::Move,
        }
    }

    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|planned| planned == action)
    }
}

/// What one plan would do.
#[derive(Default)]
pub struct Plan {
    /// Of managed resources, less those that do nothing. Their values are not masked yet.
    pub changes: Vec<PlannedChange>,
    /// Equal for two plans that would do exactly the same, whatever else is in their states.
    pub digest: String,
}

impl Plan {
    pub fn read(plan_json: &[u8]) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct File<'a> {
            #[serde(default, borrow)]
            resource_changes: Vec<&'a RawValue>,
            output_changes: Option<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Resource<'a> {
            address: String,
            previous_address: Option<String>,
            mode: String,
            r#type: String,
            #[serde(borrow)]
            change: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Change {
            actions: Vec<String>,
            importing: Option<serde::de::IgnoredAny>,
        }

        let file: File = serde_json::from_slice(plan_json)?;
        let (mut changes, mut digests) =
            (Vec::new(), vec![sha256(file.output_changes.map_or("", RawValue::get).as_bytes())]);
        for text in file.resource_changes.into_iter().map(RawValue::get) {
            let Resource { address, previous_address, mode, r#type, change } = serde_json::from_str(text)?;
            let Change { actions, importing } = serde_json::from_str(change.get())?;
            let (previous_address, importing) = (previous_address.filter(|old| *old != address), importing.is_some());
            if actions == ["no-op"] && !importing && previous_address.is_none() {
                continue;
            }
            digests.push(sha256(text.as_bytes()));
            if mode == "managed" {
                // A value that is nested too deeply to read is still in the plan's text.
                let values = serde_json::from_str::<Values>(change.get()).ok().filter(|_| actions != ["forget"]);
                let attributes = values.map(|values| values.attributes()).unwrap_or_default();
                changes.push(PlannedChange { address, previous_address, r#type, actions, importing, attributes });
            }
        }
        digests.sort();
        Ok(Self { changes, digest: sha256(digests.concat().as_bytes()) })
    }
}

impl Changes {
    /// A replacement counts as one add and one destroy.
    pub fn count(planned: &[PlannedChange]) -> Self {
        let count = |test: fn(&PlannedChange) -> bool| planned.iter().filter(|change| test(change)).count() as u64;
        Self {
            add: count(|change| change.does("create")),
            change: count(|change| change.does("update")),
            destroy: count(|change| change.does("delete")),
            import: count(|change| change.importing),
            r#move: count(|change| change.previous_address.is_some()),
            forget: count(|change| change.does("forget")),
        }
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} to add, {} to change, {} to destroy", self.add, self.change, self.destroy)?;
        [(self.import, "import"), (self.r#move, "move"), (self.forget, "forget")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, verb)| write!(formatter, ", {count} to {verb}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_change_is_counted_apart() {
        let resource = |mode, change| json!({"address": "t.a", "mode": mode, "type": "t", "change": change});
        let mut moved = resource("managed", json!({"actions": ["no-op"]}));
        moved["previous_address"] = json!("t.old");
        let plan = json!({"resource_changes": [
            resource("managed", json!({"actions": ["delete", "create"]})),
            resource("managed", json!({"actions": ["update"], "importing": {"id": "x"}})),
            resource("managed", json!({"actions": ["forget"]})),
            resource("managed", json!({"actions": ["no-op"]})),
            resource("data", json!({"actions": ["read"]})),
            moved,
        ]});
        let planned = Plan::read(plan.to_string().as_bytes()).unwrap().changes;
        assert_eq!(planned.len(), 4);
        assert_eq!(
            Changes::count(&planned),
            Changes { add: 1, change: 1, destroy: 1, import: 1, r#move: 1, forget: 1 }
        );
    }
}
