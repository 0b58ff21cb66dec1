//! Repairs one workspace after whatever was lost: a worker, a wake-up or a build.

use std::collections::BTreeSet;

use furrow_shared::model::{Mode, RunId, WorkspaceName};
use furrow_store::Bucket;

use crate::ledger::Upkeep;
use crate::transaction::Transaction;
use crate::{Result, layout};

/// Retention counts in days.
const PRUNE_EVERY: u64 = 6 * 60 * 60;

/// What is left to do for a workspace.
pub struct Repaired {
    pub is_held: bool,
    pub is_due_for_pruning: bool,
    pub has_unlisted_runs: bool,
}

impl Upkeep<'_> {
    /// Lets what has expired expire, queues the scheduled runs that are due, and wakes a worker for a run that could be working
    /// but is not.
    pub async fn repair(self, name: &WorkspaceName) -> Result<Repaired> {
        // A wake-up too many costs one read, so there is no need to know whether the first is still on its way.
        let schedule = |change: &mut Transaction| {
            change.reconcile();
            let workspace = &change.workspace;
            let repaired = Repaired {
                is_held: workspace.hold.is_some(),
                is_due_for_pruning: workspace.settings.retention.is_some()
                    && change.is_due(workspace.pruned_at, PRUNE_EVERY),
                has_unlisted_runs: workspace.unlisted_after.is_some(),
            };
            Ok((change.next_to_start(), change.is_due_for_drift(), repaired))
        };
        let (wake_up, is_due_for_drift, repaired) = self.ledger.change(name, schedule).await?;
        if let Some(wake_up) = wake_up {
            self.ledger.wake(&wake_up).await;
        }
        if is_due_for_drift && self.ledger.speculative().listed(name).await?.iter().all(|it| it.1 != Mode::Drift) {
            let look = |change: &mut Transaction| {
                change.look_for_drift();
                Ok(())
            };
            self.ledger.change(name, look).await?;
        }
        Ok(repaired)
    }

    /// Lets what has expired expire. Returns the run whose state now waits for a worker to repair it.
    pub async fn expire(self, name: &WorkspaceName) -> Result<Option<RunId>> {
        let find_dead = |change: &mut Transaction| {
            let workspace = &change.workspace;
            let dead = workspace.open_runs.iter().find(|run| run.awaits_repair && workspace.lease.is_none());
            Ok(dead.map(|run| run.id.clone()))
        };
        self.ledger.change(name, find_dead).await
    }

    /// One listing for all, because most workspaces have none and S3 bills for each listing.
    pub async fn workspaces_with_snapshots(self) -> Result<BTreeSet<WorkspaceName>> {
        let keys = self.ledger.objects().list(Bucket::State, layout::SNAPSHOTS, None, usize::MAX).await?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(layout::SNAPSHOTS)?.split('/').next()?.parse().ok()).collect())
    }

    /// Deletes the saved plans and journals, secrets and all, of runs that have ended.
    pub async fn clear_snapshots(self, name: &WorkspaceName) -> Result<()> {
        let prefix = layout::snapshots(name);
        // Listed first: a run is open before its snapshot exists, so one that is not open afterwards has ended.
        let keys = self.ledger.objects().list(Bucket::State, &prefix, None, 10_000).await?;
        if keys.is_empty() {
            return Ok(());
        }
        let open = self.ledger.workspaces().find(name).await?.map(|workspace| workspace.open_runs).unwrap_or_default();
        let mut folders = Vec::from_iter(open.iter().map(|run| format!("{prefix}{}/", run.id)));
        if keys.iter().any(|key| key.starts_with(&format!("{prefix}_"))) {
            folders.extend(self.ledger.rollouts().open().await?.iter().map(|id| format!("{prefix}_{id}/")));
        }
        let is_open = |key: &String| folders.iter().any(|folder| key.starts_with(folder));
        self.ledger.views().delete(Bucket::State, keys.into_iter().filter(|key| !is_open(key)).collect()).await
    }
}
