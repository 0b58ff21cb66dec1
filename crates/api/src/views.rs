//! What callers see of the stored records. A record can gain or change a field without changing any answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;

use furrow_shared::Timestamp;
use furrow_shared::engine::EngineIdentity;
use furrow_shared::engine::plan::{Changes, PlannedChange};
use furrow_shared::engine::tfstate::{Resource, Tags};
use furrow_shared::model::{
    Actor, Approval, Commit, Connection, Drift, Fleet, ForgeKind, Handover, Hold, InstanceId, InstanceProgress, JobId,
    JobRecord, JobStatus, Judgement, LastFailure, Lease, Mode, Options, Order, Pattern, Pause, PolicyStatus,
    Provenance, ReleaseName, Reservation, Role, Rollout, RolloutId, RolloutStep, Run, RunId, Runner, SavedPlan,
    Settings, StateVersion, Status, Step, StepStatus, Timing, Token, TokenId, TokenKind, TokenName, Tracking,
    Unrecorded, Wait, Workspace, WorkspaceName,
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        provenance: Option<Provenance>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        rollout: Option<RolloutId>,
        /// Where the time of its plan and of its apply went.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        timings: Vec<Timing>,
        /// What the policy sets in force have made of its plan. Absent where there is none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        policy: Option<Box<Judgement>>,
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
        /// What a preview could not know of its upstreams' planned outputs.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        assumptions: Vec<String>,
    }
}

impl RunView {
    pub fn new(run: Run, workspace: &Workspace, now: Timestamp, unrecorded: Vec<Unrecorded>) -> Self {
        let run = as_of(run, workspace, now);
        let (actions, wait, is_unsaved) =
            (allowed_actions(&run, workspace, now), workspace.wait(&run), run.is_unsaved());
        let assumptions = run.assumptions();
        Self::copy(run, actions, wait, is_unsaved, unrecorded, assumptions)
    }

    pub fn approval(&self) -> Option<&Step> {
        self.trail.iter().rfind(|step| step.status == Status::Approved)
    }

    /// Its commit, subject, branch and directory, by those names.
    pub fn source_facts(&self) -> Vec<(&'static str, String)> {
        let provenance = self.provenance.clone().unwrap_or_default();
        Provenance { commit: self.commit.clone().or(provenance.commit), ..provenance }.shown()
    }

    pub fn has_changes(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.has_changes)
    }

    pub fn is_denied(&self) -> bool {
        self.policy.as_ref().is_some_and(|judgement| judgement.is_denied())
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
        /// Of a deploy or a destroy, unless a later one has succeeded.
        last_failure: Option<LastFailure>,
        pause: Option<Pause>,
        reservation: Option<Reservation>,
    }
    with {
        /// The runs that have not ended, oldest first.
        open_runs: Vec<RunView>,
        /// The workspaces that its base release depends on.
        #[serde(default)]
        upstreams: Vec<WorkspaceName>,
    }
}

impl WorkspaceView {
    /// A hand-over is shown only while a build is awaited. One to Lambda lasts a moment.
    pub fn new(mut workspace: Workspace, now: Timestamp) -> Self {
        workspace.handover.take_if(|handover| handover.slot.is_some());
        workspace.lease.iter_mut().for_each(|lease| lease.terms = None);
        let runs =
            workspace.open_runs.iter().map(|run| RunView::new(run.clone(), &workspace, now, Vec::new())).collect();
        let upstreams = workspace.upstreams.keys().cloned().collect();
        Self::copy(workspace, runs, upstreams)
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

/// Runs of several workspaces, in the order of their dependencies.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RolloutView {
    pub id: RolloutId,
    pub mode: Mode,
    /// `planned` means that nothing more happens until someone approves.
    pub status: Status,
    pub by: Actor,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub provenance: Option<Provenance>,
    pub approvers: Vec<Actor>,
    /// Each after those that it waits for.
    pub steps: Vec<StepView>,
    /// What its state allows now. The caller may still lack the right.
    pub actions: Vec<RunAction>,
    /// What to give as `seen` in an approval.
    pub plans_sha256: String,
}

/// One workspace of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepView {
    pub workspace: WorkspaceName,
    pub directory: Option<String>,
    pub after: Vec<WorkspaceName>,
    pub progress: StepStatus,
    /// Its real run, or until it has one its preview.
    pub run: Option<RunId>,
    /// The run that was planned against its upstreams' planned outputs.
    pub preview: Option<RunId>,
    pub changes: Option<Changes>,
    /// A change of outputs alone counts too.
    pub has_changes: bool,
    /// What went wrong, or what its preview had to assume.
    pub remark: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyStatus>,
}

impl From<Rollout> for RolloutView {
    fn from(rollout: Rollout) -> Self {
        let step = |(step, progress): (&RolloutStep, StepStatus)| StepView {
            workspace: step.workspace.clone(),
            directory: step.directory.clone(),
            after: step.after.iter().map(|position| rollout.steps[*position].workspace.clone()).collect(),
            progress,
            run: step.shown().map(|run| run.id.clone()),
            preview: step.preview.as_ref().map(|run| run.id.clone()),
            changes: step.shown().and_then(|run| run.changes),
            has_changes: step.shown().and_then(|run| run.changes_sha256.as_ref()).is_some_and(|it| !it.is_empty()),
            remark: step.refusal.clone().or(step.left_out.clone()).or_else(|| step.shown()?.remark.clone()),
            policy: step.shown().and_then(|run| run.policy),
        };
        Self {
            steps: rollout.steps.iter().zip(rollout.progress()).map(step).collect(),
            status: rollout.status(),
            actions: rollout.actions(),
            plans_sha256: rollout.plans_sha256(),
            approvers: rollout.approvers.into_iter().map(|approver| approver.name).collect(),
            id: rollout.id,
            mode: rollout.mode,
            by: rollout.submitter.name,
            at: rollout.at,
            provenance: rollout.provenance,
        }
    }
}

impl StepView {
    /// Whether it has anything to show besides its status.
    pub fn has_report(&self) -> bool {
        self.has_changes || self.policy.is_some_and(|status| status != PolicyStatus::Passed)
    }

    /// What its policies hold against it, if anything.
    pub fn objection(&self) -> Option<&'static str> {
        match self.policy? {
            PolicyStatus::Passed => None,
            PolicyStatus::Review => Some("a policy asks for a review"),
            PolicyStatus::Denied => Some("a policy denies it"),
            PolicyStatus::Overridden => Some("a policy's denial is overridden"),
        }
    }

    /// Such as `1 to add, 0 to change, 0 to destroy`. Empty until it has a plan.
    pub fn changes_in_words(&self) -> String {
        match self.changes {
            Some(changes) if changes != Changes::default() => changes.to_string(),
            Some(_) if self.has_changes => "only outputs change".to_owned(),
            Some(_) if self.progress != StepStatus::NoChanges => "no changes".to_owned(),
            _ => String::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReleaseView {
    pub name: ReleaseName,
    /// The git commit that it was rendered from, if furrow fetched that.
    pub commit: Option<String>,
    #[schemars(with = "Option<String>")]
    pub created_at: Option<Timestamp>,
    /// The resources came from it.
    pub is_base: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TokenView {
    pub id: TokenId,
    pub kind: TokenKind,
    /// A session has none.
    pub name: Option<TokenName>,
    pub maker: String,
    /// With none it has its maker's.
    pub roles: Vec<Role>,
    pub on: Pattern,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

impl From<Token> for TokenView {
    fn from(Token { kind, own, maker, created_at, .. }: Token) -> Self {
        let (roles, on) = (own.limit.roles, own.limit.on);
        Self { id: own.id, kind, name: own.name, maker: maker.name, roles, on, created_at, expires_at: own.expires_at }
    }
}

/// A connected repository.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RepositoryView {
    /// As a workspace's `repository` has it.
    pub name: String,
    pub url: String,
    pub forge: ForgeKind,
    pub on: Pattern,
    pub webhook: Option<String>,
    pub connected_by: Actor,
    /// When furrow last asked the forge. Absent until it has done so with the present credential.
    #[schemars(with = "Option<String>")]
    pub looked_at: Option<Timestamp>,
    /// Why that failed.
    pub problem: Option<String>,
    /// The default branch's latest commit since it was connected.
    pub commit: Option<Commit>,
    pub rollout: Option<RolloutId>,
    /// Why all or some of that commit was not planned.
    pub commit_problem: Option<String>,
    pub commit_notes: Vec<String>,
    /// It has been disconnected, and is about to go.
    pub is_leaving: bool,
}

impl RepositoryView {
    pub fn new(connection: Connection, tracking: Tracking) -> Self {
        let Connection { address, forge, on, webhook, connected_by, changed_at, is_leaving, .. } = connection;
        let (is_current, latest) = (tracking.version == Some(changed_at), tracking.latest.as_ref());
        Self {
            name: address.repository(),
            url: address.url(),
            forge,
            on,
            webhook,
            connected_by,
            looked_at: tracking.looked_at.filter(|_| is_current),
            problem: tracking.problem.filter(|_| is_current),
            commit: latest.map(|it| it.commit.clone()),
            rollout: latest.and_then(|it| it.rollout.clone()),
            commit_problem: latest.and_then(|it| it.problem.clone()),
            commit_notes: latest.map(|it| it.notes.clone()).unwrap_or_default(),
            is_leaving,
        }
    }
}

/// A run that began to apply, and its plan's changes of the address that was asked for.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BlamedRun {
    #[serde(flatten)]
    pub run: RunView,
    pub touched: Vec<PlannedChange>,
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
