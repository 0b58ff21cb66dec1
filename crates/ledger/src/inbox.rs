//! Messages from the two queues, and uploads. A bad one is recorded and acknowledged, so it never comes round again.

use furrow_shared::digest::sha256;
use furrow_shared::model::{
    Action, Delivery, Job, JobId, JobRecord, JobStatus, Malformed, Message, Notice, Order, Phase, Principal,
    ReleaseName, RunId, Upload, WorkspaceName,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Caller, Intent, Verdict};
use furrow_store::Expect;

use crate::layout::{self, put};
use crate::ledger::Inbox;
use crate::transaction::{About, Transaction};
use crate::{Error, Result};

impl Inbox<'_> {
    pub async fn job(self, workspace: &WorkspaceName, id: &JobId) -> Result<Option<JobRecord>> {
        self.ledger.read(&layout::job(workspace, id)).await
    }

    /// Newest first, each with the key to go on from.
    pub async fn rejections(self, after: Option<String>, limit: usize) -> Result<Vec<(String, JobRecord)>> {
        self.ledger.read_range(&layout::descending(layout::REJECTIONS, after, limit)).await
    }

    /// Carries out a job, or returns the run that a wake-up is for. An error means that the message should come again.
    pub async fn receive(self, phase: Phase, delivery: &Delivery) -> Result<Option<RunId>> {
        match Message::parse(&delivery.body, phase) {
            Message::WakeUp(run) => return Ok(Some(run)),
            Message::Rollout(id) => Box::pin(self.ledger.rollouts().advance(&id)).await?,
            Message::Malformed(malformed) => self.reject(delivery, malformed, sha256(delivery.body.as_bytes())).await?,
            Message::Job(job) => match self.carry_out(&job, delivery).await {
                Err(Error::Refused(refusal)) => self.reject_job(delivery, &job, refusal.message).await?,
                other => other?,
            },
        }
        Ok(None)
    }

    /// Gives a message that no worker could handle a visible end.
    pub async fn receive_dead_letter(self, phase: Phase, delivery: &Delivery) -> Result<()> {
        match Message::parse(&delivery.body, phase) {
            Message::WakeUp(run) => {
                let give_up = |change: &mut Transaction| {
                    change.give_up_on(&run, phase);
                    Ok(())
                };
                self.ledger.change_run(&run, give_up).await
            }
            // One that was accepted keeps its record. It is not carried out again, which the sweep has no right to do.
            Message::Job(job) => {
                let reason =
                    format!("the {phase} function kept failing on this job; see its logs, then send it with a new id");
                self.reject_job(delivery, &job, reason).await
            }
            // The sweep sends another.
            Message::Rollout(_) => Ok(()),
            Message::Malformed(_) => self.receive(phase, delivery).await.map(drop),
        }
    }

    async fn carry_out(self, job: &Job, delivery: &Delivery) -> Result<()> {
        let order = Order { at: delivery.sent_at, key: job.id.to_string() };
        let caller = Caller {
            who: Principal::named(&delivery.sender),
            job: job.id.clone(),
            digest: job.digest(),
            order: Some(order),
        };
        let (run, verdict) = match &job.action {
            Action::Plan { release, mode, options } => {
                let intent =
                    Intent { mode: *mode, release: release.clone(), options: options.clone(), ..Intent::default() };
                return self.ledger.runs().submit(&job.workspace, &intent, &caller).await.map(drop);
            }
            Action::Instance(request) => {
                return self.ledger.instances().request(&job.workspace, request, &caller).await.map(drop);
            }
            Action::Apply { run } => (run, Verdict::Approve),
            Action::Abort { run } => (run, Verdict::Abort),
        };
        if run.workspace() != job.workspace {
            return Err(Refusal::invalid(format!("run {run} is not in the workspace `{}`", job.workspace)).into());
        }
        self.ledger.runs().decide(run, verdict, &caller).await.map(drop)
    }

    async fn reject_job(self, delivery: &Delivery, job: &Job, reason: String) -> Result<()> {
        let rejected = Malformed { id: Some(job.id.clone()), workspace: Some(job.workspace.clone()), reason };
        self.reject(delivery, rejected, job.digest()).await
    }

    /// Lists the message among the rejections, and under its own id too unless another job has that.
    pub async fn reject(self, delivery: &Delivery, rejected: Malformed, body_sha256: String) -> Result<()> {
        let span = tracing::info_span!("job", workspace = rejected.workspace.as_ref().map(|name| name.as_str()));
        span.in_scope(|| tracing::warn!(message_id = delivery.message_id, reason = rejected.reason, "rejected"));
        let record = JobRecord {
            id: rejected.id,
            workspace: rejected.workspace,
            status: JobStatus::Rejected,
            reason: Some(rejected.reason),
            run: None,
            instance: None,
            sender: delivery.sender.clone(),
            sent_at: delivery.sent_at,
            body_sha256,
            life: 0,
        };
        let sort = format!("{:015}-{}", delivery.sent_at.as_millisecond(), delivery.message_id);
        let listed = put(layout::key(layout::REJECTIONS, sort), &record, Expect::Anything)?;
        let (Some(workspace), Some(id)) = (&record.workspace, &record.id) else {
            return self.ledger.write(&[listed]).await;
        };
        self.ledger
            .change_about(About { job: Some(id), ..workspace.into() }, |change, earlier| {
                let record = JobRecord { life: change.workspace.life, ..record.clone() };
                let write = |expect| put(layout::job(workspace, id), &record, expect);
                match earlier {
                    Some(former) if !former.holds_its_id(record.life, Some(record.sent_at)) => {
                        change.write_guarded(&[write(Expect::Anything)?]);
                    }
                    Some(earlier) if earlier.body_sha256 == record.body_sha256 => return Ok(()),
                    Some(_) => {}
                    None => change.writes.push(write(Expect::Absent)?),
                }
                change.writes.push(listed.clone());
                Ok(())
            })
            .await
    }
}

// What an upload leaves in the ledger: a run, a failed run, or a rejection.
impl Inbox<'_> {
    /// The job is named after what it asks for, so that the same content again, by any event, changes nothing.
    pub async fn submit_upload(
        self,
        notice: &Notice,
        name: &WorkspaceName,
        release: &ReleaseName,
        intent: Intent,
    ) -> Result<RunId> {
        let subject = serde_json::json!([release, intent.mode, intent.options]).to_string();
        let intent = Intent { release: Some(release.clone()), ..intent };
        self.ledger.runs().submit(name, &intent, &uploader(notice, JobId::internal("upload", &subject))).await
    }

    pub async fn fail_upload(self, notice: &Notice, upload: &Upload, error: &str) -> Result<RunId> {
        let intent = Intent { release: Some(upload.release.clone()), ..Intent::default() };
        let caller = uploader(notice, JobId::internal("failed-upload", &notice.identity()));
        self.ledger.runs().submit_failed(&upload.workspace, &intent, &caller, error).await
    }

    /// For an upload that belongs to no workspace.
    pub async fn reject_upload(self, notice: &Notice, why: &str) -> Result<()> {
        let id = JobId::internal("upload", &notice.identity()).to_string();
        let delivery = Delivery {
            message_id: id.clone(),
            body: String::new(),
            sender: notice.uploader.clone(),
            sent_at: notice.at,
        };
        let reason = format!("upload {:?}: {why}", notice.key);
        self.reject(&delivery, Malformed { id: None, workspace: None, reason }, id).await
    }
}

fn uploader(notice: &Notice, job: JobId) -> Caller {
    let order = Order { at: notice.at, key: notice.key.clone() };
    Caller { who: Principal::named(&notice.uploader), digest: job.to_string(), job, order: Some(order) }
}
