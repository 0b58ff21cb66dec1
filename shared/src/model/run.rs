//! A run: one plan of one release, and at most one apply of that plan.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::EngineIdentity;
use crate::engine::plan::Changes;
use crate::model::{
    Actor, Edge, Folder, JobId, Judgement, Options, PlannedFleet, Provenance, ReleaseName, RolloutId, RunId, Runner,
    Settings, Speculation, StateHome, Status, Timing, Tool, WorkspaceName,
};
use crate::{Timestamp, Unknown};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub workspace: WorkspaceName,
    pub release: Option<ReleaseName>,
    /// The git commit that the release was rendered from.
    pub commit: Option<String>,
    /// The names that lead to the engine's directory. Without them the release lies in a folder called `source`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<Folder>,
    pub mode: Mode,
    #[serde(flatten)]
    pub options: Options,
    pub status: Status,
    pub changes: Option<Changes>,
    /// Why the run ended without success.
    pub error: Option<String>,
    /// Something that went wrong without changing the result.
    pub warning: Option<String>,
    /// What the apply wrote in its directory and furrow kept. A long list is cut, and ends by saying so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    pub job: JobId,
    pub order: Order,
    /// Each status that the run has had, first to last.
    pub trail: Vec<Step>,
    /// The unique ids of whoever submitted this run, or a run that it repeats.
    #[serde(default)]
    pub submitters: BTreeSet<String>,
    /// No workspace setting may approve this run.
    pub manual: bool,
    /// An approval that came before this run's plan, and holds if its changes are the same: that of a plan which an
    /// instance run made stale, or that of a plan with no changes.
    pub inherited_approval: Option<Approval>,
    /// An engine asked for it with `-auto-approve`, and sends no approval of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unattended: Option<Unattended>,
    pub plan: Option<SavedPlan>,
    /// The version of the state when the run ended.
    pub state_version: Option<u64>,
    /// Where the apply goes.
    pub runner: Runner,
    /// The plan proved too slow for Lambda.
    pub plans_in_codebuild: bool,
    /// How many workers died holding this run before it began to apply.
    pub workers_lost: u32,
    /// How often the platform has refused to start a runner for it.
    #[serde(default)]
    pub refused_starts: u32,
    /// Of the key of the runner that began its apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applier_sha256: Option<String>,
    /// The copy for `publish_state` could not be written.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub left_copy_behind: bool,
    /// The log could not be stored for a while, so it does not show all that the engine began.
    pub journal_is_behind: bool,
    /// Its apply keeps a mark beside the log, and removes it while the log is behind. That works on a full disk too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub marks_its_log: bool,
    /// Its apply writes each change of a provider's ahead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_ahead: bool,
    /// Its worker died while applying, and another is to bring the state up to what was written ahead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_repair: bool,
    pub cancelled_by: Option<Actor>,
    /// It was cancelled twice, so running calls are abandoned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_at_once: bool,
    pub parent: Option<RunId>,
    /// The run that furrow queued by itself to go on from this one.
    pub follow_up: Option<RunId>,
    /// How many automatic runs came before this one.
    pub retries: u32,
    pub not_before: Option<Timestamp>,
    /// Of its workspace.
    #[serde(default)]
    pub life: u64,
    /// Names the stored edit that a run of the mode `state` carries out. In format 1 the job's id did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutId>,
    /// By upstream.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edges: BTreeMap<WorkspaceName, Edge>,
    /// A preview or a drift run has one, unless it lies in the workspace's item, where format 1 put it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speculation: Option<Box<Speculation>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timings: Vec<Timing>,
    /// Absent where no policy set is in force. It is apart from the plan, because that is the runner's word.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Box<Judgement>>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Deploy,
    Destroy,
    /// A plan that can never be applied.
    Preview,
    /// A plan of the base release, which shows what has changed from outside. It is never applied.
    Drift,
    /// Applies the requests for instances that have come since the last such run.
    Instances,
    /// An administrator's edit of the state. It has no plan, and is born approved.
    State,
}

impl Mode {
    /// Whether runs of this mode supersede each other.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Deploy | Self::Destroy)
    }

    /// Whether a run of this mode must leave everything as it is.
    pub fn only_looks(self) -> bool {
        matches!(self, Self::Preview | Self::Drift)
    }
}

/// The two halves of a run, each with a queue and a worker of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Plan,
    Apply,
}

/// A deploy's place in line: when it was uploaded or submitted, never when its event arrived.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Order {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub status: Status,
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The person or rule that caused it.
    pub by: Option<Actor>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub by: Actor,
    pub changes_sha256: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unattended {
    /// Its submitter, if they may approve it. Otherwise that is left to the workspace's settings.
    pub approver: Option<Actor>,
}

/// What a plan is bound to. It is stale once any of it differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SavedPlan {
    /// The fence of the worker that made it, which is part of the key of each of its objects.
    pub fence: u64,
    /// A change of outputs alone counts too.
    pub has_changes: bool,
    /// Of every change with all its values, and keyed. Empty when there is none.
    pub changes_sha256: String,
    /// How many warnings of the engine's are stored with it.
    #[serde(default)]
    pub warnings: usize,
    pub instances: PlannedFleet,
    /// The digest of the list of addresses that are tasks' while this plan is applied.
    #[serde(default)]
    pub tasks: Option<String>,
    /// 0 when there was no state.
    pub state_version: u64,
    pub state_home: StateHome,
    /// The workspace's `role`. Another may be in another account.
    pub role: Option<String>,
    pub engine: EngineIdentity,
    #[serde(default)]
    pub providers: Vec<PinnedProvider>,
    /// Whether the provider proxy stood in for them. The apply does likewise.
    #[serde(default)]
    pub proxy: bool,
    /// Of the directory as the plan left it, which holds the plan file.
    pub snapshot_sha256: Option<String>,
    /// The absolute path where the plan ran.
    pub directory: String,
    /// Why the apply may not fit in Lambda.
    pub slow: Option<String>,
    /// It destroys all of the workspace, or over half of ten objects or more.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wipe: bool,
    /// Its apply makes a sensitive value, such as a password.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub makes_secrets: bool,
    /// Where the source's backend block says that its state is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// The digest of the workspace's `env` settings, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PinnedProvider {
    #[serde(flatten)]
    pub tool: Tool,
    /// As in the tool cache.
    pub digest: String,
}

impl Run {
    pub fn new(id: RunId, job: JobId, mode: Mode, order: Order, first: Step) -> Self {
        Self {
            workspace: id.workspace(),
            id,
            release: None,
            commit: None,
            folder: None,
            options: Options::default(),
            mode,
            status: first.status,
            changes: None,
            error: None,
            warning: None,
            files: Vec::new(),
            job,
            order,
            trail: vec![first],
            submitters: BTreeSet::new(),
            manual: false,
            inherited_approval: None,
            unattended: None,
            plan: None,
            state_version: None,
            runner: Runner::Auto,
            plans_in_codebuild: false,
            workers_lost: 0,
            refused_starts: 0,
            applier_sha256: None,
            left_copy_behind: false,
            journal_is_behind: false,
            marks_its_log: false,
            writes_ahead: false,
            awaits_repair: false,
            cancelled_by: None,
            stops_at_once: false,
            parent: None,
            follow_up: None,
            retries: 0,
            not_before: None,
            life: 0,
            edit: None,
            provenance: None,
            rollout: None,
            edges: BTreeMap::new(),
            speculation: None,
            timings: Vec::new(),
            policy: None,
            unknown: Unknown::new(),
        }
    }

    /// The step at which the run last took `status`.
    pub fn step(&self, status: Status) -> Option<&Step> {
        self.trail.iter().rfind(|step| step.status == status)
    }

    /// Of the state that its plan read. 0 when there was none.
    pub fn planned_version(&self) -> u64 {
        self.plan.as_ref().map_or(0, |plan| plan.state_version)
    }

    /// Whether the workspace is left with no resources once this run succeeds.
    pub fn destroys_all(&self) -> bool {
        self.mode == Mode::Destroy && !self.options.is_partial()
    }

    /// Applying such a plan touches no resource, but brings what the state says of them up to date.
    pub fn has_empty_plan(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| !plan.has_changes)
    }

    /// It found no changes, and nobody has asked for its plan to be applied.
    pub fn is_unsaved(&self) -> bool {
        self.status == Status::NoChanges
            && self.mode.is_ordered()
            && self.has_empty_plan()
            && self.follow_up.is_none()
            && self.step(Status::Approved).is_none()
    }

    pub fn has_retries_left(&self, settings: &Settings) -> bool {
        self.retries < settings.retries
    }

    /// The worker that the run is waiting for.
    pub fn awaited_phase(&self) -> Option<Phase> {
        match self.status {
            Status::Queued => Some(Phase::Plan),
            Status::Approved => Some(Phase::Apply),
            Status::Applying if self.awaits_repair => Some(Phase::Apply),
            _ => None,
        }
    }
}
