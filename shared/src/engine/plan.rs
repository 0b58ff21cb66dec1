//! What a plan changes, read from the engine's `show -json`.

mod attributes;
pub mod masked;
mod reader;
mod shallow;
pub mod upstreams;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::attributes::{Attribute, UNKNOWN};
pub use self::reader::Plan;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{add} to add, {change} to change, {destroy} to destroy{}", self.rest())]
pub struct Changes {
    pub add: u64,
    pub change: u64,
    pub destroy: u64,
    pub import: u64,
    pub r#move: u64,
    pub forget: u64,
    /// Terraform's actions.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub invoke: u64,
    /// Objects whose record a refresh-only plan brings up to date.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub refresh: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedChange {
    pub address: String,
    pub previous_address: Option<String>,
    pub r#type: String,
    /// For a managed object the engine's words, in its order: `["create", "delete"]` creates the replacement first.
    /// For anything else, the verb of its [`Effect`].
    pub actions: Vec<String>,
    pub importing: bool,
    /// The key of a replaced object that is still to be destroyed. The current object at this address is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
    /// Why, in a few words, where the attributes do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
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
    Invoke,
    Refresh,
    Output,
    Read,
    /// It does nothing: the object has changed from outside, and the plan's text says so.
    Drift,
}

impl Effect {
    /// Those that change no managed object.
    const OTHERS: [Self; 5] = [Self::Invoke, Self::Refresh, Self::Output, Self::Read, Self::Drift];

    pub fn verb(self) -> &'static str {
        match self {
            Self::Destroy => "destroy",
            Self::Replace => "replace",
            Self::Forget => "forget",
            Self::Update => "update",
            Self::Create => "create",
            Self::Import => "import",
            Self::Move => "move",
            Self::Invoke => "invoke",
            Self::Refresh => "refresh",
            Self::Output => "output",
            Self::Read => "read",
            Self::Drift => "drift",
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
            _ if let Some(other) = Effect::OTHERS.into_iter().find(|other| self.does(other.verb())) => other,
            _ if self.importing => Effect::Import,
            _ => Effect::Move,
        }
    }

    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|planned| planned == action)
    }

    pub fn changes_an_object(&self) -> bool {
        !Effect::OTHERS.contains(&self.effect())
    }

    /// What a reader must know besides the address and the effect.
    pub fn remarks(&self) -> Vec<String> {
        let remarks = [
            self.deposed.as_ref().map(|key| format!("deposed object {key}")),
            self.previous_address.as_ref().map(|old| format!("moved from {old}")),
            self.importing.then(|| "imported".to_owned()),
            self.reason.clone(),
        ];
        remarks.into_iter().flatten().collect()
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
            invoke: count(|change| change.does("invoke")),
            refresh: count(|change| change.does("refresh")),
        }
    }

    /// Whether `planned` destroys or forgets all of so many objects, or takes down over half of ten or more.
    pub fn is_wipe(planned: &[PlannedChange], objects: u64) -> bool {
        let for_good =
            planned.iter().filter(|change| matches!(change.effect(), Effect::Destroy | Effect::Forget)).count() as u64;
        let current = planned.iter().filter(|change| change.does("delete") && change.deposed.is_none()).count() as u64;
        (objects > 0 && for_good >= objects) || (objects >= 10 && 2 * current > objects)
    }

    /// What is not added, changed or destroyed, such as `, 2 to move`.
    pub fn rest(&self) -> String {
        let Self { import, r#move, forget, invoke, refresh, .. } = *self;
        let all = [(import, "import"), (r#move, "move"), (forget, "forget"), (invoke, "invoke"), (refresh, "refresh")];
        all.into_iter().filter(|(count, _)| *count > 0).map(|(count, verb)| format!(", {count} to {verb}")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wipe_is_all_of_a_few_or_over_half_of_many() {
        let is_wipe = |actions: &[&str], count, objects| {
            let change =
                PlannedChange { actions: actions.iter().map(|&verb| verb.into()).collect(), ..Default::default() };
            Changes::is_wipe(&vec![change; count], objects)
        };
        let (destroy, replace) = (&["delete"][..], &["delete", "create"][..]);
        assert!(is_wipe(&["forget"], 3, 3) && !is_wipe(&["forget"], 9, 10));
        assert!(is_wipe(destroy, 1, 1) && is_wipe(destroy, 6, 10) && is_wipe(replace, 6, 10));
        assert!(
            !is_wipe(destroy, 8, 9) && !is_wipe(destroy, 5, 10) && !is_wipe(replace, 1, 1) && !is_wipe(destroy, 0, 0)
        );
    }
}
