//! A rollout: runs of several workspaces, in the order of their dependencies.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::plan::Changes;
use crate::model::{
    Actor, Folder, JobId, Mode, Options, Pattern, PolicyStatus, Principal, Provenance, ReleaseName, RolloutId, Run,
    RunId, Status, Trigger, WorkspaceName,
};
use crate::text::shorten;
use crate::{Timestamp, Unknown};

/// A rollout is one item of the table.
pub const MOST_STEPS: usize = 250;
const REMARK_BYTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub id: RolloutId,
    pub mode: Mode,
    pub options: Options,
    pub provenance: Option<Provenance>,
    pub submitter: Signer,
    /// The workspaces that its submitter may preview.
    pub reach: Vec<Pattern>,
    /// Its deploys keep this place in their workspaces' lines, so that they never undo a later one.
    pub at: Timestamp,
    pub manual: bool,
    /// Each comes after those that it waits for.
    pub steps: Vec<RolloutStep>,
    pub approvers: Vec<Signer>,
    pub cancelled_by: Option<Signer>,
    /// The latest decisions, by which a repeat is known, and last of all the job that started it.
    pub jobs: Vec<JobId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A caller in whose name a rollout acts later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signer {
    pub name: Actor,
    pub id: String,
    /// Their rights come from grants, which may have been revoked by then.
    pub by_grants: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forge_user: bool,
    /// Whoever came by the front door, with their groups and their token's limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bearer: Option<Box<crate::model::Bearer>>,
}

/// One workspace of a rollout, as its submitter names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepRequest {
    pub workspace: WorkspaceName,
    /// A destroy, a refresh or a drift run takes the base release.
    pub release: Option<ReleaseName>,
    /// Where that release's source lay.
    pub folder: Option<Folder>,
    /// The configuration directory, from the project's root.
    pub directory: Option<String>,
    /// The earlier steps that it waits for.
    #[serde(default)]
    pub after: Vec<WorkspaceName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutStep {
    pub workspace: WorkspaceName,
    pub release: Option<ReleaseName>,
    pub folder: Option<Folder>,
    pub directory: Option<String>,
    /// Positions of earlier steps.
    pub after: Vec<usize>,
    /// Made against the planned outputs of those, and never applied.
    pub preview: Option<Sighting>,
    pub run: Option<Sighting>,
    /// Stored before the run is submitted, so that no crash leaves a run that the rollout does not know.
    pub starting: Option<Start>,
    /// How many runs it has started.
    pub starts: u32,
    /// How often a stale plan has been made again.
    pub replans: u32,
    pub approval: Option<StepApproval>,
    /// A plan with no changes is still to be applied, to record its release as deployed.
    pub needs_saving: bool,
    /// Why its run was not started, or not approved.
    pub refusal: Option<String>,
    /// Why the latest approval has left it out.
    pub left_out: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    Preview,
    Run,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepApproval {
    /// A position among the rollout's approvers.
    pub by: usize,
    /// Of the changes that they saw. Without it they have approved whatever the plan is.
    pub changes_sha256: Option<String>,
    /// What they saw had a policy's request for a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reviewed: bool,
}

/// A plan that someone has read and agreed to. It covers any later plan of the same changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Consent {
    pub changes_sha256: String,
    /// It had a policy's request for a person.
    pub is_reviewed: bool,
}

/// What a rollout last saw of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub id: RunId,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unsaved: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_deferred: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyStatus>,
}

/// How far one workspace of a rollout is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// For the plans of its upstreams.
    Waiting,
    Planning,
    /// Its real plan waits for approval.
    Planned,
    Previewed,
    /// It cannot be planned until an upstream has been applied.
    Deferred,
    /// It goes on in its turn.
    Approved,
    /// Its real plan is not one that has been approved, so it waits.
    Differs,
    Applying,
    Applied,
    NoChanges,
    Failed,
    /// By the failure of an upstream.
    Blocked,
    Cancelled,
}

impl StepStatus {
    pub fn is_working(self) -> bool {
        matches!(self, Self::Planning | Self::Applying)
    }

    pub fn awaits_approval(self) -> bool {
        matches!(self, Self::Planned | Self::Differs)
    }

    pub fn is_done(self) -> bool {
        matches!(self, Self::Applied | Self::NoChanges)
    }

    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Failed | Self::Blocked | Self::Cancelled)
    }
}

impl Signer {
    pub fn new(who: &Principal, by_grants: bool) -> Self {
        Self {
            name: who.actor(),
            id: who.id().to_owned(),
            by_grants,
            is_forge_user: matches!(who, Principal::Forge { .. }),
            bearer: if let Principal::Bearer(bearer) = who { Some(bearer.clone()) } else { None },
        }
    }

    pub fn principal(&self) -> Principal {
        let (name, id) = (self.name.to_string(), self.id.clone());
        match &self.bearer {
            Some(bearer) => Principal::Bearer(bearer.clone()),
            None if self.is_forge_user => Principal::Forge { name, id },
            None => Principal::Aws { name, id },
        }
    }
}

impl From<&Run> for Sighting {
    fn from(run: &Run) -> Self {
        let assumptions = Some(run.assumptions().join("; ")).filter(|text| !text.is_empty());
        let remark = if run.is_deferred() { assumptions } else { run.error.clone().or(assumptions) };
        let remark = remark.or_else(|| run.warning.clone().filter(|_| run.mode == Mode::Preview));
        Self {
            id: run.id.clone(),
            status: run.status,
            changes: run.changes,
            changes_sha256: run.plan.as_ref().map(|plan| plan.changes_sha256.clone()),
            is_unsaved: run.is_unsaved(),
            is_deferred: run.is_deferred(),
            remark: remark.map(|text| brief(&text)),
            policy: run.policy.as_ref().map(|judgement| judgement.status),
        }
    }
}

pub(crate) fn brief(text: &str) -> String {
    shorten(&Vec::from_iter(text.split_whitespace()).join(" "), REMARK_BYTES)
}

impl RolloutStep {
    /// The run whose plan stands for this step.
    pub fn shown(&self) -> Option<&Sighting> {
        self.run.as_ref().or(self.preview.as_ref())
    }

    /// To what it shows now.
    pub fn consent(&self) -> Consent {
        Consent {
            changes_sha256: self.shown().and_then(|shown| shown.changes_sha256.clone()).unwrap_or_default(),
            is_reviewed: self.shown().and_then(|shown| shown.policy).is_some_and(|it| it != PolicyStatus::Passed),
        }
    }
}
