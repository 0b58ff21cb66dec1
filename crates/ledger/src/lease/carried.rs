//! What one run leaves for the next: the files that applies wrote, and which addresses are tasks'.
//!
//! The files may hold anything, so they lie beside the states. A task's object is forgotten rather than destroyed.

use std::collections::BTreeSet;

use furrow_shared::digest::sha256;
use furrow_shared::model::KeptFile;
use furrow_shared::rules::Update;
use furrow_shared::text::shorten;
use furrow_store::Bucket;

use crate::{Error, HeldLease, Result, layout};

/// A run's record must stay small.
const MOST_NAMED: usize = 50;
const NAME_BYTES: usize = 200;

impl HeldLease {
    /// Those that the last apply left for later runs.
    pub async fn carried_files(&self) -> Result<Vec<KeptFile>> {
        match &self.workspace.files {
            Some(digest) => self.views().read(&layout::carried_files(&self.workspace.name, digest)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Stores what this run wrote, the names by which readers know those, and what later runs are to find.
    pub async fn keep_files(&self, written: &[&KeptFile], names: &[&str], carried: &[&KeptFile]) -> Result<()> {
        let (objects, name) = (self.port.objects(), &self.workspace.name);
        if !written.is_empty() {
            // Callers download this one as it is, so it has no wrapping.
            let body = serde_json::to_vec(written).map_err(|error| Error::Damaged(error.to_string()))?;
            objects.put(Bucket::State, &layout::written_files(&self.run.id), body).await?;
        }
        let body = layout::encode(&carried)?.into_bytes();
        let digest = (!carried.is_empty()).then(|| sha256(&body));
        if let Some(new) = digest.as_ref().filter(|_| digest != self.workspace.files) {
            objects.put(Bucket::State, &layout::carried_files(name, new), body).await?;
        }
        if let Some(digest) = &digest {
            self.trace_carried_files(digest, carried).await?;
        }
        let shown = |name: &&str| shorten(&self.masker().mask(name), NAME_BYTES);
        let rest = (written.len() > MOST_NAMED).then(|| format!("(and {} more)", written.len() - MOST_NAMED));
        let names = Vec::from_iter(names.iter().take(MOST_NAMED).map(shown).chain(rest));
        self.port.update(Update::Files { written: names, carried: digest }).await.map(drop)
    }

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
