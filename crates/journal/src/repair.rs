//! Makes a state of a journal, with no provider and no import.
//!
//! Each address that a call has changed is worked out afresh from the state that the plan started from, and then laid
//! over the engine's latest checkpoint. So it does not matter how much that has, or how often this is done.

use std::collections::{BTreeMap, HashMap, HashSet};

use furrow_proxy::change::{Answer, Object};
use furrow_shared::model::{Progress, Unrecorded};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dependencies::{self, Modules};
use crate::matcher::id_of;
use crate::planned::{Change, Planned, Verb};
use crate::state::{Entry, Resource, State, key_of};
use crate::{CallId, Record, StepId, marks};

#[derive(Serialize, Deserialize)]
pub struct Repair {
    /// The state that the apply started from, with the plan's moves, imports and forgets in it.
    ground: State,
    slots: Vec<Slot>,
    /// The creates that were sent, and not both answered and matched to an address.
    pub in_flight: Vec<Unrecorded>,
}

/// One address, and all of its objects.
#[derive(Serialize, Deserialize)]
struct Slot {
    resource: Resource,
    key: String,
    provider: String,
    objects: Vec<Entry>,
}

/// What the records say of each call.
#[derive(Default)]
struct Calls<'a> {
    candidates: BTreeMap<CallId, &'a [StepId]>,
    /// In the order in which they came.
    answers: Vec<(CallId, &'a Answer)>,
    steps: HashMap<CallId, StepId>,
    /// Whether each create that has ended failed.
    ends: HashMap<StepId, bool>,
}

impl<'a> Calls<'a> {
    fn of(records: &'a [Record]) -> Self {
        let mut calls = Self::default();
        for record in records {
            match record {
                Record::Intent { call, candidates } => {
                    calls.candidates.insert(*call, candidates);
                    calls.steps.extend(candidates.first().filter(|_| candidates.len() == 1).map(|step| (*call, *step)));
                }
                Record::Answer { call, answer } => calls.answers.push((*call, answer)),
                Record::Match { call, step } => drop(calls.steps.insert(*call, *step)),
                Record::End { step, has_failed } => drop(calls.ends.insert(*step, *has_failed)),
            }
        }
        calls
    }

    fn in_flight(&self, planned: &Planned) -> Vec<Unrecorded> {
        let answers = HashMap::<_, _>::from_iter(self.answers.iter().copied());
        let taken = HashSet::<_>::from_iter(self.steps.values().copied());
        let mut found = BTreeMap::new();
        for (call, candidates) in &self.candidates {
            let steps = match (self.steps.get(call), answers.get(call)) {
                (Some(_), Some(_)) | (_, Some(Answer { object: None, .. })) => continue,
                (Some(step), None) => vec![*step],
                (None, _) => candidates.iter().copied().filter(|step| !taken.contains(step)).collect(),
            };
            let id = answers.get(call).and_then(|answer| id_of(answer)).filter(|_| steps.len() == 1);
            let creates = steps.into_iter().filter(|step| planned.steps[*step].verb == Verb::Create);
            found.extend(creates.map(|step| (step, id)));
        }
        let unrecorded = |(step, id): (StepId, Option<&str>)| Unrecorded {
            address: planned.change(step).address.clone(),
            progress: if id.is_some() { Progress::Finished } else { Progress::Begun },
            id: id.map(str::to_owned),
        };
        found.into_iter().map(unrecorded).collect()
    }
}

impl Repair {
    /// `ground` is the saved plan's own state. `has_schema_marks` is the engine's capability.
    pub fn new(
        ground: &[u8],
        planned: &Planned,
        modules: &Modules,
        records: &[Record],
        has_schema_marks: bool,
    ) -> serde_json::Result<Self> {
        let (mut ground, calls): (State, _) = (serde_json::from_slice(ground)?, Calls::of(records));
        let mut blocks = ground.take_blocks();
        for change in planned.changes.iter().filter(|change| change.change.actions.iter().any(|word| word == "forget"))
        {
            let (resource, key) = place_of(change);
            let mut objects = blocks.objects(&resource, &key).to_vec();
            objects.retain(|object| deposed(object) != change.deposed.as_deref());
            blocks.set(&resource, "", &key, objects);
        }

        let (providers, mut dependencies, mut slots) = (planned.providers(), HashMap::new(), BTreeMap::new());
        let matched = calls.answers.iter().filter_map(|(call, answer)| Some((*calls.steps.get(call)?, *answer)));
        for (step, answer) in matched {
            let (change, verb) = (planned.change(step), planned.steps[step].verb);
            let symbol = (change.module_path(), format!("{}.{}", change.r#type, change.name));
            let slot = slots.entry(&change.address).or_insert_with(|| {
                let (resource, key) = place_of(change);
                let plain = || format!("provider[\"{}\"]", change.provider_name);
                let provider = providers.get(&dependencies::address(&symbol)).cloned().unwrap_or_else(plain);
                Slot { objects: blocks.objects(&resource, &key).to_vec(), resource, key, provider }
            });
            // No key of the engine's, which are random, is likely to be this one.
            let displaced = format!("{:08x}", planned.steps[step].change + 1);
            match (verb, &answer.object) {
                (Verb::Delete, _) if answer.has_error => {}
                (Verb::Delete, _) => {
                    let is_displaced = slot.objects.iter().any(|object| deposed(object) == Some(&displaced));
                    let gone = change.deposed.as_deref().or(is_displaced.then_some(&displaced));
                    slot.objects.retain(|object| deposed(object) != gone);
                }
                (_, None) => {}
                (_, Some(object)) => {
                    let declared = modules.get(&symbol);
                    let mut entry = entry_of(object, change, has_schema_marks);
                    let needs = dependencies.entry(symbol.clone()).or_insert_with(|| modules.dependencies(&symbol));
                    entry.extend((!needs.is_empty()).then(|| ("dependencies".into(), json!(needs))));
                    if change.change.actions == ["create", "delete"]
                        || declared.is_some_and(|found| found.creates_before_destroying)
                    {
                        entry.insert("create_before_destroy".into(), true.into());
                    }
                    // The engine also reports a failure when the proxy died with a good answer in its hands.
                    let is_provisioned = declared.map(|found| found.is_provisioned);
                    let is_unfinished = calls.ends.get(&step).map_or(is_provisioned == Some(true), |has_failed| {
                        *has_failed && is_provisioned != Some(false)
                    });
                    if verb == Verb::Create && (answer.has_error || is_unfinished) {
                        entry.insert("status".into(), "tainted".into());
                    }
                    slot.put(entry, (verb == Verb::Create).then_some(displaced));
                }
            }
        }
        ground.put_blocks(blocks);
        Ok(Self { ground, slots: slots.into_values().collect(), in_flight: calls.in_flight(planned) })
    }

    /// The repaired state, given the one that is stored now. Nothing if that lacks nothing.
    pub fn onto(&self, stored: Option<&[u8]>) -> serde_json::Result<Option<Vec<u8>>> {
        let stored: Option<State> = stored.map(serde_json::from_slice).transpose()?;
        let checkpoint = stored.clone().filter(|state| state.serial > self.ground.serial);
        let mut is_changed = checkpoint.is_none() && !self.slots.is_empty();
        let mut state = checkpoint.unwrap_or_else(|| self.ground.clone().following(stored));
        let (mut blocks, ground) = (state.take_blocks(), self.ground.clone().take_blocks());
        for Slot { resource, key, provider, objects } in &self.slots {
            let (found, known) = (blocks.objects(resource, key), [ground.objects(resource, key), objects].concat());
            // An import or another apply has put it there since, and forgetting it would orphan it.
            let is_stranger = |object: &Entry| known.iter().all(|known| id_in(known) != id_in(object));
            // The engine's own entry is the better one, but it is written before the provisioners run.
            let is_alike = |one: &Entry, other: &Entry| {
                ["attributes", "status"].iter().all(|field| one.get(*field) == other.get(*field))
                    && deposed(one).is_some() == deposed(other).is_some()
            };
            let has_all = found.len() == objects.len()
                && objects.iter().all(|one| found.iter().any(|other| is_alike(one, other)));
            if !has_all && !found.iter().any(is_stranger) {
                blocks.set(resource, provider, key, objects.clone());
                is_changed = true;
            }
        }
        state.put_blocks(blocks);
        state.serial += 1;
        is_changed.then(|| serde_json::to_vec_pretty(&state)).transpose()
    }
}

impl Slot {
    /// Makes `entry` the current object. The one that was is kept under `displaced`, if it lives on.
    fn put(&mut self, mut entry: Entry, displaced: Option<String>) {
        if let Some(mut old) = self.objects.extract_if(.., |object| deposed(object).is_none()).last() {
            // OpenTofu names the provider here when it has several instances.
            entry.extend(old.get("provider").map(|provider| ("provider".into(), provider.clone())));
            if let Some(key) = displaced {
                old.insert("deposed".into(), key.into());
                self.objects.push(old);
            }
        }
        self.objects.insert(0, entry);
    }
}

fn entry_of(object: &Object, change: &Change, has_schema_marks: bool) -> Entry {
    let mut entry = object.entry.clone();
    entry.extend(change.index.clone().map(|key| ("index_key".into(), key)));
    let marks = marks::of(&change.change.after_sensitive, &object.shape, has_schema_marks);
    entry.insert("sensitive_attributes".into(), marks);
    entry
}

fn place_of(change: &Change) -> (Resource, String) {
    ((change.module_address.clone(), change.r#type.clone(), change.name.clone()), key_of(change.index.as_ref()))
}

fn deposed(object: &Entry) -> Option<&str> {
    object.get("deposed")?.as_str()
}

fn id_in(object: &Entry) -> Option<&Value> {
    object.get("attributes")?.get("id")
}
