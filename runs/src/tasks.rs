//! What is kept for a workspace's tasks: which addresses are theirs, and the secrets and keypairs that they made.

use std::collections::BTreeSet;

use furrow_shared::digest::sha256;
use furrow_shared::material::{Made, Vault};
use furrow_shared::name::WorkspaceName;
use furrow_shared::secret::{Kind, Secret};
use futures::future::try_join_all;

use crate::{Ledger, Result, Tenure, layout};

impl Ledger {
    pub async fn vault(&self, workspace: &WorkspaceName) -> Result<Vault> {
        let versions = self.versions(workspace).await?;
        let values = try_join_all(versions.iter().map(|(.., secret)| self.value::<Made>(secret))).await?;
        let mut vault = Vault::default();
        versions.iter().zip(values).for_each(|((task, serial, _), made)| vault.insert(task, *serial, made));
        Ok(vault)
    }

    /// Deletes each version of a task such as `keypair.api`, or the one version with this stored name.
    /// The oldest goes first, so that one that stops halfway leaves the current value current.
    pub async fn erase_material(&self, workspace: &WorkspaceName, name: &str) -> Result<Option<Secret>> {
        let mut last = None;
        for (task, _, secret) in self.versions(workspace).await? {
            if task == name || secret.name == name {
                self.erase(&secret).await?;
                last = Some(secret);
            }
        }
        Ok(last)
    }

    /// Each one's task and serial, oldest first.
    async fn versions(&self, workspace: &WorkspaceName) -> Result<Vec<(String, u64, Secret)>> {
        let made = self.secrets_of(Some(workspace)).await?.into_iter().filter(|secret| secret.kind == Kind::Task);
        let mut versions = Vec::from_iter(made.filter_map(|secret| {
            let (task, serial) = Vault::split_name(&secret.name)?;
            Some((task.to_owned(), serial, secret))
        }));
        versions.sort_by_key(|(_, serial, _)| *serial);
        Ok(versions)
    }
}

impl Tenure {
    /// It is listed under the fence, so that a worker without the lease cannot displace its successor's value.
    pub async fn store_material(&self, task: &str, serial: u64, made: &Made) -> Result<()> {
        let (ledger, name) = (&self.ledger, &self.workspace.name);
        let secret = Secret {
            workspace: Some(name.clone()),
            kind: Kind::Task,
            name: Vault::stored_name(task, serial),
            set_at: ledger.now(),
            set_by: format!("run {}", self.run.id),
        };
        let listing = [ledger.store_value(&secret, made).await?];
        ledger.change(name, |change| change.write_fenced(&self.grip, &listing)).await
    }

    pub async fn task_addresses(&self) -> Result<BTreeSet<String>> {
        match &self.workspace.tasks {
            Some(digest) => self.ledger.read_view(&layout::task_addresses(&self.workspace.name, digest)).await,
            None => Ok(BTreeSet::new()),
        }
    }

    /// Comes before a `state mv`, so that a task's object is protected at its new address too.
    pub async fn follow_task(&self, from: &str, to: &str) -> Result<()> {
        let mut addresses = self.task_addresses().await?;
        // Only HCL has modules and keys.
        if !addresses.contains(from) || to.starts_with("module.") || to.contains('[') {
            return Ok(());
        }
        addresses.insert(to.to_owned());
        let digest = self.store_task_addresses(&addresses).await?;
        self.ledger.change(&self.workspace.name, |change| change.set_tasks(&self.grip, digest.clone())).await
    }

    /// The list's digest, or nothing for an empty one.
    pub async fn store_task_addresses(&self, addresses: &BTreeSet<String>) -> Result<Option<String>> {
        let digest = (!addresses.is_empty()).then(|| sha256(serde_json::json!(addresses).to_string().as_bytes()));
        if let Some(new) = digest.as_ref().filter(|_| digest != self.workspace.tasks) {
            self.ledger.write_view(&layout::task_addresses(&self.workspace.name, new), addresses).await?;
        }
        Ok(digest)
    }
}
