//! The workspaces whose outputs a source reads, and what a run has read of them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::place::Place;
use crate::model::{RunId, WorkspaceName};

/// A release names no more, because each open run keeps a note of each.
pub const MOST_UPSTREAMS: usize = 64;

/// One edge of a release. With nothing but its `workspace`, it gives an order, and lets a `terraform_remote_state` read
/// the backend that the workspace's state was migrated from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub workspace: WorkspaceName,
    /// Its outputs, by the variables that get them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// Each way in which a `terraform_remote_state` may name its backend.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub places: BTreeSet<Place>,
    /// Its directory as a Terragrunt unit, from the release's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl Upstream {
    pub fn named(workspace: WorkspaceName) -> Self {
        Self { workspace, inputs: BTreeMap::new(), places: BTreeSet::new(), unit: None }
    }
}

/// What trusted code knows of one upstream of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    /// Someone who could have read the upstream's state anyway has asked for this edge.
    pub is_vouched: bool,
    /// It is in the same rollout.
    #[serde(default)]
    pub is_alongside: bool,
    /// The run of that rollout whose planned outputs stand in for the upstream's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_by: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned: Option<Pinned>,
}

/// The outputs that a plan has read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pinned {
    /// The upstream's state at that time.
    pub state_version: u64,
    /// Absent when it read them all.
    pub names: Option<BTreeSet<String>>,
    /// Keyed, and of their values.
    pub digest: String,
    /// Those that only the upstream's apply will tell, and whose present values were used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kept: Vec<String>,
    /// The same of those that have no present value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lacking: Vec<String>,
}
