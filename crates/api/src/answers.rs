//! The answers of operations. Where one has a `next`, there is more: pass that as `after`.

use std::collections::BTreeMap;

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{
    Actor, AuditEntry, CachedTool, Defaults, Entry, Grant, Hidden, Material, PolicyResult, PolicySet, ReleaseName,
    RunFacts, RunId, Secret, StateVersion, Unrecorded, WorkspaceName,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::views::{
    BlamedRun, InstanceView, JobView, ReleaseView, RepositoryView, ResourceView, RolloutView, RunView, TokenView,
    WorkspaceView,
};

macro_rules! answers {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Serialize, Deserialize, JsonSchema)]
        pub struct $name {
            $($(#[$note])* pub $field: $type),*
        }
    )*};
}

answers! {
    WorkspacesAnswer { workspaces: Vec<WorkspaceView>, next: Option<String> }
    RunsAnswer { runs: Vec<RunView>, next: Option<String> }
    RolloutsAnswer { rollouts: Vec<RolloutView>, next: Option<String> }
    ReleasesAnswer { releases: Vec<ReleaseView>, next: Option<String> }
    BlameAnswer { runs: Vec<BlamedRun>, next: Option<String> }
    DefaultsAnswer { defaults: Vec<Defaults> }
    PromotedRelease {
        release: ReleaseName,
        /// The files that the other workspace had sealed, and that have stayed behind.
        left_out: Vec<String>,
    }
    PlanAnswer { text: String, next: Option<String> }
    PlanJsonAnswer {
        text: String,
        /// What a policy finds under `data.furrow`.
        facts: RunFacts,
        next: Option<String>,
    }
    #[derive(Default)]
    ChangesAnswer {
        changes: Vec<PlannedChange>,
        /// All else that the plan's text names: outputs, actions, reads, and what has changed from outside.
        others: Vec<PlannedChange>,
        /// On the first page only, failed checks first.
        warnings: Vec<String>,
        /// On the first page only: the gravest thousand results of its policies.
        #[serde(default)]
        policy_results: Vec<PolicyResult>,
        next: Option<String>,
    }
    LogsAnswer {
        logs: Vec<Entry>,
        /// Where to go on from, now if `more` is set and otherwise once the run has said more.
        next: Option<String>,
        more: bool,
    }
    RejectionsAnswer { rejections: Vec<JobView>, next: Option<String> }
    /// `download` has the outputs when they are too large for an answer.
    OutputsAnswer { outputs: Option<Outputs>, download: Option<Link> }
    ResourcesAnswer { resources: Vec<ResourceView>, next: Option<String> }
    StateVersionsAnswer { versions: Vec<StateVersion>, next: Option<String> }
    #[derive(Default)]
    HoldAnswer {
        held: bool,
        run: Option<RunId>,
        reason: Option<String>,
        /// What is still to be imported or dismissed.
        unrecorded: Vec<Unrecorded>,
        /// The backend refused a state, and `recover --accept-state` can publish it.
        errored_state: bool,
    }
    InstancesAnswer { instances: Vec<InstanceView>, next: Option<String> }
    SecretsAnswer { secrets: Vec<Secret>, next: Option<String> }
    PoliciesAnswer { policies: Vec<PolicySet> }
    PushedPolicy {
        #[serde(flatten)]
        set: PolicySet,
        /// False if the very same was in force already.
        is_new: bool,
        warnings: Vec<String>,
    }
    RepositoriesAnswer { repositories: Vec<RepositoryView> }
    ToolsAnswer { tools: Vec<CachedTool> }
    WhoamiAnswer {
        name: Actor,
        /// The unique id of the user or role.
        id: String,
        /// What to name in a grant.
        principal: String,
        /// Of someone who has signed in.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        groups: Vec<String>,
        /// Of a token, what its limits leave of its maker's.
        grants: Vec<Grant>,
    }
    TokensAnswer { tokens: Vec<TokenView> }
    CreatedToken {
        /// The secret. It cannot be read again.
        token: Hidden,
        #[serde(flatten)]
        about: TokenView,
    }
    GrantsAnswer { grants: Vec<Grant> }
    AuditAnswer { entries: Vec<AuditEntry>, next: Option<String> }
    /// Where to send or fetch a body that is too large for the API.
    Link { url: String }
    LinksAnswer { links: Vec<Link> }
    /// There are no links when the release is published already.
    StagedRelease { release: ReleaseName, upload: Option<Link>, upload_sealed: Option<Link> }
    PublishedRelease { release: ReleaseName }
    DeletedWorkspace {
        deleted: WorkspaceName,
        /// Of a purge: send it again while this is true.
        #[serde(skip_serializing_if = "Option::is_none")]
        more: Option<bool>,
    }
    DeletedSecret { deleted: Secret }
    MaterialAnswer { material: BTreeMap<Material, String> }
}
