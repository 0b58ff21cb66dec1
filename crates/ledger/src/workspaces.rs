//! Reading, configuring and deleting workspaces. A deletion or a purge that stops halfway is finished by asking again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use furrow_shared::model::{EventType, Pause, Principal, Rights, Run, Workspace, WorkspaceName};
use furrow_shared::rules::no_workspace;
use furrow_store::{Bucket, Write};

use crate::ledger::Workspaces;
use crate::outbox::{audit_event, audit_record};
use crate::transaction::{RECORDS_PER_CHANGE, Transaction};
use crate::{Result, layout};

/// Well within the 29 seconds that the API allows.
const PURGE_TIME: Duration = Duration::from_secs(15);
const LEAVING_PAUSE: Duration = Duration::from_millis(500);
const OBJECTS_PER_STEP: usize = 1000;

impl Workspaces<'_> {
    pub async fn find(self, name: &WorkspaceName) -> Result<Option<Workspace>> {
        Ok(Some(self.any(name).await?).filter(|workspace| !workspace.deleted))
    }

    pub async fn get(self, name: &WorkspaceName) -> Result<Workspace> {
        Ok(self.find(name).await?.ok_or_else(|| no_workspace(name))?)
    }

    pub async fn names(self, after: Option<String>, limit: usize) -> Result<Vec<WorkspaceName>> {
        self.ledger.read_values(&layout::ascending(layout::WORKSPACES, after, limit)).await
    }

    pub async fn all_names(self) -> Result<Vec<WorkspaceName>> {
        self.names(None, layout::NO_LIMIT).await
    }

    /// What is known under this name, whether or not such a workspace exists now.
    pub async fn any(self, name: &WorkspaceName) -> Result<Workspace> {
        Ok(self.ledger.item(name).await?.0)
    }

    /// Those that the caller may read.
    pub async fn names_for(self, rights: &Rights) -> Result<Vec<WorkspaceName>> {
        Ok(self.all_names().await?.into_iter().filter(|name| rights.may_read(name)).collect())
    }

    pub async fn configure(
        self,
        name: &WorkspaceName,
        pairs: &BTreeMap<String, String>,
        by: &Rights,
    ) -> Result<Workspace> {
        self.change_settings(name, by, |change| Ok(change.configure(pairs)?)).await
    }

    /// For an engine whose `cloud` block spells its name so, and gives it these tags.
    pub async fn adopt(self, name: &WorkspaceName, spelling: &str, tags: &[String], by: &Rights) -> Result<Workspace> {
        self.change_settings(name, by, |change| Ok(change.adopt(spelling, tags)?)).await
    }

    async fn change_settings(
        self,
        name: &WorkspaceName,
        by: &Rights,
        edit: impl Fn(&mut Transaction) -> Result<()>,
    ) -> Result<Workspace> {
        let configure = |change: &mut Transaction| {
            change.create_if_new()?;
            let old = change.workspace.settings.clone();
            edit(change)?;
            if change.workspace.settings.paused && !old.paused {
                change.workspace.pause = Some(Pause { by: by.who.actor(), since: change.now });
            }
            let mut shown = Vec::new();
            for (key, value) in change.workspace.settings.changes_from(&old) {
                by.require_for_setting(&key)?;
                shown.push(value.map_or(key.clone(), |value| format!("{key}={value}")));
            }
            if !shown.is_empty() {
                let entry = self.ledger.audit().entry(&by.who, "set-settings", name.into(), &shown.join(" "));
                change.writes.push(audit_record(&entry)?);
                change.events.push(audit_event(EventType::Setting, entry));
            }
            Ok(change.workspace.clone())
        };
        self.ledger.change(name, configure).await
    }

    pub async fn lock(self, name: &WorkspaceName, by: &Principal) -> Result<Workspace> {
        self.ledger.change(name, |change| Ok(change.lock(by).map(|()| change.workspace.clone())?)).await
    }

    pub async fn unlock(self, name: &WorkspaceName, by: &Principal, force: bool) -> Result<Workspace> {
        let unlock = |change: &mut Transaction| {
            let lock = change.unlock(by, force)?;
            if force {
                change.writes.push(audit_record(&self.ledger.audit().entry(by, "unlock", name.into(), &lock.owner))?);
            }
            Ok(change.workspace.clone())
        };
        self.ledger.change(name, unlock).await
    }

    pub async fn reserve(self, name: &WorkspaceName, owner: &str, by: &Principal) -> Result<()> {
        self.ledger.change(name, |change| Ok(change.reserve(owner, by)?)).await
    }

    /// Another owner's reservation stays.
    pub async fn unreserve(self, name: &WorkspaceName, owner: &str) -> Result<()> {
        let free = |change: &mut Transaction| {
            change.unreserve(owner);
            Ok(())
        };
        self.ledger.change(name, free).await
    }

    /// Its secrets, saved plans and sealed values go with it. Its states and runs stay, and no namesake sees them.
    pub async fn delete(self, name: &WorkspaceName) -> Result<()> {
        let found = self.any(name).await?;
        let mut sealed =
            self.ledger.objects().list(Bucket::State, &layout::sealed_parts(name), None, usize::MAX).await?;
        let is_half_done =
            found.deleted && !(sealed.is_empty() && self.ledger.secrets().of(Some(name)).await?.is_empty());
        let delete = |change: &mut Transaction| {
            if !(is_half_done && change.workspace.deleted) {
                change.delete()?;
            }
            Ok(change.workspace.life)
        };
        let namesakes = format!("{}{}/", layout::sealed_parts(name), self.ledger.change(name, delete).await?);
        self.ledger.secrets().delete_all_of(name).await?;
        self.ledger.speculative().expire_all(name).await?;
        self.ledger.upkeep().clear_snapshots(name).await?;
        sealed.retain(|key| !key.starts_with(&namesakes));
        self.ledger.views().delete(Bucket::State, sealed).await
    }

    /// Deletes the workspace if it exists, and erases all but the records of its jobs, which keep a message that comes
    /// twice from starting it anew. Returns whether there is more to do.
    pub async fn purge(self, name: &WorkspaceName) -> Result<bool> {
        let begin = |change: &mut Transaction| {
            if !change.workspace.deleted || change.workspace.life == 0 {
                change.delete()?;
            }
            change.workspace.purging = true;
            Ok(change.workspace.life)
        };
        let (started, life) = (Instant::now(), self.ledger.change(name, begin).await?);
        self.ledger.secrets().delete_all_of(name).await?;
        while started.elapsed() < PURGE_TIME {
            if !self.purge_some(name, life).await? {
                let end = |change: &mut Transaction| {
                    change.workspace.purging &= change.workspace.life != life;
                    Ok(false)
                };
                return self.ledger.change(name, end).await;
            }
        }
        Ok(true)
    }

    /// False once nothing is left. What it finds is erased only if no namesake has started since.
    async fn purge_some(self, name: &WorkspaceName, life: u64) -> Result<bool> {
        // Such a run's record is all that knows of its runner's slot.
        if self.any(name).await?.purging && self.ledger.speculative().expire_all(name).await? {
            tokio::time::sleep(LEAVING_PAUSE).await;
            return Ok(true);
        }
        // The index is emptied by the views.
        if !self.any(name).await?.is_indexed() {
            let updated = tokio::time::timeout(PURGE_TIME / 2, self.ledger.index().update(name)).await;
            return updated.unwrap_or(Ok(())).map(|()| true);
        }
        let erase = async |writes: &[Write]| {
            let erase = |change: &mut Transaction| {
                let goes_on = change.workspace.purging && change.workspace.life == life;
                change.write_guarded(if goes_on { writes } else { &[] });
                Ok(goes_on)
            };
            self.ledger.change(name, erase).await
        };
        let first = |partition: String| layout::ascending(partition, None, RECORDS_PER_CHANGE / 2);
        let runs: Vec<(_, Run)> = self.ledger.read_range(&first(layout::runs(name))).await?;
        for rollout in runs.iter().filter_map(|(_, run)| run.rollout.as_ref()) {
            self.ledger.rollouts().forget(rollout).await?;
        }
        let mut keys =
            Vec::from_iter(runs.iter().flat_map(|(_, run)| [layout::run(&run.id), layout::listed_run(&run.id)]));
        for partition in
            [layout::releases, layout::state_versions, layout::instances, layout::faults, layout::host_keys]
        {
            if keys.is_empty() {
                let records = self.ledger.store.records.query(&first(partition(name))).await?;
                keys.extend(records.into_iter().map(|record| record.key));
            }
        }
        if !keys.is_empty() {
            return erase(&Vec::from_iter(keys.into_iter().map(Write::Delete))).await;
        }
        let private = layout::private_folders(name).map(|prefix| (Bucket::State, prefix));
        for (bucket, prefix) in private.into_iter().chain([(Bucket::Artifacts, format!("{name}/"))]) {
            let keys = self.ledger.objects().list(bucket, &prefix, None, OBJECTS_PER_STEP).await?;
            if !keys.is_empty() {
                if !erase(&[]).await? {
                    return Ok(false);
                }
                return self.ledger.views().delete(bucket, keys).await.map(|()| true);
            }
        }
        Ok(false)
    }
}
