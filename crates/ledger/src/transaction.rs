//! Turns a decision about one workspace into one conditional write, then wakes a worker for whatever can start.
//!
//! A change is conditional on the revision of the workspace item that it was decided on. The item holds the fence,
//! so a worker's write that checked the fence cannot land once another worker has taken the lease.

use std::collections::BTreeSet;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use derive_more::{Deref, DerefMut};
use furrow_shared::model::{
    Defaults, Event, InstanceId, JobId, JobRecord, Phase, RolloutId, Run, RunId, WORKSPACE_FORMAT, Workspace,
    WorkspaceName, wake_up_message,
};
use furrow_shared::rules::{Change, WakeUp};
use furrow_store::{Expect, Key, Queue, Record, StoreError, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::layout::{self, put};
use crate::outbox::EventBatch;
use crate::{Error, Ledger, Result};

/// Leaves room in a transaction for the workspace's own records.
pub(crate) const RECORDS_PER_CHANGE: usize = 90;
const MAX_CONFLICTS: u32 = 60;
const MAX_OUTAGES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const REMEMBERED_REVISIONS: usize = 16;

#[derive(Serialize, Deserialize)]
pub(crate) struct Item {
    pub workspace: Workspace,
    /// The latest writes, by which a writer knows its own after an answer was lost.
    revisions: Vec<String>,
}

impl Item {
    fn into_parts(self) -> (Workspace, Vec<String>) {
        let mut workspace = self.workspace;
        // A deletion in format 1 began no new life.
        if workspace.deleted && workspace.life == 0 {
            (workspace.life, workspace.last_former_state_version) = (1, workspace.last_state_version);
        }
        (workspace, self.revisions)
    }
}

/// What a change is decided on.
#[derive(Clone)]
pub(crate) struct Subject {
    workspace: Workspace,
    revisions: Vec<String>,
    /// The change is then of this run's own record, and conditional on that.
    speculative: Option<Run>,
    record_revision: String,
}

/// What a change is about, and the other records that it needs.
#[derive(Clone, Copy)]
pub(crate) struct About<'a> {
    pub name: &'a WorkspaceName,
    /// A speculative run is changed apart from its workspace.
    pub run: Option<&'a RunId>,
    pub job: Option<&'a JobId>,
    pub related: Option<&'a Key>,
}

impl<'a> From<&'a WorkspaceName> for About<'a> {
    fn from(name: &'a WorkspaceName) -> Self {
        Self { name, run: None, job: None, related: None }
    }
}

impl Subject {
    fn revisions(&self) -> &[String] {
        self.speculative.as_ref().and_then(|run| run.speculation.as_ref()).map_or(&self.revisions, |own| &own.revisions)
    }
}

/// A change of one workspace, and the other records that stand or fall with it.
#[derive(Clone, Deref, DerefMut)]
pub(crate) struct Transaction {
    #[deref]
    #[deref_mut]
    change: Change,
    pub writes: Vec<Write>,
    /// They must not land after another change, even if the workspace itself stays as it is.
    guards_writes: bool,
    /// The item is written even if it stays as it is, so that whoever decided before this change decides again.
    pub is_barrier: bool,
    /// The body of another record that the decision needs, read after the workspace.
    related: Option<String>,
    /// The one that a request was about, for its job's record.
    pub instance: Option<InstanceId>,
    /// Besides those of the runs' steps.
    pub events: Vec<Event>,
}

impl Transaction {
    pub fn write_guarded(&mut self, writes: &[Write]) {
        self.writes.extend_from_slice(writes);
        self.guards_writes = true;
    }

    /// The related record, if it exists.
    pub fn related<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.related.as_ref().map(|body| layout::decode("a record", body.as_bytes())).transpose()
    }
}

/// One attempt's writes, and what follows if they land.
struct Attempt<T> {
    revision: String,
    result: Result<T>,
    wake_ups: Vec<WakeUp>,
    frees_drift_runs: bool,
    batch: Option<EventBatch>,
    /// The phase of a slot that it frees.
    freed: Option<Phase>,
    /// Those of the runs that it brings to rest.
    rollouts: BTreeSet<RolloutId>,
}

impl Ledger {
    pub(crate) async fn item(&self, name: &WorkspaceName) -> Result<(Workspace, Vec<String>)> {
        let unborn = || (Workspace { deleted: true, ..Workspace::new(name.clone()) }, Vec::new());
        Ok(self.read(&layout::workspace(name)).await?.map_or_else(unborn, Item::into_parts))
    }

    pub(crate) async fn subject(&self, name: &WorkspaceName, run: Option<&RunId>) -> Result<Subject> {
        let (workspace, revisions) = self.item(name).await?;
        let stored = match run.filter(|run| workspace.open_run(run).is_none()) {
            Some(run) => self.store.records.get(&layout::run(run)).await?,
            None => None,
        };
        let run = stored.as_ref().map(|record| layout::decode::<Run>("a run", record.body.as_bytes())).transpose()?;
        let record_revision = stored.map(|record| record.revision).unwrap_or_default();
        Ok(Subject { workspace, revisions, speculative: run.filter(|run| run.speculation.is_some()), record_revision })
    }

    pub(crate) fn change_of(&self, Subject { workspace, speculative, .. }: Subject) -> Change {
        let change = match speculative {
            Some(run) => Change::speculating(workspace, &run, self.now()),
            None => Change::new(workspace, self.now()),
        };
        Change { uptime: self.uptime(), ..change }
    }

    /// Runs `decide` on the workspace as it is now and stores what it changed, again and again until no other writer
    /// is in between. When `decide` fails, only what had expired is stored.
    pub(crate) async fn change<T>(
        &self,
        name: &WorkspaceName,
        decide: impl Fn(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        self.change_about(name.into(), |change, _| decide(change)).await
    }

    /// The same, on the workspace as that run has it.
    pub(crate) async fn change_run<T>(&self, run: &RunId, decide: impl Fn(&mut Transaction) -> Result<T>) -> Result<T> {
        self.change_about(About { run: Some(run), ..(&run.workspace()).into() }, |change, _| decide(change)).await
    }

    /// As [`Self::change`], and `decide` also sees the job's record and the `related` one, where they exist.
    pub(crate) async fn change_about<T>(
        &self,
        about: About<'_>,
        decide: impl Fn(&mut Transaction, Option<JobRecord>) -> Result<T>,
    ) -> Result<T> {
        let mut sent = Vec::new();
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(LONGEST_PAUSE).with_jitter();
        let (mut pauses, mut conflicts, mut outages) = (pauses.without_max_times().build(), 0, 0);
        let landed = loop {
            match self.attempt(about, &decide, &mut sent).await {
                Ok(landed) => break landed,
                Err(Error::Store(StoreError::Conflict)) if conflicts < MAX_CONFLICTS => conflicts += 1,
                Err(Error::Store(StoreError::Unavailable { .. })) if outages < MAX_OUTAGES => outages += 1,
                Err(error) => return Err(error),
            }
            tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        };
        if let Some(phase) = landed.freed {
            self.wake_next_in_line(phase).await;
        }
        for wake_up in &landed.wake_ups {
            self.wake(wake_up).await;
        }
        if landed.frees_drift_runs {
            self.speculative().wake_drift_runs(about.name).await;
        }
        for rollout in &landed.rollouts {
            self.rollouts().wake(rollout).await;
        }
        if let Some(batch) = &landed.batch {
            self.announce(batch).await;
        }
        landed.result
    }

    async fn attempt<T>(
        &self,
        About { name, run, job, related }: About<'_>,
        decide: &impl Fn(&mut Transaction, Option<JobRecord>) -> Result<T>,
        sent: &mut Vec<Attempt<T>>,
    ) -> Result<Attempt<T>> {
        let subject = self.subject(name, run).await?;
        if let Some(position) = sent.iter().position(|attempt| subject.revisions().contains(&attempt.revision)) {
            return Ok(sent.swap_remove(position));
        }
        let earlier_job = match job {
            Some(id) => self.inbox().job(name, id).await?,
            None => None,
        };

        let mut change = self.change_of(subject.clone());
        let before = change.workspace.clone();
        if before.deleted {
            change.defaults = Defaults::of(&self.workspaces().defaults().await?, name);
        }
        let related = match related {
            Some(key) => self.store.records.get(key).await?.map(|record| record.body),
            None => None,
        };
        let mut change = Transaction {
            change,
            writes: Vec::new(),
            guards_writes: false,
            is_barrier: false,
            related,
            instance: None,
            events: Vec::new(),
        };
        let was_next = change.next_to_start();
        change.expire();
        let expired = change.clone();
        let result = decide(&mut change, earlier_job).inspect_err(|_| change = expired);
        let started = change.speculative.iter().filter(|run| run.not_before.is_none());
        let mut wake_ups = Vec::from_iter(started.map(|run| WakeUp { phase: Phase::Plan, run: run.id.clone() }));
        wake_ups.extend(change.next_to_start().filter(|next| Some(next) != was_next.as_ref()));
        let frees_drift_runs = before.holds_drift_back() && !change.workspace.holds_drift_back();
        let revision = layout::random_id();
        let batch = EventBatch::of(&before, &change, &revision, &change.events);
        change.writes.extend(batch.as_ref().map(EventBatch::write).transpose()?);
        let freed = before.slot().filter(|slot| change.workspace.slot() != Some(*slot)).map(|slot| slot.phase);
        let is_news = |run: &&Run| before.open_run(&run.id).is_none_or(|earlier| earlier.status != run.status);
        let resting = change.workspace.open_runs.iter().filter(|run| run.status.is_at_rest()).filter(is_news);
        let resting = resting.chain(&change.ended).chain(&change.amended);
        let rollouts = resting.filter_map(|run| run.rollout.clone()).collect();
        let attempt = Attempt { revision, result, wake_ups, frees_drift_runs, batch, freed, rollouts };

        let writes = writes(&subject, &before, change, &attempt.revision)?;
        if !writes.is_empty()
            && let Err(error) = self.store.records.transact(&writes).await
        {
            sent.push(attempt);
            return Err(error.into());
        }
        Ok(attempt)
    }

    /// The sweep replaces a wake-up that is lost.
    pub(crate) async fn wake(&self, WakeUp { phase, run }: &WakeUp) {
        // A message that a worker failed on holds up its group, so each has one of its own.
        if let Err(error) =
            self.store.queues.send(Queue::Work(*phase), &layout::random_id(), &wake_up_message(run)).await
        {
            let _span = tracing::info_span!("run", workspace = %run.workspace(), %run).entered();
            tracing::warn!(%error, "could not wake a worker; the sweep will");
        }
    }

    /// Wakes the oldest run that found no slot. The sweep wakes them all.
    pub(crate) async fn wake_next_in_line(&self, phase: Phase) {
        let first = self.read_range::<RunId>(&layout::ascending(layout::line(phase), None, 1)).await;
        let Some((place, run)) = first.unwrap_or_default().pop() else { return };
        if self.write(&[Write::Delete(layout::key(layout::line(phase), place))]).await.is_ok() {
            self.wake(&WakeUp { phase, run }).await;
        }
    }
}

fn writes(subject: &Subject, before: &Workspace, change: Transaction, revision: &str) -> Result<Vec<Write>> {
    let Transaction { change, mut writes, guards_writes, is_barrier, .. } = change;
    let workspace = &change.workspace;
    if workspace == before && change.ended.is_empty() && !is_barrier {
        let seen = subject.revisions.first().filter(|_| guards_writes);
        writes.extend(seen.map(|seen| Write::Check(layout::workspace(&workspace.name), seen.clone())));
        return Ok(writes);
    }
    if before.slot() != workspace.slot() {
        writes.extend(before.slot().map(|slot| Write::Delete(layout::slot(slot))));
        if let Some((slot, handover)) = workspace.slot().zip(workspace.handover.as_ref()) {
            writes.push(put(layout::slot(slot), &handover.run, Expect::Absent)?);
        }
    }
    for run in &change.speculative {
        writes.extend([put(layout::run(&run.id), run, Expect::Anything)?, listing(run)?]);
        writes.push(put(layout::listed_run(&run.id), &run.id, Expect::Anything)?);
    }
    match &subject.speculative {
        Some(earlier) => {
            let run = change.speculative_record(earlier, following(subject.revisions(), revision));
            writes.extend((!run.is_speculating()).then(|| listing(&run)).transpose()?);
            let record =
                Record { key: layout::run(&run.id), revision: revision.to_owned(), body: layout::encode(&run)? };
            writes.push(Write::Put(record, Expect::Revision(subject.record_revision.clone())));
            writes.extend(change.findings().map(|found| item_write(found, &subject.revisions, revision)).transpose()?);
        }
        None => {
            writes.extend(dependent_writes(before, &change)?);
            writes.push(item_write(change.workspace, &subject.revisions, revision)?);
        }
    }
    Ok(writes)
}

/// The records that follow from a workspace's item.
fn dependent_writes(
    before: &Workspace,
    Change { workspace, ended, amended, versions, .. }: &Change,
) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    for run in workspace.open_runs.iter().filter(|run| before.open_run(&run.id) != Some(run)).chain(ended) {
        writes.push(put(layout::run(&run.id), run, Expect::Anything)?);
        if before.open_run(&run.id).is_none() {
            writes.push(put(layout::listed_run(&run.id), &run.id, Expect::Anything)?);
        }
    }
    for run in amended {
        writes.push(put(layout::run(&run.id), run, Expect::Anything)?);
    }
    for state in versions {
        writes.push(put(layout::state_version(&workspace.name, state.version), state, Expect::Absent)?);
    }
    for place in before.former_places.symmetric_difference(&workspace.former_places) {
        let (key, is_new) = (layout::former_place(place, &workspace.name), workspace.former_places.contains(place));
        writes.push(if is_new { put(key, &(place, &workspace.name), Expect::Anything)? } else { Write::Delete(key) });
    }
    let lists = [
        (layout::WORKSPACES, !before.deleted, !workspace.deleted),
        (layout::UNINDEXED, !before.is_indexed(), !workspace.is_indexed()),
    ];
    for (list, _, is_listed) in lists.into_iter().filter(|(_, was_listed, is_listed)| was_listed != is_listed) {
        let key = layout::key(list, workspace.name.as_str());
        writes.push(if is_listed { put(key, &workspace.name, Expect::Anything)? } else { Write::Delete(key) });
    }
    Ok(writes)
}

fn item_write(workspace: Workspace, revisions: &[String], revision: &str) -> Result<Write> {
    // A worker of an older release would take a newer format for a lost lease, and kill its engine.
    let format = if workspace.has_older_worker() { layout::FIRST_FORMAT } else { WORKSPACE_FORMAT };
    let expect = revisions.first().cloned().map_or(Expect::Absent, Expect::Revision);
    let key = layout::workspace(&workspace.name);
    let body = layout::encode_as(format, &Item { workspace, revisions: following(revisions, revision) })?;
    Ok(Write::Put(Record { key, revision: revision.to_owned(), body }, expect))
}

fn following(revisions: &[String], revision: &str) -> Vec<String> {
    [revision.to_owned()].into_iter().chain(revisions.iter().cloned()).take(REMEMBERED_REVISIONS).collect()
}

/// In the list of speculative runs.
fn listing(run: &Run) -> Result<Write> {
    let key = layout::speculative_run(&run.id);
    if run.is_speculating() { put(key, &(&run.id, run.mode), Expect::Anything) } else { Ok(Write::Delete(key)) }
}
