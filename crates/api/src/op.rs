//! The table of operations.
//!
//! An entry has its route, the least roles that may call it, whether the dashboard may, its handler, its fields and its
//! answer. Its field `run` or `workspace` names the workspace that it concerns, and `on` a pattern of them.

use std::collections::BTreeMap;

use furrow_shared::Timestamp;
use furrow_shared::engine::tfstate::Tags;
use furrow_shared::model::{
    self, CachedTool, Contents, Edit, Folder, ForgeKind, Hidden, InstanceId, JobId, Material, Mode, Options, Pattern,
    PolicyInput, PolicyName, PolicySet, Provenance, Pruned, ReleaseName, Role, RolloutId, RunId, Secret, SecretKind,
    StepRequest, TokenName, WorkspaceName,
};
use furrow_shared::refusal::{Failure, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::answers::*;
use crate::table::operations;
use crate::views::{JobView, RepositoryView, RolloutView, RunView, TokenView, WorkspaceView};

/// Takes the `next` of the same operation's previous answer.
type After = Option<String>;

operations! {
    /// `GET /v1/<name>?<fields>`, or a direct invocation of `describe`. No answer holds a secret.
    Queries, QUERIES, GET:

    /// Lists the workspaces.
    "workspaces" for Reader in dashboard: workspaces(Workspaces { after: After }) -> WorkspacesAnswer;
    /// A workspace with its settings, lease, hold, drift, state version and open runs.
    "workspace" for Reader in dashboard: workspace(Workspace { workspace: WorkspaceName }) -> WorkspaceView;
    /// Lists runs, newest first, of one workspace or all.
    "runs" for Reader in dashboard: runs(Runs { workspace: Option<WorkspaceName>, after: After }) -> RunsAnswer;
    /// One run.
    "run" for Reader in dashboard: run(Run { run: RunId, workspace: Option<WorkspaceName> }) -> RunView;
    /// The engine's text of a run's plan or, when there is none, what went wrong instead.
    "plan" for Reader in dashboard: plan(Plan(RunPage)) -> PlanAnswer;
    /// The engine's JSON of a run's plan, with sensitive values masked, as pages of one text.
    "plan-json" for Reader: plan_json(PlanJson(RunPage)) -> PlanJsonAnswer;
    /// A plan's changes by address.
    "changes" for Reader in dashboard: changes(Changes(RunPage)) -> ChangesAnswer;
    /// The text of generated configuration, or of `state show`.
    "engine-output" for Reader: engine_output(EngineOutput(RunPage)) -> PlanAnswer;
    /// A run's log.
    "logs" for Reader in dashboard: logs(Logs(RunPage)) -> LogsAnswer;
    /// Lists rollouts, newest first. One is shown only to those who may read all its workspaces.
    "rollouts" for Reader in dashboard: rollouts(Rollouts { after: After }) -> RolloutsAnswer;
    /// One rollout, with how far each of its workspaces is.
    "rollout" for Reader in dashboard: rollout(Rollout { rollout: RolloutId }) -> RolloutView;
    /// Lists a workspace's releases, by name.
    "releases" for Reader: releases(Releases { workspace: WorkspaceName, after: After }) -> ReleasesAnswer;
    /// Lists the runs whose applies were to change an address, or anything in it, newest first.
    "blame" for Reader: blame(Blame { workspace: WorkspaceName, address: String, after: After }) -> BlameAnswer;
    /// Lists the settings that new workspaces start with.
    "defaults" for Reader: defaults(ListDefaults {}) -> DefaultsAnswer;
    /// What became of a job.
    "job" for Reader: job(Job { workspace: WorkspaceName, id: JobId }) -> JobView;
    /// Lists rejected jobs and misnamed uploads, newest first.
    "rejections" for Reader: rejections(Rejections { after: After }) -> RejectionsAnswer;
    /// A workspace's outputs, without sensitive values.
    "outputs" for Reader in dashboard: outputs(Outputs { workspace: WorkspaceName }) -> OutputsAnswer;
    /// Finds resources, in one workspace or all.
    "resources" for Reader in dashboard: resources(Resources {
        workspace: Option<WorkspaceName>,
        r#type: Option<String>,
        /// `KEY=VALUE`, or a bare key.
        tag: Option<String>,
        /// A cloud id or an ARN.
        id: Option<String>,
        /// An address, or its first parts such as `module.vpc`.
        address: Option<String>,
        after: After,
    }) -> ResourcesAnswer;
    /// Lists the versions of a state, newest first. With `deleted`, those of the deleted workspaces of this name.
    "state-versions" for Reader in dashboard:
        state_versions(StateVersions { workspace: WorkspaceName, after: After, deleted: Option<Flag> }) -> StateVersionsAnswer;
    /// Whether a workspace is held, and what is still to be settled.
    "hold" for Reader in dashboard: hold(Hold { workspace: WorkspaceName }) -> HoldAnswer;
    /// Lists a workspace's instances.
    "instances" for Reader: instances(Instances {
        workspace: WorkspaceName, tag: Option<String>, id: Option<InstanceId>, after: After
    }) -> InstancesAnswer;
    /// Lists the shared secrets and those of a workspace, without their values.
    "secrets" for Reader: secrets(Secrets { workspace: Option<WorkspaceName> }) -> SecretsAnswer;
    /// Lists the policy sets, or those that are in force for one workspace.
    "policies" for Reader: policies(Policies { workspace: Option<WorkspaceName> }) -> PoliciesAnswer;
    /// Lists the connected repositories.
    "repositories" for Reader: repositories(Repositories {}) -> RepositoriesAnswer;
    /// Lists the cached engines and providers.
    "tools" for Reader: tools(Tools {}) -> ToolsAnswer;
    /// Who the caller is, and their grants.
    "whoami" for Reader: whoami(Whoami {}) -> WhoamiAnswer;
    /// Lists the grants, or those that reach one workspace.
    "grants" for Reader: grants(Grants { workspace: Option<WorkspaceName> }) -> GrantsAnswer;
    /// Lists the tokens and sessions that the caller may revoke, without their secrets.
    "tokens" for Reader: tokens(Tokens {}) -> TokensAnswer;
    /// Lists who changed settings, secrets and grants, read states and decided on runs, newest first.
    "audit" for Reader: audit(Audit {
        workspace: Option<WorkspaceName>,
        /// A name, a unique id or a role's ARN.
        by: Option<String>,
        #[schemars(with = "Option<String>")]
        since: Option<Timestamp>,
        after: After,
    }) -> AuditAnswer;
}

operations! {
    /// `POST /v1/<name>` with the fields as its body. IAM sees only the path, so each right has its own.
    Commands, COMMANDS, POST:

    /// Claims the name of a release that the caller has rendered, and gives links for its zips.
    "stage-release" for Previewer: stage_release(StageRelease {
        workspace: WorkspaceName,
        contents: Contents,
        /// Of the sealed part, if there is one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sealed_sha256: Option<String>,
    }) -> StagedRelease;
    /// Checks the uploaded zips of a staged release, and makes it usable.
    "publish-release" for Previewer:
        publish_release(PublishRelease { workspace: WorkspaceName, release: ReleaseName }) -> PublishedRelease;
    /// Starts a preview or, with `mode: drift`, a drift run.
    "preview" for Previewer: preview(Preview(Submission)) -> RunView;
    /// Starts a deploy or a destroy.
    "submit" for Deployer: submit(Submit(Submission)) -> RunView;
    /// Approves a waiting plan.
    "approve" for Approver in dashboard: approve(Approve {
        run: RunId,
        /// Nobody has read the plan, so it is refused if a policy asks for a review.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unseen: bool,
        id: Option<JobId>,
    }) -> RunView;
    /// Approves a run's plan if it has no changes, whether or not it is made yet.
    "approve-if-empty" for Approver: approve_if_empty(ApproveIfEmpty { run: RunId, id: Option<JobId> }) -> RunView;
    /// Declines a run that has not begun to apply.
    "abort" for Approver in dashboard: abort(Abort { run: RunId, id: Option<JobId> }) -> RunView;
    /// Stops a run. A second cancel cuts running calls off.
    "cancel" for Deployer | Approver in dashboard: cancel(Cancel { run: RunId, id: Option<JobId> }) -> RunView;
    /// Stops a preview or a drift run that the caller started.
    "cancel-preview" for Previewer: cancel_preview(CancelPreview { run: RunId, id: Option<JobId> }) -> RunView;
    /// Plans an ended run's release again, as a new run.
    "retry" for Deployer in dashboard: retry(Retry { run: RunId, id: Option<JobId> }) -> RunView;
    /// Starts a rollout of previews or, with `mode: drift`, of drift runs.
    "preview-rollout" for Previewer: preview_rollout(PreviewRollout(RolloutRequest)) -> RolloutView;
    /// Starts a rollout of deploys or destroys.
    "start-rollout" for Deployer: start_rollout(StartRollout(RolloutRequest)) -> RolloutView;
    /// Approves the plans and previews of a rollout, in the workspaces where the caller may.
    "approve-rollout" for Approver in dashboard: approve_rollout(ApproveRollout {
        rollout: RolloutId,
        /// The `plans_sha256` of the rollout as it was read. The approval is refused if that has changed.
        seen: Option<String>,
        /// Approves whatever its plans turn out to be.
        #[serde(default)]
        unseen: bool,
        id: Option<JobId>,
    }) -> RolloutView;
    /// Stops a rollout's open runs, and starts no more.
    "cancel-rollout" for Deployer | Approver in dashboard:
        cancel_rollout(CancelRollout { rollout: RolloutId, id: Option<JobId> }) -> RolloutView;
    /// Plans again what has failed or been cancelled in a rollout, and goes on from there.
    "retry-rollout" for Deployer in dashboard:
        retry_rollout(RetryRollout { rollout: RolloutId, id: Option<JobId> }) -> RolloutView;
    /// Makes a release of another workspace's source and this one's own variables. It needs the role on both.
    "promote-release" for Deployer: promote_release(PromoteRelease {
        workspace: WorkspaceName, from: WorkspaceName, release: ReleaseName
    }) -> PromotedRelease;
    /// Asks for one more instance like the spec.
    "provision" for Deployer: provision(Provision { workspace: WorkspaceName, spec: Value, id: Option<JobId> }) -> JobView;
    /// Adds or overwrites an instance's tags.
    "label" for Deployer:
        label(Label { workspace: WorkspaceName, instance: InstanceId, labels: Tags, id: Option<JobId> }) -> JobView;
    /// Asks for an instance to be destroyed.
    "destroy-instance" for Deployer:
        destroy_instance(DestroyInstance { workspace: WorkspaceName, instance: InstanceId, id: Option<JobId> }) -> JobView;
    /// Changes settings, each given as text, and creates the workspace if it is new.
    "set-settings" for Administrator:
        set_settings(SetSettings { workspace: WorkspaceName, settings: BTreeMap<String, String> }) -> WorkspaceView;
    /// Changes the settings that new workspaces of a pattern start with.
    "set-defaults" for Administrator: set_defaults(SetDefaults(model::Defaults)) -> model::Defaults;
    /// Deletes a workspace. With `purge` it erases its states, runs and releases too.
    "delete-workspace" for Administrator:
        delete_workspace(DeleteWorkspace { workspace: WorkspaceName, #[serde(default)] purge: bool }) -> DeletedWorkspace;
    /// Frees some old runs and releases, and says where to go on.
    "prune" for Administrator: prune(Prune {
        workspace: WorkspaceName,
        /// In seconds. The default is the workspace's `retention`, or else 90 days.
        older_than: Option<u64>,
        #[serde(default)]
        dry_run: bool,
        after: After,
    }) -> Pruned;
    /// Stores a secret for one workspace, for those that match `on`, or with neither for all.
    "set-secret" for Administrator: set_secret(SetSecret {
        workspace: Option<WorkspaceName>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        on: Option<Pattern>,
        kind: SecretKind, name: String, value: Hidden,
        /// Keeps it from plans, until it is deleted.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        apply_only: bool,
    }) -> Secret;
    /// Deletes a secret.
    "delete-secret" for Administrator: delete_secret(DeleteSecret {
        workspace: Option<WorkspaceName>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        on: Option<Pattern>,
        kind: Option<SecretKind>, name: String,
    }) -> DeletedSecret;
    /// Checks a set of policies, and puts it in force in place of any of that name.
    "push-policy" for Administrator: push_policy(PushPolicy {
        name: PolicyName,
        #[serde(default)]
        on: Pattern,
        /// All that it finds is a warning.
        #[serde(default)]
        advisory: bool,
        #[serde(default)]
        input: PolicyInput,
        /// The text of each policy, data file and manifest, by its path.
        files: BTreeMap<String, String>,
    }) -> PushedPolicy;
    /// Takes a set of policies out of force. An administrator of only some workspaces gives its pattern as `on`.
    "delete-policy" for Administrator: delete_policy(DeletePolicy { name: PolicyName, on: Option<Pattern> }) -> PolicySet;
    /// Lets a plan that policies deny be approved. The caller must administer all the workspaces of those sets.
    "override-policy" for Administrator in dashboard:
        override_policy(OverridePolicy { run: RunId, reason: String, id: Option<JobId> }) -> RunView;
    /// Previews a repository's pull requests and deploys its default branch from now on, in the workspaces of `on`.
    "connect-repository" for Administrator: connect_repository(ConnectRepository {
        url: String,
        forge: ForgeKind,
        #[serde(default)]
        on: Pattern,
        /// A token or, with `app_id`, that GitHub App's private key.
        credential: Hidden,
        app_id: Option<String>,
        /// Where the forge reaches the gateway. Without it no webhook is registered.
        public_url: Option<String>,
    }) -> RepositoryView;
    /// Removes a repository's webhook and credential. An administrator of only some workspaces gives its pattern as `on`.
    "disconnect-repository" for Administrator:
        disconnect_repository(DisconnectRepository { url: String, on: Option<Pattern> }) -> RepositoryView;
    /// Gives a role on some workspaces.
    "grant" for Administrator: grant(Give(model::Grant)) -> model::Grant;
    /// Takes a grant back.
    "revoke" for Administrator: revoke(Revoke(model::Grant)) -> model::Grant;
    /// Makes a token with the caller's rights, or fewer. Anyone whose rights come from grants may.
    "create-token" for Administrator: create_token(CreateToken {
        name: TokenName,
        /// The most that it may do. With none, all that its maker may.
        #[serde(default)]
        roles: Vec<Role>,
        #[serde(default)]
        on: Pattern,
        /// In seconds. The default is 90 days.
        expires: Option<u64>,
    }) -> CreatedToken;
    /// Ends a token or a session, and all that were made with it. Anyone whose rights come from grants may end their own.
    "revoke-token" for Administrator: revoke_token(RevokeToken {
        /// An id, or the name of one of the caller's own.
        token: String,
    }) -> TokenView;
    /// Takes the lock that an engine holds while it works on the state itself.
    "lock" for Administrator: lock(Lock { workspace: WorkspaceName }) -> WorkspaceView;
    /// Gives the caller's lock back or, with `force`, ends anyone's.
    "unlock" for Administrator: unlock(Unlock { workspace: WorkspaceName, #[serde(default)] force: bool }) -> WorkspaceView;
    /// Gives a link to a state, secrets included. With `deleted`, from the deleted workspaces of this name.
    "read-state" for Administrator:
        read_state(ReadState { workspace: WorkspaceName, version: Option<u64>, #[serde(default)] deleted: bool }) -> Link;
    /// Gives a link to the files that an apply wrote.
    "read-files" for Administrator: read_files(ReadFiles { run: RunId }) -> Link;
    /// Gives links to a run's debug log, one for each worker that has had the run, oldest first.
    "read-debug-log" for Administrator: read_debug_log(ReadDebugLog { run: RunId }) -> LinksAnswer;
    /// Reads what `secret` and `keypair` tasks have made.
    "read-material" for Administrator:
        read_material(ReadMaterial { workspace: WorkspaceName, wanted: Vec<Material> }) -> MaterialAnswer;
    /// Gives a link for uploading a state that `edit-state` is to push.
    "stage-state" for Administrator: stage_state(StageState { workspace: WorkspaceName, sha256: String }) -> Link;
    /// Starts a run that edits the state. `release` stands in for the base release.
    "edit-state" for Administrator: edit_state(EditState {
        workspace: WorkspaceName, edit: Edit, release: Option<ReleaseName>, folder: Option<Folder>, id: Option<JobId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        provenance: Option<Provenance>,
    }) -> RunView;
    /// Gives a link for uploading an engine or a provider.
    "stage-tool" for Administrator: stage_tool(StageTool { digest: String }) -> Link;
    /// Names an uploaded engine or provider in the cache.
    "publish-tool" for Administrator: publish_tool(PublishTool { entry: CachedTool }) -> CachedTool;
}

/// A switch in a query, all of whose fields are text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    True,
    False,
}

/// One page of something of a run's.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunPage {
    pub run: RunId,
    pub workspace: Option<WorkspaceName>,
    pub after: After,
}

impl RunPage {
    pub fn first(run: &RunId) -> Self {
        Self { run: run.clone(), workspace: None, after: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub workspace: WorkspaceName,
    /// Makes the call idempotent.
    pub id: Option<JobId>,
    pub release: Option<ReleaseName>,
    /// Where the release's source lay.
    pub folder: Option<Folder>,
    #[serde(default)]
    pub mode: Mode,
    /// No workspace setting may approve the run.
    #[serde(default)]
    pub manual: bool,
    /// Refuse it if it would supersede a run that someone else submitted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub yields: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
    #[serde(flatten, deserialize_with = "with_path")]
    pub options: Options,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RolloutRequest {
    /// Makes the call idempotent.
    pub id: Option<JobId>,
    #[serde(default)]
    pub mode: Mode,
    /// Each after those that it waits for.
    pub steps: Vec<StepRequest>,
    pub provenance: Option<Provenance>,
    /// No workspace setting may approve its runs.
    #[serde(default)]
    pub manual: bool,
    #[serde(flatten, deserialize_with = "with_path")]
    pub options: Options,
}

/// Flattened fields are read from a buffer, where the request's own reader cannot tell which one is wrong.
fn with_path<'de, D: serde::Deserializer<'de>>(fields: D) -> Result<Options, D::Error> {
    serde_path_to_error::deserialize(fields).map_err(serde::de::Error::custom)
}
