//! Turns a decision about one workspace into one conditional write, then rings for whatever can start.
//!
//! A change is conditional on the revision of the workspace item that it was decided on. The item holds the fence,
//! so a worker's write that checked the fence cannot land once another worker has taken the lease.

use std::time::Duration;

use furrow_shared::job::{self, JobRecord};
use furrow_shared::name::{JobId, WorkspaceName};
use furrow_shared::workspace::Workspace;
use furrow_store::{Expect, Key, Record, StoreError, Write};
use serde::{Deserialize, Serialize};

use crate::outbox::Parcel;
use crate::rules::{Change, Ring};
use crate::{Error, Ledger, Result, layout};

/// Leaves room in a transaction for the workspace's own records.
pub(crate) const RECORDS_PER_CHANGE: usize = 90;
const MAX_CONFLICTS: u32 = 60;
const MAX_OUTAGES: u32 = 4;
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

pub(crate) fn put<T: Serialize>(key: Key, value: &T, expect: Expect) -> Result<Write> {
    Ok(Write::Put(Record { key, revision: new_revision(), body: layout::encode(value)? }, expect))
}

fn new_revision() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// One attempt's writes, and what follows if they land.
struct Attempt<T> {
    revision: String,
    result: Result<T>,
    ring: Option<Ring>,
    parcel: Option<Parcel>,
}

impl Ledger {
    /// What is known under this name, whether or not such a workspace exists now.
    pub async fn any_workspace(&self, name: &WorkspaceName) -> Result<Workspace> {
        Ok(self.item(name).await?.0)
    }

    async fn item(&self, name: &WorkspaceName) -> Result<(Workspace, Vec<String>)> {
        let unborn = || (Workspace { deleted: true, ..Workspace::new(name.clone()) }, Vec::new());
        Ok(self.read(&layout::workspace(name)).await?.map_or_else(unborn, Item::into_parts))
    }

    /// Runs `decide` on the workspace as it is now and stores what it changed, again and again until no other writer
    /// is in between. When `decide` fails, only what had expired is stored.
    pub(crate) async fn change<T>(&self, name: &WorkspaceName, decide: impl Fn(&mut Change) -> Result<T>) -> Result<T> {
        self.change_for_job(name, None, None, |change, _| decide(change)).await
    }

    /// As [`Self::change`], and `decide` also sees the job's record and the `related` one, where they exist.
    pub(crate) async fn change_for_job<T>(
        &self,
        name: &WorkspaceName,
        job: Option<&JobId>,
        related: Option<&Key>,
        decide: impl Fn(&mut Change, Option<JobRecord>) -> Result<T>,
    ) -> Result<T> {
        let mut sent = Vec::new();
        let (mut conflicts, mut outages) = (0, 0);
        let landed = loop {
            match self.attempt(name, job, related, &decide, &mut sent).await {
                Ok(landed) => break landed,
                Err(Error::Store(StoreError::Conflict)) if conflicts < MAX_CONFLICTS => conflicts += 1,
                Err(Error::Store(StoreError::Unavailable { .. })) if outages < MAX_OUTAGES => outages += 1,
                Err(error) => return Err(error),
            }
            let longest = 4 << (conflicts + 2 * outages).min(6);
            tokio::time::sleep(Duration::from_millis(fastrand::u64(1..longest))).await;
        };
        if let Some(ring) = &landed.ring {
            self.ring(ring).await;
        }
        if let Some(parcel) = &landed.parcel {
            self.announce(parcel).await;
        }
        landed.result
    }

    async fn attempt<T>(
        &self,
        name: &WorkspaceName,
        job: Option<&JobId>,
        related: Option<&Key>,
        decide: &impl Fn(&mut Change, Option<JobRecord>) -> Result<T>,
        sent: &mut Vec<Attempt<T>>,
    ) -> Result<Attempt<T>> {
        let (before, revisions) = self.item(name).await?;
        if let Some(position) = sent.iter().position(|attempt| revisions.contains(&attempt.revision)) {
            return Ok(sent.swap_remove(position));
        }
        let earlier_job = match job {
            Some(id) => self.job(name, id).await?,
            None => None,
        };

        let mut change = Change::new(before.clone(), self.now());
        change.uptime = self.uptime();
        if let Some(key) = related {
            change.related = self.store.records.get(key).await?.map(|record| record.body);
        }
        let was_next = change.next_to_start();
        change.expire();
        let result = change.all_or_nothing(|change| decide(change, earlier_job));
        let ring = change.next_to_start().filter(|next| Some(next) != was_next.as_ref());
        let revision = new_revision();
        let parcel = Parcel::of(&before, &change, &revision);
        change.writes.extend(parcel.as_ref().map(Parcel::write).transpose()?);
        let attempt = Attempt { revision, result, ring, parcel };

        let writes = writes(&before, change, revisions, &attempt.revision)?;
        if !writes.is_empty()
            && let Err(error) = self.store.records.transact(&writes).await
        {
            sent.push(attempt);
            return Err(error.into());
        }
        Ok(attempt)
    }

    /// The sweep replaces a ring that is lost.
    pub(crate) async fn ring(&self, Ring { phase, run, workers_lost }: &Ring) {
        // A dead worker's message holds up its group, so each run has one of its own, and a new one after each death.
        let group = if *workers_lost == 0 { run.to_string() } else { format!("{run}.{workers_lost}") };
        if let Err(error) = self.store.queues.send(*phase, &group, &job::ring(run)).await {
            let _span = tracing::info_span!("run", workspace = %run.workspace(), %run).entered();
            tracing::warn!(%error, "could not ring; the sweep will");
        }
    }
}

fn writes(before: &Workspace, change: Change, mut revisions: Vec<String>, revision: &str) -> Result<Vec<Write>> {
    // A worker of an older release would take a newer format for a lost lease, and kill its engine.
    let format = if change.has_older_worker() { layout::FIRST_FORMAT } else { layout::FORMAT };
    let Change { workspace, ended, versions, mut writes, guards_writes, is_barrier, .. } = change;
    if workspace == *before && ended.is_empty() && !is_barrier {
        let seen = revisions.into_iter().next().filter(|_| guards_writes);
        writes.extend(seen.map(|seen| Write::Check(layout::workspace(&workspace.name), seen)));
        return Ok(writes);
    }
    for run in workspace.open_runs.iter().filter(|run| before.open_run(&run.id) != Some(run)).chain(&ended) {
        writes.push(put(layout::run(&run.id), run, Expect::Anything)?);
        if before.open_run(&run.id).is_none() {
            writes.push(put(layout::listed_run(&run.id), &run.id, Expect::Anything)?);
        }
    }
    for state in &versions {
        writes.push(put(layout::state_version(&workspace.name, state.version), state, Expect::Absent)?);
    }
    let lists = [
        (layout::WORKSPACES, !before.deleted, !workspace.deleted),
        (layout::UNINDEXED, !before.is_indexed(), !workspace.is_indexed()),
    ];
    for (list, _, is_listed) in lists.into_iter().filter(|(_, was_listed, is_listed)| was_listed != is_listed) {
        let key = layout::key(list, workspace.name.as_str());
        writes.push(if is_listed { put(key, &workspace.name, Expect::Anything)? } else { Write::Delete(key) });
    }
    let expect = revisions.first().cloned().map_or(Expect::Absent, Expect::Revision);
    revisions.insert(0, revision.to_owned());
    revisions.truncate(REMEMBERED_REVISIONS);
    let key = layout::workspace(&workspace.name);
    let body = layout::encode_as(format, &Item { workspace, revisions })?;
    writes.push(Write::Put(Record { key, revision: revision.to_owned(), body }, expect));
    Ok(writes)
}
