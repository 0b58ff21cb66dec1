//! What people and jobs ask for. Each request has an id, and is carried out at most once however often it arrives.

use std::collections::BTreeMap;

use furrow_shared::digest::sha256;
use furrow_shared::edit::Edit;
use furrow_shared::job::{JobRecord, JobStatus};
use furrow_shared::name::{Folder, JobId, ReleaseName, RunId, WorkspaceName};
use furrow_shared::principal::Principal;
use furrow_shared::refusal::Refusal;
use furrow_shared::release::Contents;
use furrow_shared::run::{Mode, Order, Run};
use furrow_shared::status::Status;
use furrow_shared::workspace::Workspace;
use furrow_store::{Expect, Key};
use serde_json::json;

use crate::releases::usable;
use crate::rules::{Change, require_same_life};
use crate::transaction::put;
use crate::{Intent, Ledger, Result, layout};

#[derive(Clone, Debug)]
pub struct Caller {
    pub who: Principal,
    pub job: JobId,
    /// Of the request, to tell a repeat from a reuse of the id.
    pub digest: String,
    /// When the request was sent, if it may have been on its way for a while.
    pub order: Option<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    /// Approves the plan if it has no changes, whether or not it is made yet, and otherwise does nothing.
    ApproveIfEmpty,
    Abort,
    Cancel,
}

impl Caller {
    /// Someone who waits for the answer.
    pub fn direct(
        who: &Principal,
        job: Option<JobId>,
        request: &impl serde::Serialize,
    ) -> std::result::Result<Self, Refusal> {
        job.as_ref().map(JobId::refuse_reserved).transpose()?;
        let job = job.unwrap_or_else(|| JobId::internal("call", &uuid::Uuid::new_v4().to_string()));
        Ok(Self { who: who.clone(), job, digest: sha256(json!(request).to_string().as_bytes()), order: None })
    }
}

impl Ledger {
    pub async fn submit(&self, workspace: &WorkspaceName, intent: &Intent, caller: &Caller) -> Result<RunId> {
        intent.options.check(intent.mode)?;
        self.once_with_release(workspace, intent, caller, |change, contents| {
            match intent.release {
                Some(_) => change.create_if_new()?,
                None => change.require_workspace()?,
            }
            change.submit(intent, caller, contents)
        })
        .await
    }

    /// The release is read after the workspace, so that it cannot be pruned in between.
    async fn once_with_release(
        &self,
        workspace: &WorkspaceName,
        intent: &Intent,
        caller: &Caller,
        decide: impl Fn(&mut Change, &Contents) -> std::result::Result<RunId, Refusal>,
    ) -> Result<RunId> {
        let key = intent.release.as_ref().map(|name| layout::release(workspace, name));
        self.once_reading(workspace, caller, key.as_ref(), |change| {
            let contents = match &intent.release {
                Some(name) => usable(change.related()?, &change.workspace, name)?.contents,
                None => Contents::default(),
            };
            Ok(decide(change, &contents)?)
        })
        .await
    }

    pub async fn submit_failed(
        &self,
        workspace: &WorkspaceName,
        intent: &Intent,
        caller: &Caller,
        error: &str,
    ) -> Result<RunId> {
        self.once_reading(workspace, caller, None, |change| {
            change.create_if_new()?;
            Ok(change.submit_failed(intent, caller, error)?)
        })
        .await
    }

    /// Returns the run that goes on: another one, when a run that found no changes is approved.
    pub async fn decide(&self, id: &RunId, verdict: Verdict, caller: &Caller) -> Result<RunId> {
        let known = self.run(id).await?;
        let decide = |change: &mut Change| {
            let stored: Option<Run> = change.related()?;
            change.decide(stored.as_ref().unwrap_or(&known), verdict, &caller.who)
        };
        self.once_reading(&id.workspace(), caller, Some(&layout::run(id)), decide).await
    }

    /// Plans an ended run's release again, as a new run that needs its own approval.
    pub async fn retry(&self, id: &RunId, caller: &Caller) -> Result<RunId> {
        let run = self.run(id).await?;
        require_same_life(&run, &self.any_workspace(&run.workspace).await?)?;
        if !run.status.has_ended() {
            return Err(
                Refusal::conflict(format!("run {id} is {}; only a run that has ended is retried", run.status)).into()
            );
        }
        if run.mode == Mode::State {
            return Err(Refusal::invalid(format!("run {id} edited the state; give that command again instead")).into());
        }
        if run.trail.first().is_some_and(|first| first.status == Status::Failed) {
            return Err(Refusal::invalid(format!(
                "run {id} was never rendered; correct its source and upload it again"
            ))
            .into());
        }
        let intent = Intent {
            mode: run.mode,
            release: run.release.filter(|_| run.mode != Mode::Drift),
            folder: run.folder,
            options: run.options,
            manual: run.manual,
            parent: Some(run.id),
            earlier_submitters: run.submitters,
            ..Intent::default()
        };
        self.submit(&run.workspace, &intent, caller).await
    }

    /// `release` stands in for the base release where the edit needs a configuration.
    pub async fn submit_edit(
        &self,
        workspace: &WorkspaceName,
        edit: &Edit,
        release: Option<ReleaseName>,
        folder: Option<Folder>,
        caller: &Caller,
    ) -> Result<RunId> {
        // A name of its own, so that no other request with this id can put another edit in its place.
        let name = uuid::Uuid::new_v4().simple().to_string();
        self.write_view(&layout::edit(workspace, &name), edit).await?;
        let creates_workspace = matches!(edit, Edit::Push { .. }) || release.is_some();
        let intent = Intent { mode: Mode::State, release, folder, edit: Some(name), ..Intent::default() };
        self.once_with_release(workspace, &intent, caller, |change, _| {
            if creates_workspace {
                change.create_if_new()?;
            }
            change.require_workspace()?;
            change.submit(&intent, caller, &Contents::default())
        })
        .await
    }

    pub async fn edit_of(&self, run: &Run) -> Result<Edit> {
        self.read_view(&layout::edit_of(run)).await
    }

    pub async fn configure(&self, workspace: &WorkspaceName, pairs: &BTreeMap<String, String>) -> Result<Workspace> {
        self.change(workspace, |change| Ok(change.configure(pairs).map(|()| change.workspace.clone())?)).await
    }

    /// Stores the job's record in the same transaction as its effect. The change has the record at `related`.
    pub(crate) async fn once_reading(
        &self,
        workspace: &WorkspaceName,
        caller: &Caller,
        related: Option<&Key>,
        decide: impl Fn(&mut Change) -> Result<RunId>,
    ) -> Result<RunId> {
        self.change_for_job(workspace, Some(&caller.job), related, |change, earlier| {
            let expect = if earlier.is_some() { Expect::Anything } else { Expect::Absent };
            change.is_barrier = earlier.as_ref().is_some_and(|earlier| earlier.life != change.workspace.life);
            let sent_at = caller.order.as_ref().map(|order| order.at);
            if let Some(earlier) = earlier.filter(|earlier| earlier.holds_its_id(change.workspace.life, sent_at)) {
                return Ok(replay(earlier, caller)?);
            }
            let run = decide(change)?;
            let record = JobRecord {
                id: Some(caller.job.clone()),
                workspace: Some(workspace.clone()),
                status: JobStatus::Accepted,
                reason: None,
                run: Some(run.clone()),
                instance: change.instance.clone(),
                sender: caller.who.name.clone(),
                sent_at: sent_at.unwrap_or(change.now),
                body_sha256: caller.digest.clone(),
                life: change.workspace.life,
            };
            change.writes.push(put(layout::job(workspace, &caller.job), &record, expect)?);
            Ok(run)
        })
        .await
    }
}

fn replay(earlier: JobRecord, caller: &Caller) -> std::result::Result<RunId, Refusal> {
    if earlier.body_sha256 != caller.digest {
        return Err(Refusal::conflict(format!("the id `{}` was used for another job; choose a new one", caller.job)));
    }
    earlier.run.ok_or_else(|| Refusal::conflict(earlier.reason.unwrap_or_default()))
}
