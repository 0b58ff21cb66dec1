//! A workspace: one state, its settings and its line of runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::name::{ReleaseName, RunId, WorkspaceName};
use crate::run::{EngineIdentity, Mode, Order, Phase, Run};
use crate::settings::Settings;

/// Everything that a decision about the workspace needs, so that one read sees all of it at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub name: WorkspaceName,
    pub settings: Settings,
    /// Grows each time the lease is taken, and outlives the workspace's deletion.
    pub fence: u64,
    pub lease: Option<Lease>,
    pub handover: Option<Handover>,
    pub hold: Option<Hold>,
    pub state: Option<StateVersion>,
    /// The highest state version ever given out.
    pub last_state_version: u64,
    /// The release that the resources came from.
    pub base_release: Option<ReleaseName>,
    /// The state version that the latest destroy of everything left. An encrypted state cannot show that it is empty.
    pub destroyed_version: Option<u64>,
    pub newest_deploy: Option<Order>,
    /// The engine of the latest apply.
    pub last_engine: Option<EngineIdentity>,
    /// The runs that have not ended, oldest first.
    pub open_runs: Vec<Run>,
    /// The seconds that the slowest object of each type took when last applied, where that was long.
    pub slow_types: BTreeMap<String, u64>,
    pub deleted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub run: RunId,
    pub expires_at: Timestamp,
}

/// Reserves the workspace for a build that has not started yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub run: RunId,
    /// Only the digest, because readers can see this record.
    pub token_sha256: String,
    pub expires_at: Timestamp,
}

/// A mark that the state may be incomplete. Nothing applies until a person clears it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub run: RunId,
    pub reason: String,
    pub since: Timestamp,
    /// The latest recovery run, whose object lists every address imported or dismissed so far.
    pub settled_by: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StateVersion {
    pub version: u64,
    pub sha256: String,
    pub serial: u64,
    pub lineage: String,
    /// The version, though not the name, of the engine that wrote it.
    pub engine_version: Option<String>,
    /// How many objects it manages. Unknown when the state is encrypted.
    pub resources: Option<u64>,
    pub run: RunId,
    pub created_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Paused,
    Held,
}

impl Workspace {
    pub fn new(name: WorkspaceName) -> Self {
        Self {
            name,
            settings: Settings::default(),
            fence: 0,
            lease: None,
            handover: None,
            hold: None,
            state: None,
            last_state_version: 0,
            base_release: None,
            destroyed_version: None,
            newest_deploy: None,
            last_engine: None,
            open_runs: Vec::new(),
            slow_types: BTreeMap::new(),
            deleted: false,
        }
    }

    /// 0 when there is no state.
    pub fn state_version(&self) -> u64 {
        self.state.as_ref().map_or(0, |state| state.version)
    }

    /// What a person must remove before a waiting run can start. Edits are how a workspace gets repaired, so they pass.
    pub fn obstacle(&self, run: &Run) -> Option<Obstacle> {
        match run.awaited_phase()? {
            _ if run.mode == Mode::State => None,
            _ if self.settings.paused => Some(Obstacle::Paused),
            Phase::Apply if self.hold.is_some() => Some(Obstacle::Held),
            _ => None,
        }
    }

    pub fn open_run(&self, id: &RunId) -> Option<&Run> {
        self.open_runs.iter().find(|run| run.id == *id)
    }
}
