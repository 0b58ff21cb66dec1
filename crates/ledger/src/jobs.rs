//! Each request has an id, and is carried out at most once however often it arrives.

use furrow_shared::digest::sha256;
use furrow_shared::model::{JobId, JobRecord, JobStatus, Principal, RunId};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Caller;
use furrow_store::Expect;

use crate::layout::{self, put};
use crate::transaction::{About, Transaction};
use crate::{Ledger, Result};

/// Someone who waits for the answer. A request that has no id is never taken for a repeat.
pub fn direct_caller(who: &Principal, job: Option<JobId>, request: &serde_json::Value) -> Result<Caller> {
    job.as_ref().map(JobId::refuse_reserved).transpose()?;
    let job = job.unwrap_or_else(|| JobId::internal("call", &uuid::Uuid::new_v4().to_string()));
    Ok(Caller { who: who.clone(), job, digest: sha256(request.to_string().as_bytes()), order: None })
}

impl Ledger {
    /// Stores the job's record in the same transaction as its effect.
    pub(crate) async fn once_reading(
        &self,
        about: About<'_>,
        caller: &Caller,
        decide: impl Fn(&mut Transaction) -> Result<RunId>,
    ) -> Result<RunId> {
        let workspace = about.name;
        self.change_about(About { job: Some(&caller.job), ..about }, |change, earlier| {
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
                sender: caller.who.actor().into(),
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
