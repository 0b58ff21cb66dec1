//! The files that a run's instances become, and what a worker records of how they fared.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::digest::sha256;
use furrow_shared::instance::{Fault, InstanceSet, Spec};
use furrow_shared::name::InstanceId;
use furrow_shared::refusal::shorten;
use furrow_store::{Expect, Write};
use futures::{StreamExt, TryStreamExt, stream};

use crate::rules::Change;
use crate::transaction::{RECORDS_PER_CHANGE, put};
use crate::{Result, Standing, Tenure, layout};

const ERROR_BYTES: usize = 2048;

impl Tenure {
    pub async fn instance_set(&self, digest: Option<&String>) -> Result<InstanceSet> {
        match digest {
            Some(digest) => self.ledger.read_view(&layout::instance_set(&self.workspace.name, digest)).await,
            None => Ok(InstanceSet::new()),
        }
    }

    /// Its digest, or nothing for an empty set.
    pub async fn store_instance_set(&self, set: &InstanceSet) -> Result<Option<String>> {
        let digest = (!set.is_empty()).then(|| sha256(serde_json::json!(set).to_string().as_bytes()));
        if let Some(new) = digest.as_ref().filter(|_| digest != self.workspace.instances.base) {
            self.ledger.write_view(&layout::instance_set(&self.workspace.name, new), set).await?;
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
        let forget = |change: &mut Change| {
            change.write_fenced(&self.grip, &[])?;
            change.workspace.instances.declined.take_if(|current| current == declined);
            Ok(())
        };
        self.ledger.change(&self.workspace.name, forget).await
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
                    drop(set.insert(instance.id.clone(), old.clone()))
                }
                _ if error.is_some() => {}
                _ => changed.push(instance),
            }
        }
        let read = async |digest: &String| {
            let given = self.ledger.read_view(&layout::spec(&self.workspace.name, digest)).await?;
            Result::Ok((digest.clone(), Spec::parse(&given)?))
        };
        let digests: BTreeSet<_> = changed.iter().map(|instance| &instance.spec_sha256).collect();
        let specs: BTreeMap<_, _> = stream::iter(digests).map(read).buffer_unordered(32).try_collect().await?;
        for instance in changed {
            set.insert(
                instance.id.clone(),
                specs[&instance.spec_sha256].generate(&instance.id, &instance.labels, instance.revision)?,
            );
        }
        Ok(set)
    }

    pub async fn set_aside(&self, faults: &BTreeMap<InstanceId, Fault>) -> Result<()> {
        let write = |(id, fault): (&InstanceId, &Fault)| {
            let fault = Fault { error: shorten(&self.masker().mask(&fault.error), ERROR_BYTES), ..fault.clone() };
            put(layout::fault(&self.workspace.name, id), &fault, Expect::Anything)
        };
        self.write_fenced(&faults.iter().map(write).collect::<Result<Vec<_>>>()?).await
    }

    /// After an apply in which some instances failed.
    pub async fn correct_instance_base(&self, set: &InstanceSet) -> Result<()> {
        let digest = self.store_instance_set(set).await?;
        self.ledger
            .change(&self.workspace.name, |change| change.correct_instance_base(&self.grip, digest.clone()))
            .await
    }

    /// Once all of `set` and nothing else exists: forgets the instances that are gone and the faults that have passed.
    pub async fn tidy_instances(
        &self,
        set: &InstanceSet,
        left_out: &BTreeSet<InstanceId>,
        revision: u64,
    ) -> Result<()> {
        let name = &self.workspace.name;
        let mut writes = Vec::new();
        for found @ Standing { instance, error } in &self.ledger.instances(name).await? {
            let is_gone =
                !found.is_listed(&self.workspace) && instance.revision <= revision && !set.contains_key(&instance.id);
            let has_passed = error.is_some()
                && !left_out.contains(&instance.id)
                && set.get(&instance.id).is_some_and(|made| made.revision == instance.revision);
            writes.extend(is_gone.then(|| Write::Delete(layout::instance(name, &instance.id))));
            writes.extend((is_gone || has_passed).then(|| Write::Delete(layout::fault(name, &instance.id))));
        }
        self.write_fenced(&writes).await
    }

    pub(crate) async fn write_fenced(&self, writes: &[Write]) -> Result<()> {
        for batch in writes.chunks(RECORDS_PER_CHANGE) {
            self.ledger.change(&self.workspace.name, |change| change.write_fenced(&self.grip, batch)).await?;
        }
        Ok(())
    }
}
