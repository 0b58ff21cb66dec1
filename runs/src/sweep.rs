//! Repairs one workspace after whatever was lost: a worker, a ring or a build.

use std::collections::BTreeSet;

use furrow_shared::name::{RunId, WorkspaceName};
use furrow_store::Bucket;
use futures::{StreamExt, TryStreamExt, stream};

use crate::rules::Change;
use crate::{Ledger, Result, layout};

impl Ledger {
    /// Lets what has expired expire, queues the scheduled runs that are due, and rings for a run that could be working
    /// but is not. Returns whether the workspace is held.
    pub async fn repair(&self, name: &WorkspaceName) -> Result<bool> {
        // A ring too many costs one read, so there is no need to know whether the first is still on its way.
        let schedule = |change: &mut Change| {
            change.reconcile();
            change.look_for_drift();
            Ok((change.next_to_start(), change.workspace.hold.is_some()))
        };
        let (ring, is_held) = self.change(name, schedule).await?;
        if let Some(ring) = ring {
            self.ring(&ring).await;
        }
        Ok(is_held)
    }

    /// Lets what has expired expire. Returns the run whose state now waits for a worker to repair it.
    pub async fn expire(&self, name: &WorkspaceName) -> Result<Option<RunId>> {
        self.change(name, |change| {
            let dead =
                change.workspace.open_runs.iter().find(|run| run.awaits_repair && change.workspace.lease.is_none());
            Ok(dead.map(|run| run.id.clone()))
        })
        .await
    }

    /// One listing for all, because most workspaces have none and S3 bills for each listing.
    pub async fn workspaces_with_snapshots(&self) -> Result<BTreeSet<WorkspaceName>> {
        let keys = self.objects().list(Bucket::State, layout::SNAPSHOTS, None, usize::MAX).await?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(layout::SNAPSHOTS)?.split('/').next()?.parse().ok()).collect())
    }

    /// Deletes the saved plans and journals, secrets and all, of runs that have ended.
    pub async fn clear_snapshots(&self, name: &WorkspaceName) -> Result<()> {
        let prefix = layout::snapshots(name);
        // Listed first: a run is open before its snapshot exists, so one that is not open afterwards has ended.
        let keys = self.objects().list(Bucket::State, &prefix, None, 10_000).await?;
        if keys.is_empty() {
            return Ok(());
        }
        let open = self.find_workspace(name).await?.map(|workspace| workspace.open_runs).unwrap_or_default();
        let ended = keys.iter().filter(|key| !open.iter().any(|run| key.starts_with(&format!("{prefix}{}/", run.id))));
        let deletions = Vec::from_iter(ended.map(|key| self.objects().delete(Bucket::State, key)));
        Ok(stream::iter(deletions).buffer_unordered(16).try_collect().await?)
    }
}
