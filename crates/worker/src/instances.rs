//! Puts a workspace's instances beside its release.

mod faults;

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::tfstate::Resource;
use furrow_shared::model::{InstanceId, InstanceSet, Mode, Options, PlannedFleet};
use furrow_shared::rules::Standing;
use serde_json::json;

use crate::{JobError, Result, Session, Workbench};

/// Providers that the engine would look for under the wrong maker's name.
const PROVIDER_SOURCES: [(&str, &str); 2] = [("digitalocean", "digitalocean/digitalocean"), ("ibm", "IBM-Cloud/ibm")];

/// The instances that a run works with.
pub struct Instances<'a> {
    session: &'a Session<'a>,
    base: InstanceSet,
    set: InstanceSet,
    /// Read only by a run that may have to tell instances from other resources.
    records: Vec<Standing>,
    /// Applied once, but no longer planning. The plan has no files of theirs, and targets only the others.
    left_out: BTreeSet<InstanceId>,
}

impl<'a> Session<'a> {
    /// For an instance run, those that are requested, or those of its plan once it has one. For any other, the base.
    pub async fn instances(&'a self) -> Result<Instances<'a>> {
        let (lease, run) = (&self.lease, &self.lease.run);
        let base = lease.instance_set(lease.workspace.instances.base.as_ref()).await?;
        let records = if run.mode == Mode::Instances || run.release.is_none() {
            lease.port.instances().await?
        } else {
            Vec::new()
        };
        let set = match (run.mode, &run.plan) {
            (Mode::Instances, None) => {
                lease.settle_declined(&records).await?;
                lease.requested_instances(&base, &records).await?
            }
            (Mode::Instances, Some(plan)) => lease.instance_set(plan.instances.set.as_ref()).await?,
            _ => base.clone(),
        };
        lease.conceal(BTreeSet::from_iter(base.values().chain(set.values()).flat_map(|made| made.private.clone())));
        let left_out = run.plan.as_ref().map(|plan| plan.instances.left_out.clone()).unwrap_or_default();
        Ok(Instances { session: self, base, set, records, left_out })
    }
}

impl Instances<'_> {
    /// With no release there is nobody else to say where the providers come from.
    pub fn write(&self, bench: &mut Workbench<'_>) -> Result<()> {
        let folder = bench.engine.directory.configuration();
        let staying = self.set.iter().map(|(id, made)| (id, made.file.clone()));
        let going = self.base.iter().filter(|(id, _)| !self.set.contains_key(id));
        let going = going.filter_map(|(id, made)| Some((id, made.emptied()?)));
        for (id, file) in staying.chain(going).filter(|(id, _)| !self.left_out.contains(id)) {
            let name = id.file_name();
            let path = folder.join(&name);
            if path.symlink_metadata().is_ok() {
                let message = format!("the source has a file `{name}`, which is an instance's; rename it");
                return Err(JobError::failed(message));
            }
            fs_err::write(path, file)?;
        }
        let is_used = |name: &str| self.set.values().chain(self.base.values()).any(|made| made.provider == name);
        let sources = PROVIDER_SOURCES.into_iter().filter(|(name, _)| !bench.has_release && is_used(name));
        let required = BTreeMap::from_iter(sources.map(|(name, source)| (name, json!({ "source": source }))));
        if !required.is_empty() {
            let text = json!({"terraform": {"required_providers": required}}).to_string();
            fs_err::write(folder.join("furrow_providers.tf.json"), text)?;
        }
        Ok(())
    }

    pub async fn store(&self, planned: &[PlannedChange]) -> Result<PlannedFleet> {
        let lease = &self.session.lease;
        let known: BTreeSet<_> = self.records.iter().map(|found| &found.instance.id).chain(self.base.keys()).collect();
        let is_instance = |address: &String| InstanceId::in_address(address).is_some_and(|id| known.contains(&id));
        let objects = if self.records.is_empty() { Vec::new() } else { self.objects().await? };
        let is_unasked_deletion = |change: &PlannedChange| {
            let id = InstanceId::in_address(&change.address).filter(|_| change.does("delete"));
            id.is_some_and(|id| self.set.contains_key(&id) && !self.is_requested(&id))
                && objects.iter().any(|object| object.address == change.address && !object.tainted)
        };
        Ok(PlannedFleet {
            set: lease.store_instance_set(&self.set).await?,
            revision: lease.workspace.instances.revision,
            only_instances: planned
                .iter()
                .all(|change| change.previous_address.iter().chain([&change.address]).all(is_instance)),
            has_unasked_deletions: planned.iter().any(is_unasked_deletion),
            left_out: self.left_out.clone(),
        })
    }

    /// The run's own, or every instance but those that are left out.
    pub fn options(&self) -> Options {
        if self.left_out.is_empty() {
            return self.session.lease.run.options.clone();
        }
        let others = self.records.iter().map(|found| &found.instance).filter(|each| !self.left_out.contains(&each.id));
        Options { target: others.map(|each| format!("{}.{}", each.r#type, each.id)).collect(), ..Options::default() }
    }

    fn is_requested(&self, id: &InstanceId) -> bool {
        self.base.get(id) != self.set.get(id)
    }

    async fn objects(&self) -> Result<Vec<Resource>> {
        let lease = &self.session.lease;
        Ok(lease.views().resources(&lease.workspace.name, lease.state_version().await?.as_ref()).await?)
    }
}
