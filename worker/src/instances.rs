//! Puts a workspace's instances beside its release, and sets aside those that make a run fail.

use std::collections::{BTreeMap, BTreeSet};

use furrow_runs::{Outcome, Standing};
use furrow_shared::instance::{self, Fault, InstanceSet, PlannedFleet};
use furrow_shared::name::InstanceId;
use furrow_shared::plan::PlannedChange;
use furrow_shared::run::Mode;
use serde_json::json;

use crate::{Halt, Result, Session, Workbench};

/// Providers that the engine would look for under the wrong maker's name.
const PROVIDER_SOURCES: [(&str, &str); 2] = [("digitalocean", "digitalocean/digitalocean"), ("ibm", "IBM-Cloud/ibm")];
/// A shorter boot script holds no key, and masking it would spoil ordinary text.
const SHORTEST_MASKED_INIT: usize = 16;

/// The instances that a run works with.
pub struct Instances<'a> {
    session: &'a Session<'a>,
    base: InstanceSet,
    set: InstanceSet,
    /// Read only by an instance run.
    records: Vec<Standing>,
}

fn provider_of(r#type: &str) -> &str {
    r#type.split('_').next().unwrap_or_default()
}

impl<'a> Session<'a> {
    /// For an instance run, those that are requested, or those of its plan once it has one. For any other, the base.
    pub async fn instances(&'a self) -> Result<Instances<'a>> {
        let (tenure, run) = (&self.tenure, &self.tenure.run);
        let base = tenure.instance_set(tenure.workspace.instances.base.as_ref()).await?;
        let records =
            if run.mode == Mode::Instances { self.ledger().instances(&run.workspace).await? } else { Vec::new() };
        let set = match (run.mode, &run.plan) {
            (Mode::Instances, None) => tenure.requested_instances(&base, &records).await?,
            (Mode::Instances, Some(plan)) => tenure.instance_set(plan.instances.set.as_ref()).await?,
            _ => base.clone(),
        };
        let scripts: BTreeSet<_> = base.values().chain(set.values()).map(|made| &made.init).collect();
        tenure.conceal(scripts.into_iter().filter(|init| init.len() >= SHORTEST_MASKED_INIT).cloned());
        Ok(Instances { session: self, base, set, records })
    }
}

impl Instances<'_> {
    /// Call it before `init`. With no release there is nobody else to say where the providers come from.
    pub fn write(&self, bench: &Workbench<'_>, has_release: bool) -> Result<()> {
        let folder = bench.engine.directory.configuration();
        for (id, made) in &self.set {
            let path = folder.join(id.file_name());
            if path.symlink_metadata().is_ok() {
                return Err(Halt::failed(format!(
                    "the source has a file `{}`, which is an instance's; rename it",
                    id.file_name()
                )));
            }
            fs_err::write(path, &made.file)?;
        }
        let is_used = |name: &str| self.set.values().any(|made| provider_of(&made.r#type) == name);
        let sources = PROVIDER_SOURCES.into_iter().filter(|(name, _)| !has_release && is_used(name));
        let required = BTreeMap::from_iter(sources.map(|(name, source)| (name, json!({ "source": source }))));
        if !required.is_empty() {
            fs_err::write(
                folder.join("furrow_providers.tf.json"),
                json!({"terraform": {"required_providers": required}}).to_string(),
            )?;
        }
        Ok(())
    }

    pub async fn store(&self, planned: &[PlannedChange]) -> Result<PlannedFleet> {
        let tenure = &self.session.tenure;
        let known: BTreeSet<_> = self.records.iter().map(|found| &found.instance.id).chain(self.base.keys()).collect();
        let is_instance = |address: &String| InstanceId::in_address(address).is_some_and(|id| known.contains(&id));
        Ok(PlannedFleet {
            set: tenure.store_instance_set(&self.set).await?,
            revision: tenure.workspace.instances.revision,
            only_instances: planned
                .iter()
                .all(|change| change.previous_address.iter().chain([&change.address]).all(is_instance)),
        })
    }

    /// Sets aside the requests that a failed plan is about. True if there were any, so that the rest can be planned.
    pub async fn set_aside_at_plan(&self, outcome: &Outcome) -> Result<bool> {
        let faults = self.blame(outcome, |id| self.base.get(id) != self.set.get(id)).await?;
        self.record(&faults).await.map(|()| !faults.is_empty())
    }

    /// After an instance run that applied its plan, well or not, or had nothing to apply.
    pub async fn conclude(&self, outcome: &Outcome) -> Result<()> {
        let tenure = &self.session.tenure;
        if tenure.run.mode != Mode::Instances {
            return Ok(());
        }
        if matches!(outcome, Outcome::Applied | Outcome::Planned { has_changes: false, .. }) {
            let revision =
                tenure.run.plan.as_ref().map_or(tenure.workspace.instances.revision, |plan| plan.instances.revision);
            return Ok(tenure.tidy_instances(&self.set, revision).await?);
        }
        let faults = self.blame(outcome, |_| tenure.run.plan.is_some()).await?;
        if faults.is_empty() {
            return Ok(());
        }
        self.record(&faults).await?;
        // Left in the base, a request that cannot be applied would fail every later run too.
        let mut corrected = self.set.clone();
        corrected.retain(|id, _| !faults.contains_key(id));
        corrected.extend(self.base.clone().into_iter().filter(|(id, _)| faults.contains_key(id)));
        Ok(tenure.correct_instance_base(&corrected).await?)
    }

    async fn blame(
        &self,
        outcome: &Outcome,
        is_suspect: impl Fn(&InstanceId) -> bool,
    ) -> Result<BTreeMap<InstanceId, Fault>> {
        let workspace = &self.session.tenure.workspace;
        let Outcome::Failed { error, may_pass: false } = outcome else { return Ok(BTreeMap::new()) };
        // Trouble with a provider that has worked here is no fault of a request.
        let resources = self.session.ledger().resources(&workspace.name, workspace.state.as_ref()).await?;
        let proven: BTreeSet<_> = resources.iter().map(|resource| provider_of(&resource.r#type)).collect();
        let records = || self.records.iter().map(|found| &found.instance).filter(|instance| is_suspect(&instance.id));
        let suspects = records().map(|instance| {
            let provider = Some(provider_of(&instance.r#type)).filter(|provider| !proven.contains(provider));
            (instance.id.clone(), provider.map(str::to_owned))
        });
        let mut blamed = instance::blame(error, &suspects.collect());
        let faults = records().filter_map(|instance| {
            let revision = self.set.get(&instance.id).map_or(instance.revision, |made| made.revision);
            Some((instance.id.clone(), Fault { revision, error: blamed.remove(&instance.id)? }))
        });
        Ok(faults.collect())
    }

    async fn record(&self, faults: &BTreeMap<InstanceId, Fault>) -> Result<()> {
        faults
            .keys()
            .for_each(|id| self.session.warn(format!("{id} was set aside; `furrow instance list` has its error")));
        Ok(self.session.tenure.set_aside(faults).await?)
    }
}
