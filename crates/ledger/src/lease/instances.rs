//! The files that a run's instances become, and what a worker records of how they fared.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::digest::sha256;
use furrow_shared::model::{Fault, InstanceId, InstanceSet};
use furrow_shared::rules::{Standing, Update};
use furrow_shared::specs::instance::Spec;
use furrow_shared::text::shorten;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Amendment, HeldLease, Result, layout};

const ERROR_BYTES: usize = 2048;

impl HeldLease {
    pub async fn instance_set(&self, digest: Option<&String>) -> Result<InstanceSet> {
        match digest {
            Some(digest) => self.views().read(&layout::instance_set(&self.workspace.name, digest)).await,
            None => Ok(InstanceSet::new()),
        }
    }

    /// Its digest, or nothing for an empty set.
    pub async fn store_instance_set(&self, set: &InstanceSet) -> Result<Option<String>> {
        let digest = (!set.is_empty()).then(|| sha256(serde_json::json!(set).to_string().as_bytes()));
        if let Some(new) = digest.as_ref().filter(|_| digest != self.workspace.instances.base) {
            self.views().write(&layout::instance_set(&self.workspace.name, new), set).await?;
        }
        Ok(digest)
    }

    /// Comes before a plan of instances, and turns what was declined into a fault for each.
    pub async fn settle_declined(&self, records: &[Standing]) -> Result<()> {
        let Some(declined) = &self.workspace.instances.declined else { return Ok(()) };
        let fault = |Standing { instance, error }: &Standing| {
            let error = error.clone().filter(|_| declined.revisions.contains(&instance.revision))?;
            Some((instance.id.clone(), Fault { revision: instance.revision, error }))
        };
        self.set_aside(&records.iter().filter_map(fault).collect()).await?;
        self.port.update(Update::SettledDeclined(declined.clone())).await.map(drop)
    }

    /// `base` with every request that came before the lease was taken, and has not been set aside.
    pub async fn requested_instances(&self, base: &InstanceSet, records: &[Standing]) -> Result<InstanceSet> {
        let mut set = InstanceSet::new();
        let mut changed = Vec::new();
        for found @ Standing { instance, error } in records {
            match base.get(&instance.id) {
                // Its requester is not among this run's submitters, and so could approve it.
                old if instance.revision > self.workspace.instances.revision => {
                    set.extend(old.map(|old| (instance.id.clone(), old.clone())));
                }
                _ if !found.is_listed(&self.workspace) => {}
                Some(old) if error.is_some() || old.revision == instance.revision => {
                    set.insert(instance.id.clone(), old.clone());
                }
                _ if error.is_some() => {}
                _ => changed.push(instance),
            }
        }
        let read = async |digest: &String| {
            let given = self.views().read(&layout::spec(&self.workspace.name, digest)).await?;
            Result::Ok((digest.clone(), Spec::parse(&given)?))
        };
        let digests: BTreeSet<_> = changed.iter().map(|instance| &instance.spec_sha256).collect();
        let specs: BTreeMap<_, _> = stream::iter(digests).map(read).buffer_unordered(32).try_collect().await?;
        for instance in changed {
            let made = specs[&instance.spec_sha256].generate(&instance.id, &instance.labels, instance.revision)?;
            set.insert(instance.id.clone(), made);
        }
        Ok(set)
    }

    pub async fn set_aside(&self, faults: &BTreeMap<InstanceId, Fault>) -> Result<()> {
        let masked = |(id, fault): (&InstanceId, &Fault)| {
            (id.clone(), Fault { error: shorten(&self.masker().mask(&fault.error), ERROR_BYTES), ..fault.clone() })
        };
        self.port.amend(Amendment::SetAside(faults.iter().map(masked).collect())).await
    }

    /// After an apply in which some instances failed.
    pub async fn correct_instance_base(&self, set: &InstanceSet) -> Result<()> {
        self.port.update(Update::InstanceBase(self.store_instance_set(set).await?)).await.map(drop)
    }

    /// Once all of `set` and nothing else exists: forgets the instances that are gone and the faults that have passed.
    pub async fn tidy_instances(
        &self,
        set: &InstanceSet,
        left_out: &BTreeSet<InstanceId>,
        revision: u64,
    ) -> Result<()> {
        let (mut instances, mut faults) = (Vec::new(), Vec::new());
        for found @ Standing { instance, error } in &self.port.instances().await? {
            let is_gone =
                !found.is_listed(&self.workspace) && instance.revision <= revision && !set.contains_key(&instance.id);
            let has_passed = error.is_some()
                && !left_out.contains(&instance.id)
                && set.get(&instance.id).is_some_and(|made| made.revision == instance.revision);
            instances.extend(is_gone.then(|| instance.id.clone()));
            faults.extend(has_passed.then(|| instance.id.clone()));
        }
        self.port.amend(Amendment::Forget { instances, faults }).await
    }
}
