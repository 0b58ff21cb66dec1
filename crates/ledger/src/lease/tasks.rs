//! Which addresses are tasks', and so are forgotten rather than destroyed.

use std::collections::BTreeSet;

use furrow_shared::digest::sha256;
use furrow_shared::rules::Update;

use crate::{HeldLease, Result, layout};

impl HeldLease {
    pub async fn task_addresses(&self) -> Result<BTreeSet<String>> {
        match &self.workspace.tasks {
            Some(digest) => self.views().read(&layout::task_addresses(&self.workspace.name, digest)).await,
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
        self.port.update(Update::Tasks(digest)).await.map(drop)
    }

    /// The list's digest, or nothing for an empty one.
    pub async fn store_task_addresses(&self, addresses: &BTreeSet<String>) -> Result<Option<String>> {
        let digest = (!addresses.is_empty()).then(|| sha256(serde_json::json!(addresses).to_string().as_bytes()));
        if let Some(new) = digest.as_ref().filter(|_| digest != self.workspace.tasks) {
            self.views().write(&layout::task_addresses(&self.workspace.name, new), addresses).await?;
        }
        Ok(digest)
    }
}
