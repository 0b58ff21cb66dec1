//! A runner's changes to the records beside its workspace's own.

use std::collections::BTreeSet;

use furrow_shared::model::{Mode, Secret, SecretKind, Vault, Workspace, is_name};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Work;
use furrow_store::{Bucket, Expect, Write};

use super::Served;
use super::scope::Scope;
use crate::layout::{self, put};
use crate::transaction::{RECORDS_PER_CHANGE, Transaction};
use crate::{Amendment, Result};

impl Served {
    pub(super) async fn amend(&self, scope: &Scope, amendment: Amendment) -> Result<()> {
        let (name, secrets, workspace) = (&self.name, self.ledger().secrets(), &scope.workspace);
        let (is_of_instances, is_applying) = (workspace.takes_faults_from(scope.work), scope.work == Work::Apply);
        let is_edit = workspace.open_run(&self.run).is_some_and(|run| run.mode == Mode::State);
        match amendment {
            Amendment::SetAside(faults) if is_of_instances => {
                let writes = faults.iter().map(|(id, fault)| put(layout::fault(name, id), fault, Expect::Anything));
                self.write(&writes.collect::<Result<Vec<_>>>()?).await
            }
            Amendment::Forget { instances, faults } if is_of_instances => {
                let mut writes = Vec::from_iter(instances.iter().map(|id| Write::Delete(layout::instance(name, id))));
                writes.extend(instances.iter().chain(&faults).map(|id| Write::Delete(layout::fault(name, id))));
                self.write(&writes).await
            }
            // Only the listing is fenced, which is enough to keep it from displacing a successor's value.
            Amendment::StoreMaterial { task, serial, made } if is_applying && task.split('.').all(is_name) => {
                let secret = Secret {
                    workspace: Some(name.clone()),
                    on: None,
                    apply_only: false,
                    kind: SecretKind::Task,
                    name: Vault::stored_name(&task, serial),
                    set_at: self.ledger().now(),
                    set_by: format!("run {}", self.run),
                };
                self.write(&[secrets.store_value(&secret, &made).await?]).await
            }
            Amendment::EraseMaterial { task } if is_applying => secrets.erase_material(name, &task).await.map(drop),
            // A preview would choose whom later runs trust.
            Amendment::RememberHostKeys(_) if scope.work == Work::Preview => Ok(()),
            Amendment::RememberHostKeys(seen) => secrets.remember_host_keys(name, seen).await,
            Amendment::EraseStateVersions(numbers) if is_applying && is_edit => {
                self.erase_state_versions(workspace, &numbers).await
            }
            _ => Err(scope.refusal("change those records").into()),
        }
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
    async fn erase_state_versions(&self, workspace: &Workspace, numbers: &BTreeSet<u64>) -> Result<()> {
        let (ledger, name) = (self.ledger(), &self.name);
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
                self.scope().await?;
                ledger.views().delete(Bucket::State, keys.into_iter().chain(view).collect()).await?;
            }
            self.write(&[Write::Delete(layout::state_version(name, state.version))]).await?;
        }
        Ok(())
    }
}
