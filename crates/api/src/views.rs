//! What callers see of the stored records. A record can gain or change a field without changing any answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use furrow_shared::Timestamp;
use furrow_shared::engine::EngineIdentity;
use furrow_shared::engine::plan::Changes;
use furrow_shared::engine::tfstate::{Resource, Tags};
use furrow_shared::model::{
    Actor, Approval, Drift, Fleet, Handover, Hold, InstanceId, InstanceProgress, JobId, JobRecord, JobStatus, Lease,
    Mode, Options, Order, ReleaseName, Run, RunId, Runner, SavedPlan, Settings, StateVersion, Status, Step, Unrecorded,
    Wait, Workspace, WorkspaceName,
};
use furrow_shared::rules::{RunAction, allowed_actions, as_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Makes a view, and `copy`, which takes the first group of fields from the record and the second as arguments.
macro_rules! view {
    (
        $(#[$doc:meta])* $name:ident of $record:ty { $($(#[$note:meta])* $field:ident: $type:ty,)* }
        with { $($(#[$own_note:meta])* $own:ident: $own_type:ty,)* }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $($(#[$note])* pub $field: $type,)*
            $($(#[$own_note])* pub $own: $own_type,)*
        }

        impl $name {
            fn copy(record: $record, $($own: $own_type),*) -> Self {
                Self { $($field: record.$field,)* $($own,)* }
            }
        }
    };
}

view! {
    /// One plan of one release, and at most one apply of that plan.
    RunView of Run {
        id: RunId, workspace: WorkspaceName, release: Option<ReleaseName>,
        /// The git commit that the release was rendered from.
        commit: Option<String>,
        mode: Mode,
        #[serde(flatten)]
        options: Options,
        status: Status, changes: Option<Changes>,
        /// Why the run ended without success.
        error: Option<String>,
        /// Something that went wrong without changing the result.
        warning: Option<String>,
        /// What the apply wrote in its directory.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<String>,
        job: JobId, order: Order, trail: Vec<Step>,
        /// The unique ids of those who asked for it.
        submitters: BTreeSet<String>,
        manual: bool, inherited_approval: Option<Approval>, plan: Option<SavedPlan>, state_version: Option<u64>,
        runner: Runner, plans_in_codebuild: bool, workers_lost: u32, journal_is_behind: bool,
        cancelled_by: Option<Actor>,
        /// It was cancelled twice.
        #[serde(default, skip_serializing_if = "Not::not")]
        stops_at_once: bool,
        /// The run that this one retries.
        parent: Option<RunId>,
        /// The run that furrow queued to go on from this one.
        follow_up: Option<RunId>,
        retries: u32,
        #[schemars(with = "Option<String>")]
        not_before: Option<Timestamp>,
    }
    with {
        /// What its state allows now. The caller may still lack the right.
        actions: Vec<RunAction>,
        /// Why it is not being worked on, unless it has ended or waits for approval.
        waiting_for: Option<Wait>,
        /// It found no changes, and nobody has approved recording its source as deployed.
        #[serde(default, skip_serializing_if = "Not::not")]
        is_unsaved: bool,
        /// What a lost apply may have created without the state knowing.
        unrecorded: Vec<Unrecorded>,
    }
}

impl RunView {
    pub fn new(run: Run, workspace: &Workspace, now: Timestamp, unrecorded: Vec<Unrecorded>) -> Self {
        let run = as_of(run, workspace, now);
        let (actions, wait, is_unsaved) =
            (allowed_actions(&run, workspace, now), workspace.wait(&run), run.is_unsaved());
        Self::copy(run, actions, wait, is_unsaved, unrecorded)
    }

    pub fn approval(&self) -> Option<&Step> {
        self.trail.iter().rfind(|step| step.status == Status::Approved)
    }

    pub fn has_changes(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.has_changes)
    }

    pub fn changes_only_outputs(&self) -> bool {
        self.changes == Some(Changes::default()) && self.has_changes()
    }
}

view! {
    /// One state, its settings and its open runs.
    WorkspaceView of Workspace {
        name: WorkspaceName, settings: Settings, lease: Option<Lease>, handover: Option<Handover>, hold: Option<Hold>,
        state: Option<StateVersion>,
        /// The release that the resources came from.
        base_release: Option<ReleaseName>,
        /// The base release began to apply and did not finish.
        has_unfinished_deploy: bool,
        drift: Option<Drift>, last_engine: Option<EngineIdentity>, fence: u64, last_state_version: u64,
        destroyed_version: Option<u64>, instances: Fleet, instance_requesters: BTreeSet<String>,
        #[schemars(with = "Option<String>")]
        drift_queued_at: Option<Timestamp>, tasks: Option<String>, indexed_states: Vec<Option<String>>,
        newest_deploy: Option<Order>, slow_types: BTreeMap<String, u64>, deleted: bool,
    }
    with {
        /// The runs that have not ended, oldest first.
        open_runs: Vec<RunView>,
    }
}

impl WorkspaceView {
    /// A hand-over is shown only while a build is awaited. One to Lambda lasts a moment.
    pub fn new(mut workspace: Workspace, now: Timestamp) -> Self {
        workspace.handover.take_if(|handover| handover.slot.is_some());
        workspace.lease.iter_mut().for_each(|lease| lease.terms = None);
        let runs =
            workspace.open_runs.iter().map(|run| RunView::new(run.clone(), &workspace, now, Vec::new())).collect();
        Self::copy(workspace, runs)
    }
}

view! {
    /// What became of a job, or of an upload that was rejected.
    JobView of JobRecord {
        id: Option<JobId>, workspace: Option<WorkspaceName>, status: JobStatus, reason: Option<String>,
        run: Option<RunId>, instance: Option<InstanceId>, sender: String,
        #[schemars(with = "String")]
        sent_at: Timestamp,
        body_sha256: String,
    }
    with {}
}

impl From<JobRecord> for JobView {
    fn from(record: JobRecord) -> Self {
        Self::copy(record)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResourceView {
    pub workspace: WorkspaceName,
    #[serde(flatten)]
    pub resource: Resource,
}

/// InfraKit's description, and what furrow knows besides.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase")]
pub struct InstanceView {
    #[serde(rename = "ID")]
    pub id: InstanceId,
    #[serde(rename = "LogicalID")]
    pub logical_id: Option<String>,
    pub tags: Tags,
    pub r#type: String,
    pub progress: InstanceProgress,
    #[serde(rename = "CloudID")]
    pub cloud_id: Option<String>,
    pub error: Option<String>,
}
