//! The apply's share of tasks: it makes the secrets and keypairs that its plan ordered, and no others.

use std::path::PathBuf;

use furrow_ledger::Amendment;
use furrow_shared::Timestamp;
use furrow_shared::model::{Mode, Vault};
use furrow_tasks::{Need, material_files};
use tokio::task::block_in_place;

use crate::{Initialised, JobError, Result, Workbench};

impl Workbench<'_> {
    /// Beside the saved plan, so it comes back with the snapshot.
    fn needs_file(&self) -> PathBuf {
        self.engine.directory.path().join("task-needs.json")
    }

    pub(super) fn write_needs(&self, needs: &[Need], vault: &Vault) -> Result<()> {
        for (name, value) in material_files(needs, vault) {
            let path = self.engine.directory.configuration().join(name);
            fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
            fs_err::write(path, value)?;
        }
        Ok(fs_err::write(self.needs_file(), serde_json::json!(needs).to_string())?)
    }
}

impl Initialised<'_> {
    /// What the restored plan needs. It is stale if any of it has been made or deleted since.
    pub async fn planned_needs(&self) -> Result<Vec<Need>> {
        if !self.needs_file().exists() {
            return Ok(Vec::new());
        }
        let needs: Vec<Need> = serde_json::from_slice(&fs_err::read(self.needs_file())?)
            .map_err(|_| JobError::stale("the plan was made by another version of furrow"))?;
        let vault = &self.session.secrets().await?.vault;
        match needs.iter().find(|need| !need.holds_in(vault)) {
            Some(need) => Err(JobError::stale(&format!("{} changed after this plan was made", need.task))),
            None => Ok(needs),
        }
    }

    /// Each value is stored before the engine can use it, so none is ever in the cloud alone.
    pub async fn make_material(&self, needs: &[Need]) -> Result<()> {
        if !needs.iter().any(Need::is_due) {
            return Ok(());
        }
        let (session, mut vault) = (self.session, self.session.secrets().await?.vault.clone());
        for need in needs {
            for (task, serial, made) in block_in_place(|| need.make(&mut vault, Timestamp::now()))? {
                session.lease.port.amend(Amendment::StoreMaterial { task: task.clone(), serial, made }).await?;
                session.say(format!("Made {task}"));
            }
        }
        session.lease.conceal(vault.secrets());
        self.write_needs(needs, &vault)
    }

    /// After a destroy, deletes what the destroyed tasks had made. The authority stays, since others may trust it.
    pub async fn erase_destroyed_material(&self, needs: &[Need]) -> Result<()> {
        let (lease, run) = (&self.session.lease, &self.session.lease.run);
        if run.mode != Mode::Destroy || needs.is_empty() {
            return Ok(());
        }
        let planned = lease.views().planned_changes(run).await?;
        for need in needs.iter().filter(|need| planned.iter().any(|change| change.address == need.address)) {
            lease.port.amend(Amendment::EraseMaterial { task: need.task.clone() }).await?;
        }
        Ok(())
    }
}
