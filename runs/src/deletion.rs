//! Deleting a workspace, and erasing what it leaves. Either is finished by asking again.

use std::time::{Duration, Instant};

use furrow_shared::name::WorkspaceName;
use furrow_shared::run::Run;
use furrow_store::{Bucket, Range, Write};
use futures::{StreamExt, TryStreamExt, stream};

use crate::rules::Change;
use crate::transaction::RECORDS_PER_CHANGE;
use crate::{Ledger, Result, layout};

/// Well within the 29 seconds that the API allows.
const PURGE_TIME: Duration = Duration::from_secs(15);
const OBJECTS_PER_STEP: usize = 1000;

impl Ledger {
    /// Its secrets, saved plans and sealed values go with it. Its states and runs stay, and no namesake sees them.
    pub async fn delete_workspace(&self, name: &WorkspaceName) -> Result<()> {
        let found = self.any_workspace(name).await?;
        let mut sealed = self.objects().list(Bucket::State, &layout::sealed_parts(name), None, usize::MAX).await?;
        let is_half_done = found.deleted && !(sealed.is_empty() && self.secrets_of(Some(name)).await?.is_empty());
        let delete = |change: &mut Change| {
            if !(is_half_done && change.workspace.deleted) {
                change.delete()?;
            }
            Ok(change.workspace.life)
        };
        let namesakes = format!("{}{}/", layout::sealed_parts(name), self.change(name, delete).await?);
        self.delete_secrets_of(name).await?;
        self.clear_snapshots(name).await?;
        sealed.retain(|key| !key.starts_with(&namesakes));
        self.delete_objects(Bucket::State, sealed).await
    }

    /// Deletes the workspace if it exists, and erases all but the records of its jobs, which keep a message that comes
    /// twice from starting it anew. Returns whether there is more to do.
    pub async fn purge_workspace(&self, name: &WorkspaceName) -> Result<bool> {
        let begin = |change: &mut Change| {
            if !change.workspace.deleted || change.workspace.life == 0 {
                change.delete()?;
            }
            change.workspace.purging = true;
            Ok(change.workspace.life)
        };
        let (started, life) = (Instant::now(), self.change(name, begin).await?);
        self.delete_secrets_of(name).await?;
        while started.elapsed() < PURGE_TIME {
            if !self.purge_some(name, life).await? {
                let end = |change: &mut Change| {
                    change.workspace.purging &= change.workspace.life != life;
                    Ok(false)
                };
                return self.change(name, end).await;
            }
        }
        Ok(true)
    }

    /// False once nothing is left. What it finds is erased only if no namesake has started since.
    async fn purge_some(&self, name: &WorkspaceName, life: u64) -> Result<bool> {
        // The index is emptied by the views.
        if !self.any_workspace(name).await?.is_indexed() {
            return tokio::time::timeout(PURGE_TIME / 2, self.index(name)).await.unwrap_or(Ok(())).map(|()| true);
        }
        let erase = async |writes: &[Write]| {
            let erase = |change: &mut Change| {
                let goes_on = change.workspace.purging && change.workspace.life == life;
                change.write_guarded(if goes_on { writes } else { &[] });
                Ok(goes_on)
            };
            self.change(name, erase).await
        };
        let first = |partition| Range { partition, after: None, descending: false, limit: RECORDS_PER_CHANGE / 2 };
        let runs: Vec<(_, Run)> = self.read_range(&first(layout::runs(name))).await?;
        let mut keys =
            Vec::from_iter(runs.iter().flat_map(|(_, run)| [layout::run(&run.id), layout::listed_run(&run.id)]));
        for partition in [layout::releases, layout::state_versions, layout::instances, layout::faults] {
            if keys.is_empty() {
                keys.extend(
                    self.store.records.query(&first(partition(name))).await?.into_iter().map(|record| record.key),
                );
            }
        }
        if !keys.is_empty() {
            return erase(&Vec::from_iter(keys.into_iter().map(Write::Delete))).await;
        }
        let private = layout::private_folders(name).map(|prefix| (Bucket::State, prefix));
        for (bucket, prefix) in private.into_iter().chain([(Bucket::Artifacts, format!("{name}/"))]) {
            let keys = self.objects().list(bucket, &prefix, None, OBJECTS_PER_STEP).await?;
            if !keys.is_empty() {
                return if erase(&[]).await? {
                    self.delete_objects(bucket, keys).await.map(|()| true)
                } else {
                    Ok(false)
                };
            }
        }
        Ok(false)
    }

    pub(crate) async fn delete_objects(&self, bucket: Bucket, keys: Vec<String>) -> Result<()> {
        let delete = async |key: String| self.objects().delete(bucket, &key).await;
        Ok(stream::iter(keys).map(delete).buffer_unordered(32).try_collect().await?)
    }
}
