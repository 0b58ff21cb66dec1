//! The port, served by a ledger in the same process.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use furrow_shared::model::{
    Release, ReleaseName, Run, RunId, Secret, SecretKind, StateVersion, Vault, Workspace, WorkspaceName,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Signal, Standing, Update};
use furrow_store::{Bucket, Expect, Objects, Write};

use crate::layout::{self, put};
use crate::transaction::{RECORDS_PER_CHANGE, Transaction};
use crate::{Amendment, Error, Ledger, Port, Result, RunSecrets};

const RECENT_STATES: usize = 1000;

pub(crate) struct FencedPort {
    pub ledger: Ledger,
    pub name: WorkspaceName,
    pub run: RunId,
    pub fence: u64,
    pub lease_time: Duration,
}

#[async_trait]
impl Port for FencedPort {
    async fn workspace(&self) -> Result<Workspace> {
        self.ledger.workspaces().get(&self.name).await
    }

    async fn run(&self, id: &RunId) -> Result<Run> {
        if id.workspace() != self.name {
            return Err(Refusal::forbidden(format!("run {id} is of another workspace")).into());
        }
        self.ledger.runs().get(id).await
    }

    async fn release(&self, name: &ReleaseName) -> Result<Release> {
        self.ledger.releases().get(&self.workspace().await?, name).await
    }

    async fn state_version(&self, version: u64) -> Result<StateVersion> {
        self.ledger.states().in_history(&self.name, Some(version), false).await
    }

    async fn recent_states(&self) -> Result<Vec<String>> {
        let versions = self.ledger.states().page(&self.name, None, RECENT_STATES).await?;
        Ok(versions.into_iter().map(|(_, state)| state.sha256).collect())
    }

    async fn instances(&self) -> Result<Vec<Standing>> {
        self.ledger.instances().all(&self.name).await
    }

    async fn secrets(&self) -> Result<RunSecrets> {
        self.ledger.secrets().for_run(&self.name).await
    }

    async fn manager_of(&self, r#type: &str, id: &str) -> Result<Option<(WorkspaceName, String)>> {
        self.ledger.index().manager_of(r#type, id, &self.name).await
    }

    async fn update(&self, update: Update) -> Result<Signal> {
        self.change(|change| Ok(change.update(&self.run, self.lease_time, update.clone())?)).await
    }

    async fn amend(&self, amendment: Amendment) -> Result<()> {
        let (name, secrets) = (&self.name, self.ledger.secrets());
        match amendment {
            Amendment::SetAside(faults) => {
                let writes = faults.iter().map(|(id, fault)| put(layout::fault(name, id), fault, Expect::Anything));
                self.write(&writes.collect::<Result<Vec<_>>>()?).await
            }
            Amendment::Forget { instances, faults } => {
                let mut writes = Vec::from_iter(instances.iter().map(|id| Write::Delete(layout::instance(name, id))));
                writes.extend(instances.iter().chain(&faults).map(|id| Write::Delete(layout::fault(name, id))));
                self.write(&writes).await
            }
            // Only the listing is fenced, which is enough to keep it from displacing a successor's value.
            Amendment::StoreMaterial { task, serial, made } => {
                let (workspace, name) = (Some(name.clone()), Vault::stored_name(&task, serial));
                let (set_at, set_by) = (self.ledger.now(), format!("run {}", self.run));
                let secret = Secret { workspace, kind: SecretKind::Task, name, set_at, set_by };
                self.write(&[secrets.store_value(&secret, &made).await?]).await
            }
            Amendment::EraseMaterial { task } => {
                self.update(Update::Renew).await?;
                secrets.erase_material(name, &task).await.map(drop)
            }
            Amendment::RememberHostKeys(seen) => secrets.remember_host_keys(name, seen).await,
            Amendment::EraseStateVersions(numbers) => self.erase_state_versions(&numbers).await,
        }
    }

    fn objects(&self) -> &dyn Objects {
        self.ledger.objects()
    }
}

impl FencedPort {
    async fn change<T>(&self, decide: impl Fn(&mut Transaction) -> Result<T>) -> Result<T> {
        let fenced = |change: &mut Transaction| {
            #[cfg(test)]
            if crate::simulation::FENCE_REMOVED.get() {
                return decide(change);
            }
            if change.is_leased_under(self.fence) { decide(change) } else { Err(Error::LeaseLost) }
        };
        self.ledger.change(&self.name, fenced).await
    }

    async fn write(&self, writes: &[Write]) -> Result<()> {
        for batch in writes.chunks(RECORDS_PER_CHANGE) {
            let write = |change: &mut Transaction| {
                change.write_guarded(batch);
                Ok(())
            };
            self.change(write).await?;
        }
        Ok(())
    }

    /// Under the lease, because a state that is saved meanwhile may have the same bytes, and so the same object.
    async fn erase_state_versions(&self, numbers: &BTreeSet<u64>) -> Result<()> {
        let (ledger, name, workspace) = (&self.ledger, &self.name, self.workspace().await?);
        if workspace.hold.is_some() {
            return Err(Refusal::conflict(format!("`{name}` is held; run `furrow recover -w {name}` first")).into());
        }
        if numbers.contains(&workspace.state_version()) {
            return Err(Refusal::conflict("that is the current state, which is never pruned; name earlier ones").into());
        }
        for number in numbers {
            ledger.states().get(name, *number).await?;
        }
        // The index may still need an earlier state's view.
        ledger.index().update(name).await?;
        let all = ledger.states().page(name, None, layout::NO_LIMIT).await?.into_iter().map(|(_, state)| state);
        let (going, staying): (Vec<_>, Vec<_>) = all.partition(|state| numbers.contains(&state.version));
        let indexed = ledger.workspaces().any(name).await?.indexed_states;
        for state in going {
            if !staying.iter().any(|other| other.sha256 == state.sha256) {
                let view =
                    (!indexed.contains(&Some(state.sha256.clone()))).then(|| layout::resources(name, &state.sha256));
                let keys = [layout::state, layout::outputs, layout::traces].map(|key| key(name, &state.sha256));
                self.update(Update::Renew).await?;
                ledger.views().delete(Bucket::State, keys.into_iter().chain(view).collect()).await?;
            }
            self.write(&[Write::Delete(layout::state_version(name, state.version))]).await?;
        }
        Ok(())
    }
}
