//! What a plan changes, read from the engine's `show -json`. No attribute value is kept.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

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
}

impl PlannedChange {
    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|planned| planned == action)
    }

    /// The changes of managed resources in a plan, less those that do nothing.
    pub fn read_all(plan_json: &[u8]) -> serde_json::Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Plan {
            #[serde(default)]
            resource_changes: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            address: String,
            previous_address: Option<String>,
            mode: String,
            r#type: String,
            change: Change,
        }
        #[derive(Deserialize)]
        struct Change {
            actions: Vec<String>,
            importing: Option<serde::de::IgnoredAny>,
        }

        let resources = serde_json::from_slice::<Plan>(plan_json)?.resource_changes.into_iter();
        Ok(resources
            .filter(|resource| resource.mode == "managed")
            .map(|resource| Self {
                previous_address: resource.previous_address.filter(|previous| *previous != resource.address),
                address: resource.address,
                r#type: resource.r#type,
                actions: resource.change.actions,
                importing: resource.change.importing.is_some(),
            })
            .filter(|change| !change.does("no-op") || change.importing || change.previous_address.is_some())
            .collect())
    }
}

/// Equal for two plans that would do exactly the same, whatever else is in their states.
pub fn digest_of_changes(plan_json: &[u8]) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Plan<'a> {
        #[serde(default, borrow)]
        resource_changes: Vec<&'a RawValue>,
        output_changes: Option<&'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Resource {
        address: String,
        previous_address: Option<String>,
        change: Change,
    }
    #[derive(Deserialize)]
    struct Change {
        actions: Vec<String>,
        importing: Option<serde::de::IgnoredAny>,
    }

    let plan: Plan = serde_json::from_slice(plan_json)?;
    let mut digests = vec![sha256(plan.output_changes.map_or("", RawValue::get).as_bytes())];
    for text in plan.resource_changes.into_iter().map(RawValue::get) {
        let Resource { address, previous_address, change } = serde_json::from_str(text)?;
        if change.actions != ["no-op"]
            || change.importing.is_some()
            || previous_address.is_some_and(|old| old != address)
        {
            digests.push(sha256(text.as_bytes()));
        }
    }
    digests.sort();
    Ok(sha256(digests.concat().as_bytes()))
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
        let planned = PlannedChange::read_all(plan.to_string().as_bytes()).unwrap();
        assert_eq!(planned.len(), 4);
        assert_eq!(
            Changes::count(&planned),
            Changes { add: 1, change: 1, destroy: 1, import: 1, r#move: 1, forget: 1 }
        );
    }
}
