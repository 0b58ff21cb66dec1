//! What lets a runner work on one run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::{Phase, RunId};

/// What a runner is started with. The token is spent when the runner takes the lease, before any code of a user's runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub run: RunId,
    pub phase: Phase,
    pub token: String,
}

/// One of the `Concurrency` places for runners of a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub phase: Phase,
    pub number: u32,
}

/// Reserves the workspace for a runner that has not started yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Handover {
    pub run: RunId,
    /// Only the digest, because readers can see this record.
    pub token_sha256: String,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// A build has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub slot: Option<Slot>,
}

/// The terms on which a runner holds the lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// Of the key that the runner chose when it took the lease, and shows with each call.
    pub key_sha256: String,
    pub phase: Phase,
    pub slot: Option<Slot>,
    pub in_codebuild: bool,
    /// No renewal is granted after this, so a key that was carried out of its runner cannot keep the workspace.
    pub ends_at: Option<Timestamp>,
    /// That of the instance requests when the lease was taken.
    pub instance_revision: u64,
    /// The number of the latest call of each kind that a late one could undo.
    pub latest_calls: BTreeMap<String, u64>,
}
