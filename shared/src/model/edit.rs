//! An administrator's change to a state. Each is a run, so it waits for the lease and leaves a trail.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::place::Place;
use crate::model::StateHome;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    /// Takes the state that was uploaded through `stage-state`.
    Push {
        sha256: String,
        #[serde(default)]
        force: bool,
        /// Makes it a migration from that place, which no plan may read from then on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        from: Option<Place>,
    },
    Rollback {
        version: u64,
        #[serde(default)]
        force: bool,
    },
    Move {
        from: String,
        to: String,
    },
    Remove {
        addresses: Vec<String>,
    },
    Untaint {
        address: String,
    },
    /// Prints one object as the engine does, and changes nothing.
    Show {
        address: String,
    },
    /// Frees a lock in the user's own backend.
    Unlock {
        lock_id: String,
    },
    Migrate {
        to: StateHome,
        #[serde(default)]
        force: bool,
    },
    Recover(Recovery),
    /// Erases earlier versions for good.
    Prune {
        versions: BTreeSet<u64>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    /// Cloud ids by address.
    pub import: BTreeMap<String, String>,
    pub ignore: BTreeSet<String>,
    /// Publish the state that the backend refused.
    pub accept_state: bool,
    /// Go on without that state.
    pub discard_state: bool,
}
