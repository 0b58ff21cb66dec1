//! What a killed apply may have created without the state knowing.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::plan::PlannedChange;
use crate::engine::tfstate::Resource;
use crate::model::{Entry, LineKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unrecorded {
    pub address: String,
    pub id: Option<String>,
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Finished,
    Begun,
    /// The journal lags the engine by a moment, so this does not prove that nothing exists.
    NotSeen,
}

/// The engine makes these itself, so no proxy sees them.
pub fn is_built_in(r#type: &str) -> bool {
    r#type == "terraform_data"
}

/// Whether an id tells one object from another. Some providers give the same word to all that have none.
pub fn is_real_id(id: &str) -> bool {
    !matches!(id, "" | "-" | "none")
}

/// What is known for certain of an apply that ended badly: no provider was making anything else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InFlight {
    pub creations: Vec<Unrecorded>,
    /// The engine saved its last state, so that has the objects that it makes itself.
    pub has_built_ins: bool,
}

impl InFlight {
    /// Narrows what the log and the states leave open.
    pub fn narrow(&self, planned: &[PlannedChange], found: Vec<Unrecorded>) -> Vec<Unrecorded> {
        let unseen = planned.iter().filter(|change| is_built_in(&change.r#type) && !self.has_built_ins);
        let unseen = HashSet::<_>::from_iter(unseen.map(|change| &change.address));
        let creations = HashMap::<_, _>::from_iter(self.creations.iter().map(|each| (&each.address, each)));
        let narrow = |each: Unrecorded| match creations.get(&each.address) {
            Some(known) => Some(if each.id.is_some() { each } else { (*known).clone() }),
            None => unseen.contains(&each.address).then_some(each),
        };
        found.into_iter().filter_map(narrow).collect()
    }
}

/// Every planned creation that `after` does not confirm. `before` is the state that the plan read.
pub fn find_unrecorded(
    planned: &[PlannedChange],
    journal: &[Entry],
    before: &[Resource],
    after: &[Resource],
) -> Vec<Unrecorded> {
    let mut seen = HashMap::new();
    for line in journal.iter().map(|entry| &entry.line) {
        let Some(subject) = line.resource.as_ref().filter(|subject| subject.action != "delete") else { continue };
        match line.kind {
            LineKind::ApplyStart => seen.insert(subject.address.as_str(), (Progress::Begun, None)),
            LineKind::ApplyComplete => seen
                .insert(subject.address.as_str(), (Progress::Finished, subject.id.clone().filter(|id| is_real_id(id)))),
            _ => None,
        };
    }
    let (before, after) = (ids_by_address(before), ids_by_address(after));
    let is_confirmed = |change: &PlannedChange| {
        let Some(id) = after.get(change.address.as_str()) else { return false };
        // Only a different id shows that the object is not the one that was to be replaced.
        let addresses = [Some(&change.address), change.previous_address.as_ref()];
        let mut old_ids = addresses.into_iter().flatten().filter_map(|address| before.get(address.as_str()));
        old_ids.all(|old| old.is_some() && id.is_some() && old != id)
    };
    let mut listed = HashSet::new();
    (planned.iter())
        .filter(|change| change.does("create") && !is_confirmed(change) && listed.insert(&change.address))
        .map(|change| {
            let (progress, id) = seen.remove(change.address.as_str()).unwrap_or((Progress::NotSeen, None));
            Unrecorded { address: change.address.clone(), id, progress }
        })
        .collect()
}

fn ids_by_address(resources: &[Resource]) -> HashMap<&str, Option<&str>> {
    let current = resources.iter().filter(|resource| resource.deposed.is_none());
    current.map(|resource| (resource.address.as_str(), resource.id.as_deref())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Timestamp;
    use crate::model::{Line, Phase, Subject};

    fn create(address: &str) -> PlannedChange {
        PlannedChange { address: address.into(), actions: vec!["create".into()], ..Default::default() }
    }

    fn object(address: &str, id: &str) -> Resource {
        Resource { address: address.into(), id: Some(id.into()), ..Default::default() }
    }

    fn event(kind: LineKind, address: &str, action: &str, id: Option<&str>) -> Entry {
        let subject =
            Subject { address: address.into(), action: action.into(), id: id.map(Into::into), ..Default::default() };
        let line = Line { kind, message: String::new(), resource: Some(subject) };
        Entry { at: Timestamp::UNIX_EPOCH, phase: Phase::Apply, line }
    }

    #[test]
    fn each_unconfirmed_creation_is_listed_with_what_the_journal_saw() {
        let planned = ["saved", "done", "begun", "later"].map(create);
        let journal = [
            event(LineKind::ApplyStart, "done", "create", None),
            event(LineKind::ApplyComplete, "done", "create", Some("i-2")),
            event(LineKind::ApplyComplete, "done", "delete", None),
            event(LineKind::ApplyStart, "begun", "create", None),
        ];
        let found = find_unrecorded(&planned, &journal, &[], &[object("saved", "i-1")]);
        let found: Vec<_> = found.iter().map(|u| (u.address.as_str(), u.id.as_deref(), u.progress)).collect();
        let expected = [
            ("done", Some("i-2"), Progress::Finished),
            ("begun", None, Progress::Begun),
            ("later", None, Progress::NotSeen),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn a_placeholder_is_no_id() {
        let found =
            find_unrecorded(&[create("a")], &[event(LineKind::ApplyComplete, "a", "create", Some("none"))], &[], &[]);
        assert_eq!((found[0].progress, &found[0].id), (Progress::Finished, &None));
    }

    #[test]
    fn an_old_object_confirms_no_replacement() {
        let missing = |change: &PlannedChange, before, after| {
            find_unrecorded(&[change.clone()][..], &[], &[before], &[after]).len()
        };
        let moved = PlannedChange { previous_address: Some("a".into()), ..create("b") };
        let deposed = Resource { deposed: Some("00ff".into()), ..object("a", "other") };
        assert_eq!(missing(&create("a"), object("a", "old"), object("a", "old")), 1);
        assert_eq!(missing(&create("a"), object("a", "old"), deposed), 1);
        assert_eq!(missing(&moved, object("a", "old"), object("b", "old")), 1);
        assert_eq!(missing(&create("a"), object("a", "old"), object("a", "new")), 0);
    }
}
