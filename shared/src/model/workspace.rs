//! A workspace: one state, its settings and its line of runs.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::clock::Uptime;
use crate::digest::sha256;
use crate::engine::EngineIdentity;
use crate::engine::place::Place;
use crate::engine::plan::Changes;
use crate::engine::tfstate::stand_in;
use crate::model::{
    Actor, Fleet, Folder, Handover, Mode, Order, Phase, PinnedProvider, ReadLimits, ReleaseName, Run, RunId, Settings,
    Slot, Status, Terms, WorkspaceName,
};
use crate::{Timestamp, Unknown};

/// Of a workspace's item. Every change passes through that, so a release that cannot read it touches nothing.
pub const WORKSPACE_FORMAT: u64 = 2;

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
    /// Where its first source lay. Names may have been made from that, so it is fixed while there is a base release.
    pub folder: Option<Folder>,
    /// The digest of the files that applies wrote, which each run finds in its directory.
    pub files: Option<String>,
    /// The state version that the latest destroy of everything left. An encrypted state cannot show that it is empty.
    pub destroyed_version: Option<u64>,
    /// The base release began to apply and did not finish, so the resources are between two releases.
    pub has_unfinished_deploy: bool,
    pub instances: Fleet,
    /// The unique ids of whoever has a request for an instance waiting.
    #[serde(default)]
    pub instance_requesters: BTreeSet<String>,
    /// What the latest drift run found, unless a whole deploy or destroy has come since.
    pub drift: Option<Drift>,
    pub drift_queued_at: Option<Timestamp>,
    /// The digest of the list of addresses that are tasks', and so are forgotten rather than destroyed.
    pub tasks: Option<String>,
    /// The digests of the states whose terms may be in the index. It is whole when that is just the current one.
    pub indexed_states: Vec<Option<String>>,
    pub newest_deploy: Option<Order>,
    /// The engine of the latest apply.
    pub last_engine: Option<EngineIdentity>,
    /// The runs that have not ended, oldest first, but for the speculative ones.
    pub open_runs: Vec<Run>,
    /// The seconds that the slowest object of each type took when last applied, where that was long.
    pub slow_types: BTreeMap<String, u64>,
    pub deleted: bool,
    /// How many workspaces of this name have been deleted. Runs, jobs and releases belong to the life they were made in.
    #[serde(default)]
    pub life: u64,
    /// The state versions up to this one belong to earlier lives.
    #[serde(default)]
    pub last_former_state_version: u64,
    /// What it left is being erased, and no namesake may start until that is done.
    #[serde(default)]
    pub purging: bool,
    /// When `retention` was last carried out to its end.
    pub pruned_at: Option<Timestamp>,
    /// How many of the index's changes for the current state are written.
    #[serde(default)]
    pub index_progress: usize,
    /// Its runs after this serial may be missing from the list of all runs. Format 1 had no such list.
    #[serde(default = "from_the_first")]
    pub unlisted_after: Option<String>,
    /// Those of the base release, each with whether the edge is vouched for.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub upstreams: BTreeMap<WorkspaceName, bool>,
    /// Where its state lay before it was migrated here.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_places: BTreeSet<Place>,
    /// Of a deploy or a destroy, unless a later one has succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<LastFailure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation: Option<Reservation>,
    /// The latest run that began to apply a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_apply: Option<RunId>,
    /// The latest preview or drift run that was submitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_speculative: Option<RunId>,
    /// Those of the latest plan, which a cold runner begins to fetch before `init` has chosen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_providers: Vec<PinnedProvider>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub read_limits: ReadLimits,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

fn from_the_first() -> Option<String> {
    Some(String::new())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    pub holder: String,
    pub run: RunId,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
    /// In the embedded home. On the same machine it decides, so that a step of the wall clock ends no run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at_uptime: Option<Uptime>,
    /// The newest format that its holder reads. A holder that does not say reads only format 1.
    #[serde(default)]
    pub format: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub terms: Option<Terms>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    pub run: RunId,
    #[schemars(with = "String")]
    pub checked_at: Timestamp,
    /// A change of outputs alone counts too.
    pub drifted: bool,
    pub changes: Changes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastFailure {
    pub run: RunId,
    pub status: Status,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// Who set `paused`, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub by: Actor,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

/// Keeps out every deploy and destroy but its owner's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    /// Such as `pull request 7 of github.com/acme/infra`.
    pub owner: String,
    /// Of an engine's lock: the unique id of whoever has it. Nobody else may change the state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked_by: Option<String>,
    pub by: Actor,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

/// A mark that the state may be incomplete. Nothing applies until a person clears it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub run: RunId,
    pub reason: String,
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The latest recovery run, whose object lists every address imported or dismissed so far.
    pub settled_by: Option<RunId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

impl StateVersion {
    pub fn is_encrypted(&self) -> bool {
        self.resources.is_none()
    }

    /// Whether it only stands for an encrypted state in the user's own backend.
    pub fn is_stand_in(&self) -> bool {
        self.sha256 == sha256(&stand_in(self.serial, &self.lineage))
    }
}

/// What a run waits for. Only a person ends a pause or a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Worker,
    Pause,
    Hold,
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
            folder: None,
            files: None,
            destroyed_version: None,
            has_unfinished_deploy: false,
            instances: Fleet::default(),
            instance_requesters: BTreeSet::new(),
            drift: None,
            drift_queued_at: None,
            tasks: None,
            indexed_states: vec![None],
            newest_deploy: None,
            last_engine: None,
            open_runs: Vec::new(),
            slow_types: BTreeMap::new(),
            deleted: false,
            life: 0,
            last_former_state_version: 0,
            purging: false,
            pruned_at: None,
            index_progress: 0,
            unlisted_after: None,
            upstreams: BTreeMap::new(),
            former_places: BTreeSet::new(),
            last_failure: None,
            pause: None,
            reservation: None,
            last_apply: None,
            last_speculative: None,
            last_providers: Vec::new(),
            read_limits: ReadLimits::new(),
            unknown: Unknown::new(),
        }
    }

    /// Whether the lease is held by a release that would drop from the item what it does not know.
    pub fn has_older_worker(&self) -> bool {
        self.lease.as_ref().is_some_and(|lease| lease.format.is_none())
    }

    /// The reservation, if it is an engine's lock.
    pub fn lock(&self) -> Option<&Reservation> {
        self.reservation.as_ref().filter(|reservation| reservation.locked_by.is_some())
    }

    /// 0 when there is no state.
    pub fn state_version(&self) -> u64 {
        self.state.as_ref().map_or(0, |state| state.version)
    }

    /// Edits are how a workspace gets repaired, so they pass a pause and a hold. A preview changes nothing.
    pub fn wait(&self, run: &Run) -> Option<Wait> {
        Some(match run.awaited_phase()? {
            _ if matches!(run.mode, Mode::State | Mode::Preview) || run.awaits_repair => Wait::Worker,
            _ if self.settings.paused => Wait::Pause,
            Phase::Apply if self.hold.is_some() => Wait::Hold,
            _ => Wait::Worker,
        })
    }

    pub fn is_blocked(&self, run: &Run) -> bool {
        matches!(self.wait(run), Some(Wait::Pause | Wait::Hold))
    }

    /// The run that this one must let pass. Nothing reads a state that is still to be repaired, and a stream of instance
    /// runs must not starve a deploy.
    pub fn goes_before(&self, run: &Run) -> Option<&Run> {
        if let Some(dead) = self.open_runs.iter().find(|other| other.awaits_repair) {
            return Some(dead).filter(|dead| dead.id != run.id);
        }
        let is_ready = |other: &&Run| other.id != run.id && other.not_before.is_none() && !self.is_blocked(other);
        self.open_runs.iter().filter(is_ready).find(|other| match (run.mode, run.status, other.status) {
            (Mode::Instances, Status::Queued, Status::Approved) => true,
            (Mode::Instances, Status::Queued, Status::Queued)
            | (Mode::Instances, Status::Approved, Status::Approved) => other.mode.is_ordered(),
            _ => false,
        })
    }

    /// The digest of the state, unless there is none or it cannot be read.
    pub fn indexable_state(&self) -> Option<String> {
        self.state.as_ref().filter(|state| !state.is_encrypted()).map(|state| state.sha256.clone())
    }

    pub fn is_indexed(&self) -> bool {
        self.indexed_states == [self.indexable_state()]
    }

    /// The one that a runner has, from its hand-over until its lease ends.
    pub fn slot(&self) -> Option<Slot> {
        let held = self.lease.as_ref().and_then(|lease| lease.terms.as_ref()?.slot);
        held.or(self.handover.as_ref().and_then(|handover| handover.slot))
    }

    pub fn open_run(&self, id: &RunId) -> Option<&Run> {
        self.open_runs.iter().find(|run| run.id == *id)
    }
}
