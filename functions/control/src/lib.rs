//! Carries out actions: every write that does not come through a queue, and every read of something sensitive.

mod policies;
mod promotion;
mod releases;
mod repositories;

use std::time::Duration;

use furrow_api::op::RolloutRequest;
use furrow_api::{
    Call, Commands, CreatedToken, DeletedSecret, DeletedWorkspace, JobView, Link, LinksAnswer, MaterialAnswer,
    Operation, PromotedRelease, PublishedRelease, PushedPolicy, RepositoryView, RolloutView, RunView, Service,
    StagedRelease, Submission, TokenView, WorkspaceView, op,
};
use furrow_ledger::{Decision, Error, Ledger, Result, direct_caller, layout};
use furrow_shared::digest::is_sha256;
use furrow_shared::model::{
    CachedTool, Defaults, Edit, Grant, InstanceRequest, JobId, Limit, Material, Mode, Origin, Pattern, PolicySet,
    Principal, Provenance, Pruned, Rights, Role, Rollout, RolloutId, RunId, Secret, SecretKind, Signer, Site,
    USUAL_TOKEN_LIFE, WorkspaceName,
};
use furrow_shared::refusal::{Failure, Refusal};
use furrow_shared::rules::{Caller, Intent, Verdict};
use furrow_source::git::Credential;
use furrow_store::{Bucket, Transfer};
use furrow_tools::{Catalog, ToolError};
use serde_json::Value;

pub struct Controller {
    pub ledger: Ledger,
    pub site: Site,
}

impl Service for Controller {
    async fn call(&self, who: &Principal, call: Call) -> std::result::Result<Value, Failure> {
        let rights = &self.ledger.access().rights(who, call.by_grants).await?;
        call.authorize(rights)?;
        Handlers { ledger: &self.ledger, site: &self.site, who, rights }.dispatch(&call).await
    }
}

struct Handlers<'a> {
    ledger: &'a Ledger,
    site: &'a Site,
    who: &'a Principal,
    rights: &'a Rights,
}

impl Handlers<'_> {
    fn caller<O: Operation>(&self, id: &Option<JobId>, request: &O) -> Result<Caller> {
        let mut fields = Call::of(request).fields;
        fields["action"] = O::ROUTE.name.into();
        direct_caller(self.who, id.clone(), &fields)
    }

    /// A secret is shown only once this has been stored.
    async fn note<O: Operation>(&self, on: impl Into<Pattern>, subject: impl ToString) -> Result<()> {
        self.ledger.audit().note(self.who, O::ROUTE.name, on.into(), &subject.to_string()).await
    }

    async fn view(&self, id: RunId) -> Result<RunView> {
        let (run, workspace) =
            (self.ledger.runs().get(&id).await?, self.ledger.workspaces().any(&id.workspace()).await?);
        Ok(RunView::new(run, &workspace, self.ledger.now(), Vec::new()))
    }

    async fn start(&self, caller: Caller, submission: Submission) -> Result<RunView> {
        let Submission { workspace, mode, release, folder, options, manual, yields, provenance, .. } = submission;
        let reach = self.rights.reach();
        let intent = Intent { mode, release, folder, options, manual, yields, provenance, reach, ..Intent::default() };
        self.view(self.ledger.runs().submit(&workspace, &intent, &caller).await?).await
    }

    async fn decide(&self, run: &RunId, verdict: Verdict, caller: Caller) -> Result<RunView> {
        self.view(self.ledger.runs().decide(run, verdict, &caller).await?).await
    }

    async fn roll_out(&self, caller: Caller, request: RolloutRequest) -> Result<RolloutView> {
        let RolloutRequest { mode, steps, provenance, manual, options, .. } = request;
        let (at, rollouts) = (self.ledger.now(), self.ledger.rollouts());
        // Ids are the caller's own choice, and here no workspace keeps two callers' apart.
        let job = JobId::internal("start", &format!("{} {} {}", self.who.id(), caller.job, caller.digest));
        let submitter = (Signer::new(self.who, !self.rights.is_unlimited()), self.rights.reach());
        let rollout = Rollout::new((RolloutId::new(at, job.as_str()), at), (mode, options), submitter, steps)?;
        let rollout = Rollout { provenance: provenance.map(Provenance::bounded), manual, ..rollout };
        rollouts.get(&rollouts.start(rollout, &job).await?, self.rights).await.map(RolloutView::from)
    }

    async fn decide_rollout(&self, id: &RolloutId, decision: Decision, caller: Caller) -> Result<RolloutView> {
        self.ledger.rollouts().decide(id, &decision, self.rights, &caller.job).await.map(RolloutView::from)
    }

    async fn ask(&self, caller: Caller, workspace: &WorkspaceName, request: InstanceRequest) -> Result<JobView> {
        self.ledger.instances().request(workspace, &request, &caller).await.map(JobView::from)
    }
}

impl Commands for Handlers<'_> {
    type Error = Error;

    async fn stage_release(&self, request: op::StageRelease) -> Result<StagedRelease> {
        releases::stage(self.ledger, &request.workspace, &request.contents, request.sealed_sha256.as_deref()).await
    }

    async fn publish_release(&self, request: op::PublishRelease) -> Result<PublishedRelease> {
        releases::publish(self.ledger, self.site, &request.workspace, &request.release).await?;
        Ok(PublishedRelease { release: request.release })
    }

    async fn preview(&self, request: op::Preview) -> Result<RunView> {
        let mode = looking(request.0.mode)?;
        self.start(self.caller(&request.0.id, &request)?, Submission { mode, ..request.0 }).await
    }

    async fn submit(&self, request: op::Submit) -> Result<RunView> {
        require_plan(request.0.mode)?;
        self.start(self.caller(&request.0.id, &request)?, request.0).await
    }

    async fn approve(&self, request: op::Approve) -> Result<RunView> {
        let verdict = if request.unseen { Verdict::ApproveUnseen } else { Verdict::Approve };
        self.decide(&request.run, verdict, self.caller(&request.id, &request)?).await
    }

    async fn approve_if_empty(&self, request: op::ApproveIfEmpty) -> Result<RunView> {
        self.decide(&request.run, Verdict::ApproveIfEmpty, self.caller(&request.id, &request)?).await
    }

    async fn abort(&self, request: op::Abort) -> Result<RunView> {
        self.decide(&request.run, Verdict::Abort, self.caller(&request.id, &request)?).await
    }

    async fn cancel(&self, request: op::Cancel) -> Result<RunView> {
        self.decide(&request.run, Verdict::Cancel, self.caller(&request.id, &request)?).await
    }

    async fn cancel_preview(&self, request: op::CancelPreview) -> Result<RunView> {
        let run = self.ledger.runs().get(&request.run).await?;
        if !run.mode.only_looks() || !run.submitters.contains(self.who.id()) {
            let why = format!(
                "run {} is no preview or drift run of {}'s; ask a deployer to cancel it",
                run.id,
                self.who.actor()
            );
            return Err(Refusal::forbidden(why).into());
        }
        self.decide(&request.run, Verdict::Cancel, self.caller(&request.id, &request)?).await
    }

    async fn retry(&self, request: op::Retry) -> Result<RunView> {
        let caller = self.caller(&request.id, &request)?;
        self.view(self.ledger.runs().retry(&request.run, &caller, self.rights.reach()).await?).await
    }

    async fn preview_rollout(&self, request: op::PreviewRollout) -> Result<RolloutView> {
        let mode = looking(request.0.mode)?;
        self.roll_out(self.caller(&request.0.id, &request)?, RolloutRequest { mode, ..request.0 }).await
    }

    async fn start_rollout(&self, request: op::StartRollout) -> Result<RolloutView> {
        require_plan(request.0.mode)?;
        self.roll_out(self.caller(&request.0.id, &request)?, request.0).await
    }

    async fn approve_rollout(&self, request: op::ApproveRollout) -> Result<RolloutView> {
        let decision = Decision::Approve { seen: request.seen.clone(), unseen: request.unseen };
        self.decide_rollout(&request.rollout, decision, self.caller(&request.id, &request)?).await
    }

    async fn cancel_rollout(&self, request: op::CancelRollout) -> Result<RolloutView> {
        self.decide_rollout(&request.rollout, Decision::Cancel, self.caller(&request.id, &request)?).await
    }

    async fn retry_rollout(&self, request: op::RetryRollout) -> Result<RolloutView> {
        self.decide_rollout(&request.rollout, Decision::Retry, self.caller(&request.id, &request)?).await
    }

    async fn promote_release(&self, request: op::PromoteRelease) -> Result<PromotedRelease> {
        promotion::promote(self.ledger, self.site, request).await
    }

    async fn set_defaults(&self, op::SetDefaults(defaults): op::SetDefaults) -> Result<Defaults> {
        self.ledger.workspaces().set_defaults(defaults, self.rights).await
    }

    async fn provision(&self, request: op::Provision) -> Result<JobView> {
        let caller = self.caller(&request.id, &request)?;
        self.ask(caller, &request.workspace, InstanceRequest::Provision { spec: request.spec }).await
    }

    async fn label(&self, request: op::Label) -> Result<JobView> {
        let (caller, op::Label { workspace, instance, labels, .. }) = (self.caller(&request.id, &request)?, request);
        self.ask(caller, &workspace, InstanceRequest::Label { instance, labels }).await
    }

    async fn destroy_instance(&self, request: op::DestroyInstance) -> Result<JobView> {
        let caller = self.caller(&request.id, &request)?;
        self.ask(caller, &request.workspace, InstanceRequest::DestroyInstance { instance: request.instance }).await
    }

    async fn set_settings(&self, request: op::SetSettings) -> Result<WorkspaceView> {
        let workspace = self.ledger.workspaces().configure(&request.workspace, &request.settings, self.rights).await?;
        Ok(WorkspaceView::new(workspace, self.ledger.now()))
    }

    async fn delete_workspace(&self, request: op::DeleteWorkspace) -> Result<DeletedWorkspace> {
        let more = match request.purge {
            true => Some(self.ledger.workspaces().purge(&request.workspace).await?),
            false => self.ledger.workspaces().delete(&request.workspace).await.map(|()| None)?,
        };
        if more != Some(true) {
            self.note::<op::DeleteWorkspace>(&request.workspace, if request.purge { "purged" } else { "" }).await?;
        }
        Ok(DeletedWorkspace { deleted: request.workspace, more })
    }

    async fn prune(&self, op::Prune { workspace, older_than, dry_run, after }: op::Prune) -> Result<Pruned> {
        let pruned = self.ledger.upkeep().prune(&workspace, older_than, dry_run, after.as_deref()).await?;
        if !dry_run && pruned.runs + pruned.releases > 0 {
            self.note::<op::Prune>(&workspace, format!("runs={} releases={}", pruned.runs, pruned.releases)).await?;
        }
        Ok(pruned)
    }

    async fn set_secret(&self, request: op::SetSecret) -> Result<Secret> {
        let op::SetSecret { workspace, on, kind, name, value, apply_only } = request;
        if kind == SecretKind::GitHost {
            let credential = Credential { host: kind.check_name(&name)?, value: value.0.clone() };
            credential.check().map_err(|error| Refusal::invalid(error.to_string()))?;
        }
        let (on, set_at, set_by) = (sharing(&workspace, on)?, self.ledger.now(), self.who.actor().to_string());
        let secret = Secret { workspace, on, apply_only, kind, name, set_at, set_by };
        self.ledger.secrets().set(secret, &value.0, self.rights).await
    }

    async fn delete_secret(&self, request: op::DeleteSecret) -> Result<DeletedSecret> {
        let op::DeleteSecret { workspace, on, kind, name } = request;
        let on = sharing(&workspace, on)?;
        let deleted = self.ledger.secrets().delete((workspace.as_ref(), on.as_ref()), kind, &name, self.who).await?;
        Ok(DeletedSecret { deleted })
    }

    async fn push_policy(&self, request: op::PushPolicy) -> Result<PushedPolicy> {
        policies::push(self.ledger, request, self.rights).await
    }

    async fn delete_policy(&self, request: op::DeletePolicy) -> Result<PolicySet> {
        self.ledger.policies().delete(&request.name, self.rights).await
    }

    async fn override_policy(&self, request: op::OverridePolicy) -> Result<RunView> {
        let caller = self.caller(&request.id, &request)?;
        self.view(self.ledger.policies().r#override(&request.run, &request.reason, self.rights, &caller).await?).await
    }

    async fn connect_repository(&self, request: op::ConnectRepository) -> Result<RepositoryView> {
        repositories::connect(self.ledger, request, self.rights).await
    }

    async fn disconnect_repository(&self, request: op::DisconnectRepository) -> Result<RepositoryView> {
        repositories::disconnect(self.ledger, &request.url, self.rights).await
    }

    async fn grant(&self, op::Give(grant): op::Give) -> Result<Grant> {
        self.ledger.access().grant(grant, self.who).await
    }

    async fn revoke(&self, op::Revoke(grant): op::Revoke) -> Result<Grant> {
        self.ledger.access().revoke(grant, self.who).await
    }

    async fn create_token(
        &self,
        op::CreateToken { name, roles, on, expires }: op::CreateToken,
    ) -> Result<CreatedToken> {
        let life = expires.map_or(USUAL_TOKEN_LIFE, Duration::from_secs);
        let roles = Role::ALL.into_iter().filter(|role| roles.contains(role)).collect();
        let (about, token) = self.ledger.tokens().create(name, Limit { roles, on }, life, self.rights).await?;
        Ok(CreatedToken { token, about: about.into() })
    }

    async fn revoke_token(&self, request: op::RevokeToken) -> Result<TokenView> {
        self.ledger.tokens().revoke(&request.token, self.rights).await.map(TokenView::from)
    }

    async fn lock(&self, request: op::Lock) -> Result<WorkspaceView> {
        Ok(WorkspaceView::new(self.ledger.workspaces().lock(&request.workspace, self.who).await?, self.ledger.now()))
    }

    async fn unlock(&self, op::Unlock { workspace, force }: op::Unlock) -> Result<WorkspaceView> {
        Ok(WorkspaceView::new(self.ledger.workspaces().unlock(&workspace, self.who, force).await?, self.ledger.now()))
    }

    async fn read_state(&self, op::ReadState { workspace, version, deleted }: op::ReadState) -> Result<Link> {
        let state = self.ledger.states().in_history(&workspace, version, deleted).await?;
        if state.is_stand_in() {
            let why = "that state is encrypted, so furrow keeps no copy; pull it from your backend";
            return Err(Refusal::conflict(why).into());
        }
        self.note::<op::ReadState>(&workspace, format!("version {}", state.version)).await?;
        link(self.ledger, &layout::state(&workspace, &state.sha256), Transfer::Get).await
    }

    async fn read_files(&self, op::ReadFiles { run }: op::ReadFiles) -> Result<Link> {
        if self.ledger.runs().get(&run).await?.files.is_empty() {
            return Err(Refusal::not_found(format!("run {run} has written no files in its directory")).into());
        }
        self.note::<op::ReadFiles>(&run.workspace(), &run).await?;
        link(self.ledger, &layout::written_files(&run), Transfer::Get).await
    }

    async fn read_debug_log(&self, op::ReadDebugLog { run }: op::ReadDebugLog) -> Result<LinksAnswer> {
        if self.ledger.runs().get(&run).await?.options.log_level.is_none() {
            let why = format!("run {run} has no debug log; plan again with --log-level debug");
            return Err(Refusal::not_found(why).into());
        }
        self.note::<op::ReadDebugLog>(&run.workspace(), &run).await?;
        let mut links = Vec::new();
        for key in self.ledger.objects().list(Bucket::State, &layout::debug_logs(&run), None, 100).await? {
            links.push(link(self.ledger, &key, Transfer::Get).await?);
        }
        Ok(LinksAnswer { links })
    }

    async fn read_material(&self, op::ReadMaterial { workspace, wanted }: op::ReadMaterial) -> Result<MaterialAnswer> {
        self.ledger.workspaces().get(&workspace).await?;
        let vault = self.ledger.secrets().vault(&workspace).await?;
        let read = |material: &Material| {
            let absent = format!("`{workspace}` has no {} yet; apply a source with that task first", material.task());
            Result::Ok((material.clone(), vault.get(material).ok_or(Refusal::not_found(absent))?.to_owned()))
        };
        let material = wanted.iter().map(read).collect::<Result<_>>()?;
        self.note::<op::ReadMaterial>(&workspace, Vec::from_iter(wanted.iter().map(Material::to_string)).join(" "))
            .await?;
        Ok(MaterialAnswer { material })
    }

    async fn stage_state(&self, op::StageState { workspace, sha256 }: op::StageState) -> Result<Link> {
        require_digest(&sha256)?;
        link(self.ledger, &layout::staged_state(&workspace, &sha256), Transfer::Put).await
    }

    async fn edit_state(&self, request: op::EditState) -> Result<RunView> {
        let caller = self.caller(&request.id, &request)?;
        let op::EditState { workspace, edit, release, folder, provenance, .. } = request;
        match &edit {
            Edit::Push { sha256, .. } => require_digest(sha256)?,
            Edit::Remove { addresses } if addresses.is_empty() => Err(Refusal::invalid("name an address to remove"))?,
            Edit::Prune { versions } if versions.is_empty() => Err(Refusal::invalid("name a version to prune"))?,
            _ => {}
        }
        let source = Intent { release, folder, provenance, reach: self.rights.reach(), ..Intent::default() };
        let run = self.ledger.runs().submit_edit(&workspace, &edit, source, &caller).await?;
        self.note::<op::EditState>(&workspace, &run).await?;
        self.view(run).await
    }

    async fn stage_tool(&self, request: op::StageTool) -> Result<Link> {
        let url = Catalog(self.ledger.objects()).upload_link(&request.digest).await;
        url.map(|url| Link { url }).map_err(ToolError::into_either)
    }

    async fn publish_tool(&self, request: op::PublishTool) -> Result<CachedTool> {
        let entry = CachedTool { origin: Origin::Pushed, ..request.entry };
        Catalog(self.ledger.objects()).publish(&entry).await.map_err(ToolError::into_either::<Error>)?;
        self.note::<op::PublishTool>(Pattern::default(), &entry.tool).await.map(|()| entry)
    }
}

/// The mode of what a previewer asks for.
fn looking(mode: Mode) -> std::result::Result<Mode, Refusal> {
    match mode {
        Mode::Destroy => Err(Refusal::invalid("`preview` only looks; use `submit` for a destroy")),
        Mode::Drift => Ok(Mode::Drift),
        _ => Ok(Mode::Preview),
    }
}

fn require_plan(mode: Mode) -> std::result::Result<(), Refusal> {
    match mode {
        Mode::State | Mode::Instances => Err(Refusal::invalid("`mode` is `deploy`, `destroy`, `preview` or `drift`")),
        _ => Ok(()),
    }
}

/// The pattern of a shared secret, which is left out where it is every workspace.
fn sharing(workspace: &Option<WorkspaceName>, on: Option<Pattern>) -> std::result::Result<Option<Pattern>, Refusal> {
    match (workspace, on) {
        (Some(_), Some(_)) => {
            Err(Refusal::invalid("a secret is of one `workspace`, or shared `on` a pattern; give one"))
        }
        (_, on) => Ok(on.filter(|on| !on.covers(&Pattern::default()))),
    }
}

/// Callers send and fetch by a link what is too large for the API.
async fn link(ledger: &Ledger, key: &str, transfer: Transfer) -> Result<Link> {
    Ok(Link { url: ledger.objects().link(Bucket::State, key, transfer).await? })
}

/// It becomes part of a key.
fn require_digest(text: &str) -> std::result::Result<(), Refusal> {
    if is_sha256(text) { Ok(()) } else { Err(Refusal::invalid("`sha256` takes 64 lower-case hexadecimal digits")) }
}
