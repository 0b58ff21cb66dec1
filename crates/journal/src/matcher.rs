//! Tells which planned change each call of a provider is for.
//!
//! The engine announces a change before it makes the call, so the candidates are the announced steps whose values fit.
//! Where several do, their answers go to the engine one at a time, and its next event about one of them tells which.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use furrow_proxy::change::{Answer, Intent};
use furrow_shared::model::is_real_id;
use serde_json::Value;

use crate::planned::{Planned, Verb};
use crate::{CallId, Record, StepId};

/// What the engine says of an object.
#[derive(Clone, Debug)]
pub enum Event {
    Started,
    Provisioning,
    Completed { id: Option<String> },
    Failed,
}

pub struct Matcher {
    planned: Planned,
    by_address: HashMap<(String, Verb), Vec<StepId>>,
    /// Announced, and not ended.
    running: BTreeSet<StepId>,
    matched: HashSet<StepId>,
    /// One of them got an answer that no event accounted for, so their later events prove nothing without an id.
    doubted: HashSet<StepId>,
    /// Those that are not matched yet.
    calls: BTreeMap<CallId, Call>,
    count: usize,
    records: Vec<Record>,
}

#[derive(Default)]
struct Call {
    candidates: Vec<StepId>,
    id: Option<String>,
    has_error: bool,
    is_released: bool,
}

impl Matcher {
    pub fn new(planned: Planned) -> Self {
        let mut by_address = HashMap::<_, Vec<_>>::new();
        for (id, step) in planned.steps.iter().enumerate() {
            by_address.entry((planned.change(id).address.clone(), step.verb)).or_default().push(id);
        }
        let (running, matched, doubted, calls) = Default::default();
        Self { planned, by_address, running, matched, doubted, calls, count: 0, records: Vec::new() }
    }

    /// The addresses that the engine is working on.
    pub fn running(&self) -> impl Iterator<Item = &str> {
        self.running.iter().map(|step| self.planned.change(*step).address.as_str())
    }

    /// All that is to be stored so far, in order.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// Whether enough steps have been announced for this call and the others like it.
    pub fn expects(&self, intent: &Intent) -> bool {
        let candidates = self.candidates(intent, self.running.iter().copied());
        let rivals = self.calls.values().filter(|call| {
            let mut open = call.candidates.iter().filter(|step| !self.matched.contains(step)).peekable();
            open.peek().is_some() && open.all(|step| candidates.contains(step))
        });
        candidates.len() > rivals.count()
    }

    /// `is_announced` is false if the engine's events may be behind its calls.
    pub fn intend(&mut self, intent: &Intent, is_announced: bool) -> CallId {
        let candidates = match is_announced {
            true => self.candidates(intent, self.running.iter().copied()),
            false => self.candidates(intent, 0..self.planned.steps.len()),
        };
        let call = self.count;
        self.count += 1;
        self.records.push(Record::Intent { call, candidates: candidates.clone() });
        match candidates[..] {
            [] => {}
            [step] => drop(self.matched.insert(step)),
            _ => drop(self.calls.insert(call, Call { candidates, ..Call::default() })),
        }
        call
    }

    fn candidates(&self, intent: &Intent, among: impl Iterator<Item = StepId>) -> Vec<StepId> {
        let verb = match (intent.prior.is_null(), intent.planned.is_null()) {
            (true, _) => Verb::Create,
            (_, true) => Verb::Delete,
            _ => Verb::Update,
        };
        let is_of_kind = |step: &StepId| {
            self.planned.steps[*step].verb == verb
                && self.planned.change(*step).r#type == intent.r#type
                && !self.matched.contains(step)
        };
        let of_kind = Vec::from_iter(among.filter(is_of_kind));
        let fitting = of_kind.iter().copied().filter(|step| {
            let values = &self.planned.change(*step).change;
            fits(&values.before, &intent.prior) && fits(&values.after, &intent.planned)
        });
        // The engine lets older providers change their minds between plan and apply.
        Some(Vec::from_iter(fitting)).filter(|fitting| !fitting.is_empty()).unwrap_or(of_kind)
    }

    pub fn answer(&mut self, call: CallId, answer: Answer) {
        if let Some(open) = self.calls.get_mut(&call) {
            (open.id, open.has_error) = (id_of(&answer).map(str::to_owned), answer.has_error);
        }
        self.records.push(Record::Answer { call, answer });
    }

    /// Whether the engine may get this answer now. If so, it counts as given.
    pub fn release(&mut self, call: CallId) -> bool {
        if self.rivals(call).next().is_some() {
            return false;
        }
        self.calls.entry(call).and_modify(|open| open.is_released = true);
        true
    }

    /// Gives up waiting for the events of the answers that are in this one's way.
    pub fn doubt_rivals(&mut self, call: CallId) {
        let steps = Vec::from_iter(self.rivals(call).flat_map(|rival| rival.candidates.clone()));
        self.doubted.extend(steps);
    }

    fn rivals(&self, call: CallId) -> impl Iterator<Item = &Call> {
        let own = self.calls.get(&call).map_or(&[][..], |open| &open.candidates);
        let is_contested =
            |step: &StepId| own.contains(step) && !self.matched.contains(step) && !self.doubted.contains(step);
        self.calls.values().filter(move |other| other.is_released && other.candidates.iter().any(is_contested))
    }

    /// `action` is the engine's word, and empty for a provisioner.
    pub fn hear(&mut self, address: &str, action: &str, event: &Event) {
        let verb = Verb::named(action).unwrap_or(Verb::Create);
        let steps = self.by_address.get(&(address.to_owned(), verb)).cloned().unwrap_or_default();
        if let Event::Started = event {
            return self.running.extend(steps.into_iter().filter(|step| !self.matched.contains(step)));
        }
        for step in &steps {
            if self.running.contains(step) && !self.matched.contains(step) {
                self.account(*step, event);
            }
        }
        // An address may have several objects to delete, and an event does not say which it is about.
        let is_over =
            |step: &&StepId| !matches!(event, Event::Provisioning) && (steps.len() == 1 || self.matched.contains(step));
        for step in steps.iter().filter(is_over) {
            if self.running.remove(step) && verb == Verb::Create {
                self.records.push(Record::End { step: *step, has_failed: matches!(event, Event::Failed) });
            }
        }
    }

    fn account(&mut self, step: StepId, event: &Event) {
        let told = if let Event::Completed { id } = event { id.as_deref().filter(|id| is_real_id(id)) } else { None };
        let mut released = self.calls.iter().filter(|(_, call)| call.is_released && call.candidates.contains(&step));
        let is_its = |call: &Call| match (told, call.id.as_deref()) {
            (Some(told), Some(id)) => told == id,
            // The engine also fails a change whose answer never reached it.
            _ => !self.doubted.contains(&step) && call.has_error == matches!(event, Event::Failed),
        };
        match released.clone().find(|(_, call)| is_its(call)).map(|(call, _)| *call) {
            Some(call) => {
                self.calls.remove(&call);
                self.matched.insert(step);
                self.records.push(Record::Match { call, step });
            }
            None => self.doubted.extend(released.next().into_iter().flat_map(|(_, call)| &call.candidates)),
        }
    }
}

pub(crate) fn id_of(answer: &Answer) -> Option<&str> {
    answer.object.as_ref()?.entry.get("attributes")?["id"].as_str().filter(|id| is_real_id(id))
}

/// False only if a plain value that both know differs. The items of a set have no order, so they are not compared.
fn fits(planned: &Value, sent: &Value) -> bool {
    match (planned, sent) {
        (Value::Object(planned), Value::Object(sent)) => {
            planned.iter().all(|(name, value)| sent.get(name).is_none_or(|sent| fits(value, sent)))
        }
        (Value::Array(planned), Value::Array(sent)) if let ([planned], [sent]) = (&planned[..], &sent[..]) => {
            fits(planned, sent)
        }
        (Value::String(_), Value::String(_)) | (Value::Bool(_), Value::Bool(_)) => planned == sent,
        (Value::Number(planned), Value::Number(sent)) => planned.as_f64() == sent.as_f64(),
        _ => true,
    }
}
