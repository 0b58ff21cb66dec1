//! Keeps an instance that makes a run fail from blocking the others.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::model::{Fault, InstanceId, Mode, SavedPlan, provider_of};
use furrow_shared::rules::Outcome;
use furrow_shared::specs::instance::blame;

use super::Instances;
use crate::Result;

type Faults = BTreeMap<InstanceId, Fault>;

impl Instances<'_> {
    /// What to plan next, if the plan failed because of some instances and others remain.
    pub async fn without_culprits(&self, outcome: &Outcome) -> Result<Option<Self>> {
        let mut left_out = self.left_out.clone();
        let mut faults = self.blame(outcome, |id| self.is_requested(id)).await?;
        if faults.is_empty() {
            faults = self.blame(outcome, |id| self.set.contains_key(id) && !left_out.contains(id)).await?;
            left_out.extend(faults.keys().cloned());
        }
        if faults.is_empty() {
            return Ok(None);
        }
        self.record(&faults).await?;
        let next = Self { left_out, ..self.session.instances().await? };
        Ok((next.left_out.is_empty() || !next.options().target.is_empty()).then_some(next))
    }

    /// After an instance run that applied its plan, well or not, or had nothing to apply.
    pub async fn conclude(&self, outcome: &Outcome) -> Result<()> {
        let lease = &self.session.lease;
        match (lease.run.mode, outcome, &lease.run.plan) {
            (
                Mode::Instances,
                Outcome::Applied | Outcome::Planned { plan: SavedPlan { has_changes: false, .. }, .. },
                plan,
            ) => {
                let revision = plan.as_ref().map_or(lease.workspace.instances.revision, |plan| plan.instances.revision);
                Ok(lease.tidy_instances(&self.set, &self.left_out, revision).await?)
            }
            (Mode::Instances, Outcome::Failed { .. }, Some(_)) => {
                self.withdraw(&self.blame(outcome, |_| true).await?).await
            }
            _ => Ok(()),
        }
    }

    /// Left in the base, a request that cannot be applied would fail every later run too, and so would one that waited
    /// for it. The next run plans the second kind afresh, and removes what the first left half made.
    async fn withdraw(&self, faults: &Faults) -> Result<()> {
        self.record(faults).await?;
        if !faults.keys().any(|id| self.is_requested(id)) {
            return Ok(());
        }
        let made: BTreeSet<_> =
            self.objects().await?.iter().filter_map(|object| InstanceId::in_address(&object.address)).collect();
        let is_encrypted = self.session.lease.has_encrypted_state().await?;
        let mut corrected = self.set.clone();
        corrected.retain(|id, _| {
            !faults.contains_key(id) && (is_encrypted || made.contains(id) || self.base.contains_key(id))
        });
        corrected.extend(self.base.clone().into_iter().filter(|(id, _)| faults.contains_key(id)));
        Ok(self.session.lease.correct_instance_base(&corrected).await?)
    }

    async fn blame(&self, outcome: &Outcome, is_suspect: impl Fn(&InstanceId) -> bool) -> Result<Faults> {
        let (run, settings) = (&self.session.lease.run, &self.session.lease.workspace.settings);
        let error = match outcome {
            Outcome::Failed { may_pass: true, .. } if run.has_retries_left(settings) => return Ok(Faults::new()),
            Outcome::Failed { error, .. } if run.mode == Mode::Instances => error,
            _ => return Ok(Faults::new()),
        };
        // Trouble with a provider that has worked here is no fault of a request.
        let objects = self.objects().await?;
        let proven: BTreeSet<_> = objects.iter().map(|object| provider_of(&object.r#type)).collect();
        let records = || self.records.iter().map(|found| &found.instance).filter(|instance| is_suspect(&instance.id));
        let suspects = records().map(|instance| {
            let made = self.set.get(&instance.id).filter(|_| self.is_requested(&instance.id));
            let unproven =
                made.map(|made| made.provider.clone()).filter(|provider| !proven.contains(provider.as_str()));
            (instance.id.clone(), unproven)
        });
        let mut blamed = blame(error, &suspects.collect());
        let faults = records().filter_map(|instance| {
            let revision = self.set.get(&instance.id).map_or(instance.revision, |made| made.revision);
            let mut error = blamed.remove(&instance.id)?;
            if instance.is_destroyed && error.contains("prevent_destroy") {
                error.insert_str(0, "Remove it from the cloud, or with `furrow state rm`, and destroy it again.\n");
            }
            Some((instance.id.clone(), Fault { revision, error }))
        });
        Ok(faults.collect())
    }

    async fn record(&self, faults: &Faults) -> Result<()> {
        for id in faults.keys() {
            self.session.warn(format!("{id} was set aside; `furrow instance list` has its error"));
        }
        Ok(self.session.lease.set_aside(faults).await?)
    }
}
