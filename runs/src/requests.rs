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

use crate::rules::Change;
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
        let contents = match &intent.release {
            Some(name) => self.release(workspace, name).await?.contents,
            None => Contents::default(),
        };
        self.once(workspace, caller, |change| {
            match intent.release {
                Some(_) => change.create_if_new(),
                None => change.require_workspace()?,
            }
            change.submit(intent, caller, &contents)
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
        self.once(workspace, caller, |change| {
            change.create_if_new();
            change.submit_failed(intent, caller, error)
        })
        .await
    }

    /// Returns the run that goes on: another one, when a run that found no changes is approved.
    pub async fn decide(&self, id: &RunId, verdict: Verdict, caller: &Caller) -> Result<RunId> {
        let known = self.run(id).await?;
        let is_waiting = !known.status.has_ended() && known.status != Status::Applying;
        let declines =
            known.mode == Mode::Instances && matches!(verdict, Verdict::Abort | Verdict::Cancel) && is_waiting;
        // A job with a reused id is about to be refused, and must have no effect.
        if declines && self.job(&known.workspace, &caller.job).await?.is_none() {
            self.decline_requests(&known, &caller.who.name).await?;
        }
        let decide = |change: &mut Change| {
            let stored =
                change.related.as_ref().map(|body| layout::decode(id.as_str(), body.as_bytes())).transpose()?;
            change.decide(stored.as_ref().unwrap_or(&known), verdict, &caller.who)
        };
        self.once_reading(&id.workspace(), caller, Some(&layout::run(id)), decide).await
    }

    /// Plans an ended run's release again, as a new run that needs its own approval.
    pub async fn retry(&self, id: &RunId, caller: &Caller) -> Result<RunId> {
        let run = self.run(id).await?;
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
            warning: None,
            manual: run.manual,
            parent: Some(run.id),
            earlier_submitters: run.submitters,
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
        if let Some(name) = &release {
            self.release(workspace, name).await?;
        }
        // A reused id must not replace the edit that an accepted run is about to read.
        if self.job(workspace, &caller.job).await?.is_none() {
            self.write_view(&layout::edit(workspace, &caller.job), edit).await?;
        }
        let creates_workspace = matches!(edit, Edit::Push { .. }) || release.is_some();
        let intent = Intent { mode: Mode::State, release, folder, ..Intent::default() };
        self.once(workspace, caller, |change| {
            if creates_workspace {
                change.create_if_new();
            }
            change.require_workspace()?;
            change.submit(&intent, caller, &Contents::default())
        })
        .await
    }

    pub async fn edit_of(&self, run: &Run) -> Result<Edit> {
        self.read_view(&layout::edit(&run.workspace, &run.job)).await
    }

    pub async fn configure(&self, workspace: &WorkspaceName, pairs: &BTreeMap<String, String>) -> Result<Workspace> {
        self.change(workspace, |change| Ok(change.configure(pairs).map(|()| change.workspace.clone())?)).await
    }

    pub async fn delete_workspace(&self, workspace: &WorkspaceName) -> Result<()> {
        // A deletion that stopped among the secrets is finished by asking again.
        let is_half_done =
            self.find_workspace(workspace).await?.is_none() && !self.secrets_of(Some(workspace)).await?.is_empty();
        if !is_half_done {
            self.change(workspace, |change| Ok(change.delete()?)).await?;
        }
        self.delete_secrets_of(workspace).await
    }

    /// Stores the job's record in the same transaction as its effect.
    async fn once(
        &self,
        workspace: &WorkspaceName,
        caller: &Caller,
        decide: impl Fn(&mut Change) -> std::result::Result<RunId, Refusal>,
    ) -> Result<RunId> {
        self.once_reading(workspace, caller, None, |change| Ok(decide(change)?)).await
    }

    /// As [`Self::once`], with the record at `related` in the change.
    pub(crate) async fn once_reading(
        &self,
        workspace: &WorkspaceName,
        caller: &Caller,
        related: Option<&Key>,
        decide: impl Fn(&mut Change) -> Result<RunId>,
    ) -> Result<RunId> {
        self.change_for_job(workspace, Some(&caller.job), related, |change, earlier| {
            if let Some(earlier) = earlier {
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
                sent_at: caller.order.as_ref().map_or(change.now, |order| order.at),
                body_sha256: caller.digest.clone(),
            };
            change.writes.push(put(layout::job(workspace, &caller.job), &record, Expect::Absent)?);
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
