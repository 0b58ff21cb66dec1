//! Stores rollouts, and moves them on. Any number of processes may do that at once, and die at any point.

use std::collections::BTreeMap;

use furrow_shared::model::{
    Consent, JobId, Mode, Order, Pattern, Phase, Rights, Role, Rollout, RolloutId, RolloutStep, Run, RunId, Sighting,
    Signer, Status, WorkspaceName, rollout_message,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Caller, Intent, Move, Verdict};
use furrow_store::{Expect, Queue, StoreError, Write};
use futures::{StreamExt, TryStreamExt, stream};

use crate::layout::{self, put};
use crate::ledger::Rollouts;
use crate::outbox::audit_record;
use crate::{Error, Result, refused};

const AT_ONCE: usize = 16;
const MOST_CONFLICTS: usize = 60;

type Allowed = std::result::Result<(), Refusal>;

/// What a person asks of a rollout.
pub enum Decision {
    /// `seen` is the digest of the plans that they have read.
    Approve {
        seen: Option<String>,
        unseen: bool,
    },
    /// Of plans that they have read elsewhere, such as in a pull request's preview.
    Accept(BTreeMap<WorkspaceName, Consent>),
    Cancel,
    Retry,
}

fn missing(id: &RolloutId) -> Error {
    Refusal::not_found(format!("there is no {id}; `furrow rollout list` shows the rollouts")).into()
}

/// A rollout tells of all its workspaces, so it is shown only to those who may read them all.
fn is_visible(rollout: &Rollout, rights: &Rights) -> bool {
    rollout.steps.iter().all(|step| rights.may_read(&step.workspace))
}

impl Rollouts<'_> {
    /// With its revision.
    async fn stored(self, id: &RolloutId) -> Result<Option<(Rollout, String)>> {
        let Some(record) = self.ledger.store.records.get(&layout::rollout(id)).await? else { return Ok(None) };
        Ok(Some((layout::decode(id.as_str(), record.body.as_bytes())?, record.revision)))
    }

    /// As its runs stand now.
    pub async fn get(self, id: &RolloutId, rights: &Rights) -> Result<Rollout> {
        let found = self.stored(id).await?.filter(|(rollout, _)| is_visible(rollout, rights));
        self.observed(found.ok_or_else(|| missing(id))?.0).await
    }

    /// Only a destroy has plans that wait before their turn.
    pub(crate) async fn require_turn(self, run: &Run) -> Result<()> {
        let is_early = run.status == Status::Planned && run.options.destroys(run.mode);
        let Some(id) = run.rollout.as_ref().filter(|_| is_early) else { return Ok(()) };
        let Some((stored, _)) = self.stored(id).await? else { return Ok(()) };
        Ok(self.observed(stored).await?.require_turn(&run.id)?)
    }

    /// Newest first, and where to go on from.
    pub async fn page(
        self,
        rights: &Rights,
        after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<Rollout>, Option<String>)> {
        let mut page: Vec<Rollout> =
            self.ledger.read_values(&layout::descending(layout::ROLLOUTS, after, limit)).await?;
        let next = page.get(limit - 1).map(|last| last.id.to_string());
        page.retain(|rollout| is_visible(rollout, rights));
        Ok((stream::iter(page).then(|rollout| self.observed(rollout)).try_collect().await?, next))
    }

    /// Those that have not ended.
    pub async fn open(self) -> Result<Vec<RolloutId>> {
        self.ledger.read_values(&layout::ascending(layout::OPEN_ROLLOUTS, None, layout::NO_LIMIT)).await
    }

    /// Returns the rollout that the job has started, which is an earlier one if the job is a repeat.
    pub async fn start(self, mut rollout: Rollout, job: &JobId) -> Result<RolloutId> {
        let mode = rollout.mode;
        let check = async |mut step: RolloutStep| {
            let workspace = self.ledger.workspaces().any(&step.workspace).await?;
            if let Some(release) = &step.release {
                self.ledger.releases().get(&workspace, release).await?;
            }
            let is_base = step.release.is_none() || step.release == workspace.base_release;
            step.needs_saving = mode == Mode::Destroy || !is_base;
            Result::Ok(step)
        };
        rollout.steps = stream::iter(rollout.steps).map(check).buffered(AT_ONCE).try_collect().await?;
        rollout.jobs = vec![job.clone()];
        rollout.settle();
        let marker = put(layout::rollout_job(job), &rollout.id, Expect::Absent)?;
        match self.save(&rollout, Expect::Absent, vec![marker]).await {
            Err(Error::Store(StoreError::Conflict)) => {
                self.ledger.read(&layout::rollout_job(job)).await?.ok_or(StoreError::Conflict.into())
            }
            saved => {
                saved?;
                self.wake(&rollout.id).await;
                Ok(rollout.id)
            }
        }
    }

    async fn save(self, rollout: &Rollout, expect: Expect, mut writes: Vec<Write>) -> Result<()> {
        let (listed, status) = (layout::open_rollout(&rollout.id), rollout.status());
        let trigger = rollout.trigger.as_ref().filter(|_| status.is_at_rest());
        writes.extend(trigger.map(|it| self.ledger.repositories().due_write(&it.connection, it.topic)).transpose()?);
        writes.push(match status.has_ended() {
            true => Write::Delete(listed),
            false => put(listed, &rollout.id, Expect::Anything)?,
        });
        writes.push(put(layout::rollout(&rollout.id), rollout, expect)?);
        self.ledger.write(&writes).await?;
        if let Some(trigger) = trigger {
            self.ledger.repositories().wake(&trigger.connection, false).await;
        }
        Ok(())
    }

    /// Asks the plan function to move it on. The sweep replaces a message that is lost.
    pub async fn wake(self, id: &RolloutId) {
        if let Err(error) =
            self.ledger.store.queues.send(Queue::Work(Phase::Plan), &layout::random_id(), &rollout_message(id)).await
        {
            tracing::warn!(%error, rollout = %id, "could not move the rollout on; the sweep will");
        }
    }

    /// Goes on through the runs that furrow queues by itself.
    async fn sight(self, id: &RunId) -> Result<Option<Sighting>> {
        let mut found: Option<Run> = self.ledger.read(&layout::run(id)).await?;
        while let Some(next) = found.as_ref().and_then(|run| run.follow_up.clone()) {
            let next: Option<Run> = self.ledger.read(&layout::run(&next)).await?;
            // An instance run may follow a deploy, and is none of the rollout's.
            if next.as_ref().is_none_or(|next| next.rollout.is_none()) {
                break;
            }
            found = next;
        }
        Ok(found.as_ref().map(Sighting::from))
    }

    async fn observe(self, mut step: RolloutStep) -> Result<RolloutStep> {
        let may_change = |run: &&mut Sighting| !run.status.has_ended() || run.is_unsaved;
        for run in [&mut step.preview, &mut step.run].into_iter().flatten().filter(may_change) {
            match self.sight(&run.id).await? {
                Some(now) => *run = now,
                None if run.is_unsaved => run.is_unsaved = false,
                None => (run.status, run.remark) = (Status::Failed, Some("its run has been erased".to_owned())),
            }
        }
        Ok(step)
    }

    async fn observed(self, mut rollout: Rollout) -> Result<Rollout> {
        rollout.steps =
            stream::iter(rollout.steps).map(|step| self.observe(step)).buffered(AT_ONCE).try_collect().await?;
        rollout.settle();
        Ok(rollout)
    }

    /// Does all that can be done now. Only what the stored record says is ever carried out.
    pub async fn advance(self, id: &RolloutId) -> Result<()> {
        let mut conflicts = 0;
        while let Some((stored, revision)) = self.stored(id).await? {
            let mut rollout = stored.clone();
            let moves = stream::iter(stored.moves()).map(|(position, next)| self.make(&stored, position, next));
            for (position, step) in moves.buffered(AT_ONCE).try_collect::<Vec<_>>().await? {
                rollout.steps[position] = step;
            }
            let rollout = self.observed(rollout).await?;
            if rollout == stored {
                break;
            }
            match self.save(&rollout, Expect::Revision(revision), Vec::new()).await {
                Err(Error::Store(StoreError::Conflict)) if conflicts < MOST_CONFLICTS => conflicts += 1,
                saved => saved?,
            }
        }
        Ok(())
    }

    async fn make(self, rollout: &Rollout, position: usize, next: Move) -> Result<(usize, RolloutStep)> {
        let (mut step, job) = (rollout.steps[position].clone(), rollout.job(position, &next));
        let caller =
            |by: &Signer| Caller { who: by.principal(), digest: job.to_string(), job: job.clone(), order: None };
        match next {
            Move::Submit(intent) => {
                let caller = Caller { order: self.order(rollout, &step, &intent).await?, ..caller(&rollout.submitter) };
                let submit = async {
                    let run = self.ledger.runs().submit(&step.workspace, &intent, &caller).await?;
                    self.sight(&run).await?.ok_or_else(|| Refusal::not_found("its run has been erased").into())
                };
                let answer = refused(submit.await)?;
                step.started(answer);
            }
            Move::Decide(run, verdict, by) => {
                let decide = async {
                    if verdict != Verdict::Cancel {
                        let rights = self.ledger.access().rights(&by.principal(), by.by_grants).await?;
                        rights.require(&[Role::Approver], &(&step.workspace).into())?;
                    }
                    self.ledger.runs().decide(&run, verdict, &caller(&by)).await
                };
                let refusal = refused(decide.await)?.err();
                step = self.observe(step).await?;
                step.decided(verdict, refusal);
            }
        }
        Ok((position, step))
    }

    /// The rollout's own place in line, unless the later deploy that has passed it was of the very same release.
    async fn order(self, rollout: &Rollout, step: &RolloutStep, intent: &Intent) -> Result<Option<Order>> {
        let own = Order { at: rollout.at, key: rollout.id.to_string() };
        let workspace = self.ledger.workspaces().any(&step.workspace).await?;
        let is_settled = !workspace.open_runs.iter().any(|run| run.mode.is_ordered());
        let is_same = intent.mode == Mode::Deploy && step.release.is_some() && workspace.base_release == step.release;
        Ok(Some(workspace.newest_deploy.filter(|newest| is_same && is_settled && *newest > own).unwrap_or(own)))
    }

    pub async fn decide(self, id: &RolloutId, decision: &Decision, rights: &Rights, job: &JobId) -> Result<Rollout> {
        let mut conflicts = 0;
        loop {
            let found = self.stored(id).await?.filter(|(rollout, _)| is_visible(rollout, rights));
            let (stored, revision) = found.ok_or_else(|| missing(id))?;
            let mut rollout = self.observed(stored).await?;
            if rollout.is_repeat(job) {
                return Ok(rollout);
            }
            let action = self.judge(&mut rollout, decision, rights).await?;
            rollout.settle();
            let entry = self.ledger.audit().entry(&rights.who, action, Pattern::default(), id.as_str());
            match self.save(&rollout, Expect::Revision(revision), vec![audit_record(&entry)?]).await {
                Err(Error::Store(StoreError::Conflict)) if conflicts < MOST_CONFLICTS => conflicts += 1,
                saved => {
                    saved?;
                    self.wake(id).await;
                    return Ok(rollout);
                }
            }
        }
    }

    /// Returns the name of the decision's operation.
    async fn judge(self, rollout: &mut Rollout, decision: &Decision, rights: &Rights) -> Result<&'static str> {
        let by = Signer::new(&rights.who, !rights.is_unlimited());
        let require =
            |roles| rollout.steps.iter().try_for_each(|step| rights.require(roles, &(&step.workspace).into()));
        match decision {
            Decision::Cancel => {
                require(&[Role::Deployer, Role::Approver])?;
                Ok(rollout.cancel(&by).map(|()| "cancel-rollout")?)
            }
            Decision::Retry => {
                require(&[Role::Deployer])?;
                Ok(rollout.retry().map(|()| "retry-rollout")?)
            }
            Decision::Accept(consents) => {
                require(&[Role::Approver])?;
                Ok(rollout.accept(consents, &by).map(|()| "approve-rollout")?)
            }
            Decision::Approve { seen, unseen } => {
                let steps = self.approvable_by(rollout, *unseen, rights).await?;
                if seen.as_ref().is_some_and(|seen| *seen != rollout.plans_sha256()) {
                    let why = format!("the plans of {} have changed since you read them; read it again", rollout.id);
                    return Err(Refusal::conflict(why).into());
                }
                rollout.approve(&steps, &by, *unseen);
                Ok("approve-rollout")
            }
        }
    }

    /// Each team approves its own workspaces, so it is refused only if the caller may approve none.
    async fn approvable_by(self, rollout: &Rollout, unseen: bool, rights: &Rights) -> Result<Vec<(usize, Allowed)>> {
        let submitters = &[rollout.submitter.id.clone()].into();
        let judge = async |position: usize| {
            let name = &rollout.steps[position].workspace;
            let settings = self.ledger.workspaces().any(name).await?.settings;
            let allowed = rights.require(&[Role::Approver], &name.into());
            Result::Ok((position, allowed.and_then(|()| rights.who.may_approve(&settings, submitters))))
        };
        let judged: Vec<_> =
            stream::iter(rollout.approvable(unseen)?).map(judge).buffered(AT_ONCE).try_collect().await?;
        match judged.first() {
            Some((_, Err(refusal))) if judged.iter().all(|(_, it)| it.is_err()) => Err(refusal.clone().into()),
            _ => Ok(judged),
        }
    }

    /// An ended rollout goes with the first of its runs that is pruned.
    pub(crate) async fn forget(self, id: &RolloutId) -> Result<()> {
        match self.stored(id).await? {
            Some((rollout, _)) if rollout.status().has_ended() => {
                let keys = rollout.jobs.last().map(layout::rollout_job).into_iter().chain([layout::rollout(id)]);
                self.ledger.write(&Vec::from_iter(keys.map(Write::Delete))).await
            }
            _ => Ok(()),
        }
    }
}
