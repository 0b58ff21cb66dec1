//! Where a run's time went, and how fast its cloud can be read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Phase;
use crate::text::shorten;

const SLOWEST_TYPES: usize = 5;
const MOST_SERVICES: usize = 100;
const NAME_BYTES: usize = 80;

/// How many reads each service has answered well at once, beyond the engine's usual ten.
pub type ReadLimits = BTreeMap<String, u16>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Fetching the source, the secrets, the engine and the state.
    Source,
    Init,
    /// Fetching and checking them, and their schemas.
    Providers,
    /// The engine's own command, with its refresh.
    Plan,
    /// The plan's text and its list of changes.
    Show,
    Apply,
    /// Storing the result, and `postrun.sh`.
    Save,
}

/// Of a run's plan or of its apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub phase: Phase,
    pub stages: Vec<StageTime>,
    /// The slowest, first to last.
    pub types: Vec<TypeTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StageTime {
    pub stage: Stage,
    pub milliseconds: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TypeTime {
    pub r#type: String,
    #[serde(flatten)]
    pub calls: Calls,
}

/// Reads in a plan, or changes in an apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Calls {
    pub count: u64,
    /// Of all together. They overlap, so it can be more than their stage took.
    pub milliseconds: u64,
}

/// What a runner reports as it ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    pub stages: BTreeMap<Stage, u64>,
    pub calls: BTreeMap<String, Calls>,
    /// Of the slowest change of each type.
    pub longest_seconds: BTreeMap<String, u64>,
    /// Of the services that its plan has read.
    pub read_limits: ReadLimits,
}

impl Calls {
    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.milliseconds = self.milliseconds.saturating_add(more.milliseconds);
    }
}

impl Measured {
    pub fn timing(&self, phase: Phase) -> Timing {
        let stages = self.stages.iter().map(|(&stage, &milliseconds)| StageTime { stage, milliseconds });
        let mut types = Vec::from_iter(self.calls.iter().filter(|(_, calls)| calls.milliseconds > 0));
        types.sort_by_key(|(_, calls)| std::cmp::Reverse(calls.milliseconds));
        let types = types.into_iter().map(|(name, &calls)| TypeTime { r#type: shorten(name, NAME_BYTES), calls });
        Timing { phase, stages: stages.collect(), types: types.take(SLOWEST_TYPES).collect() }
    }

    /// A targeted plan reads only some services, so the others keep what is known of them.
    pub fn teach(&self, known: &mut ReadLimits) {
        for (service, limit) in self.read_limits.iter().filter(|(service, _)| service.len() <= NAME_BYTES) {
            if known.len() >= MOST_SERVICES && !known.contains_key(service) {
                let least = known.iter().min_by_key(|(_, limit)| **limit).map(|(service, _)| service.clone());
                known.retain(|service, _| Some(service) != least.as_ref());
            }
            known.insert(service.clone(), *limit);
        }
    }
}
