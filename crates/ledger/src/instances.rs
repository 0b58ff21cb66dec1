//! Requests for instances. Each is recorded, with the run that will apply it, in one transaction.

use std::collections::HashMap;

use furrow_shared::digest::sha256;
use furrow_shared::model::{Fault, Instance, InstanceId, InstanceRequest, JobRecord, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Caller, Standing};
use furrow_shared::specs::instance::{Spec, check_tags};
use furrow_store::Expect;

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Instances;
use crate::transaction::{About, Transaction};
use crate::{Error, Result};

impl Instances<'_> {
    /// Every record, by id, those that are no longer listed too.
    pub async fn all(self, workspace: &WorkspaceName) -> Result<Vec<Standing>> {
        // Before the faults, because what was declined leaves the item only once it is among them.
        let fleet = self.ledger.workspaces().any(workspace).await?.instances;
        let instances =
            self.ledger.read_range(&layout::ascending(layout::instances(workspace), None, NO_LIMIT)).await?;
        let faults = self.ledger.read_range(&layout::ascending(layout::faults(workspace), None, NO_LIMIT)).await?;
        let mut faults: HashMap<String, Fault> = faults.into_iter().collect();
        Ok(instances.into_iter().map(|(id, instance)| Standing::new(instance, faults.remove(&id), &fleet)).collect())
    }

    pub async fn get(self, workspace: &WorkspaceName, id: &InstanceId) -> Result<Option<Standing>> {
        let Some(instance) = self.ledger.read(&layout::instance(workspace, id)).await? else { return Ok(None) };
        let fleet = self.ledger.workspaces().any(workspace).await?.instances;
        Ok(Some(Standing::new(instance, self.ledger.read(&layout::fault(workspace, id)).await?, &fleet)))
    }

    /// The job's record names the instance and the run.
    pub async fn request(
        self,
        workspace: &WorkspaceName,
        request: &InstanceRequest,
        caller: &Caller,
    ) -> Result<JobRecord> {
        match request {
            InstanceRequest::Provision { spec } => self.provision(workspace, spec, caller).await?,
            InstanceRequest::Label { instance, labels } => {
                let label = |instance: &mut Instance| {
                    // Only one whose destroy was set aside can be found, and this takes that request back.
                    instance.is_destroyed = false;
                    instance.labels.extend(labels.clone());
                    instance.tags.extend(labels.clone());
                    check_tags(&instance.tags)
                };
                self.edit(workspace, instance, caller, label).await?;
            }
            InstanceRequest::DestroyInstance { instance } => {
                let destroy = |instance: &mut Instance| {
                    instance.is_destroyed = true;
                    Ok(())
                };
                self.edit(workspace, instance, caller, destroy).await?;
            }
        }
        let job = self.ledger.inbox().job(workspace, &caller.job).await?;
        job.ok_or_else(|| Error::Damaged(format!("the record of job `{}` is gone", caller.job)))
    }

    async fn provision(self, workspace: &WorkspaceName, given: &serde_json::Value, caller: &Caller) -> Result<()> {
        let spec = Spec::parse(given)?;
        let spec_sha256 = sha256(given.to_string().as_bytes());
        self.ledger.views().write(&layout::spec(workspace, &spec_sha256), given).await?;
        let provision = |change: &mut Transaction| {
            change.create_if_new()?;
            let run = change.request_instance_run(&caller.who)?;
            // By the clock and not by a counter, so that a burst of requests need not take turns at the workspace's item.
            let id = InstanceId::numbered(change.now.as_millisecond().unsigned_abs() * 1000 + fastrand::u64(..1000));
            let revision = change.workspace.instances.revision;
            let instance = Instance {
                r#type: spec.r#type.clone(),
                spec_sha256: spec_sha256.clone(),
                tags: spec.described_tags(&id),
                labels: Default::default(),
                first_revision: revision,
                revision,
                is_destroyed: false,
                id,
            };
            record(change, instance, Expect::Absent).map(|()| run)
        };
        self.ledger.once_reading(workspace.into(), caller, provision).await.map(drop)
    }

    async fn edit(
        self,
        workspace: &WorkspaceName,
        id: &InstanceId,
        caller: &Caller,
        edit: impl Fn(&mut Instance) -> std::result::Result<(), Refusal>,
    ) -> Result<()> {
        let fault: Option<Fault> = self.ledger.read(&layout::fault(workspace, id)).await?;
        let decide = |change: &mut Transaction| {
            change.require_workspace()?;
            let found = (change.related()?)
                .map(|found| Standing::new(found, fault.clone(), &change.workspace.instances))
                .filter(|found| found.is_listed(&change.workspace));
            let unknown = || {
                Refusal::not_found(format!(
                    "there is no {id}; `furrow instance list -w {workspace}` shows the instances"
                ))
            };
            let mut instance = found.ok_or_else(unknown)?.instance;
            edit(&mut instance)?;
            let run = change.request_instance_run(&caller.who)?;
            change.workspace.instances.revision += 1;
            instance.revision = change.workspace.instances.revision;
            record(change, instance, Expect::Anything).map(|()| run)
        };
        self.ledger
            .once_reading(About { related: Some(&layout::instance(workspace, id)), ..workspace.into() }, caller, decide)
            .await
            .map(drop)
    }
}

fn record(change: &mut Transaction, instance: Instance, expect: Expect) -> Result<()> {
    change.write_guarded(&[put(layout::instance(&change.workspace.name, &instance.id), &instance, expect)?]);
    change.instance = Some(instance.id);
    Ok(())
}
