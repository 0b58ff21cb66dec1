//! Requests for instances. Each is recorded, with the run that will apply it, in one transaction.

use std::collections::HashMap;

use furrow_shared::digest::sha256;
use furrow_shared::instance::{Fault, Fleet, Instance, Request, Spec, check_tags};
use furrow_shared::job::JobRecord;
use furrow_shared::name::{InstanceId, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::workspace::Workspace;
use furrow_store::Expect;

use crate::rules::Change;
use crate::transaction::put;
use crate::{Caller, Error, Ledger, Result, layout};

/// An instance, and why its latest request was set aside if it was.
pub struct Standing {
    pub instance: Instance,
    pub error: Option<String>,
}

impl Standing {
    fn new(instance: Instance, fault: Option<Fault>, fleet: &Fleet) -> Self {
        let declined = fleet.declined.as_ref().filter(|declined| declined.revisions.contains(&instance.revision));
        let own = fault.filter(|fault| fault.revision == instance.revision).map(|fault| fault.error);
        Self { error: own.or_else(|| declined.map(|declined| declined.error.clone())), instance }
    }

    /// One that could not be destroyed comes back, so that it is not forgotten.
    pub fn is_listed(&self, workspace: &Workspace) -> bool {
        self.instance.first_revision > workspace.instances.cleared
            && (!self.instance.is_destroyed || self.error.is_some())
    }
}

impl Ledger {
    /// Every record, by id, those that are no longer listed too.
    pub async fn instances(&self, workspace: &WorkspaceName) -> Result<Vec<Standing>> {
        // Before the faults, because what was declined leaves the item only once it is among them.
        let fleet = self.any_workspace(workspace).await?.instances;
        let instances = self.read_partition(layout::instances(workspace)).await?;
        let mut faults: HashMap<_, _> = self.read_partition(layout::faults(workspace)).await?.into_iter().collect();
        Ok(instances.into_iter().map(|(id, instance)| Standing::new(instance, faults.remove(&id), &fleet)).collect())
    }

    pub async fn instance(&self, workspace: &WorkspaceName, id: &InstanceId) -> Result<Option<Standing>> {
        let Some(instance) = self.read(&layout::instance(workspace, id)).await? else { return Ok(None) };
        let fleet = self.any_workspace(workspace).await?.instances;
        Ok(Some(Standing::new(instance, self.read(&layout::fault(workspace, id)).await?, &fleet)))
    }

    /// The job's record names the instance and the run.
    pub async fn request_instance(
        &self,
        workspace: &WorkspaceName,
        request: &Request,
        caller: &Caller,
    ) -> Result<JobRecord> {
        match request {
            Request::Provision { spec } => self.provision(workspace, spec, caller).await?,
            Request::Label { instance, labels } => {
                let label = |instance: &mut Instance| {
                    // Only one whose destroy was set aside can be found, and this takes that request back.
                    instance.is_destroyed = false;
                    instance.labels.extend(labels.clone());
                    instance.tags.extend(labels.clone());
                    check_tags(&instance.tags)
                };
                self.edit_instance(workspace, instance, caller, label).await?;
            }
            Request::DestroyInstance { instance } => {
                let destroy = |instance: &mut Instance| {
                    instance.is_destroyed = true;
                    Ok(())
                };
                self.edit_instance(workspace, instance, caller, destroy).await?;
            }
        }
        self.job(workspace, &caller.job)
            .await?
            .ok_or_else(|| Error::Damaged(format!("the record of job `{}` is gone", caller.job)))
    }

    async fn provision(&self, workspace: &WorkspaceName, given: &serde_json::Value, caller: &Caller) -> Result<()> {
        let spec = Spec::parse(given)?;
        let spec_sha256 = sha256(given.to_string().as_bytes());
        self.write_view(&layout::spec(workspace, &spec_sha256), given).await?;
        let provision = |change: &mut Change| {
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
        self.once_reading(workspace, caller, None, provision).await.map(drop)
    }

    async fn edit_instance(
        &self,
        workspace: &WorkspaceName,
        id: &InstanceId,
        caller: &Caller,
        edit: impl Fn(&mut Instance) -> std::result::Result<(), Refusal>,
    ) -> Result<()> {
        let fault: Option<Fault> = self.read(&layout::fault(workspace, id)).await?;
        let decide = |change: &mut Change| {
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
        self.once_reading(workspace, caller, Some(&layout::instance(workspace, id)), decide).await.map(drop)
    }
}

fn record(change: &mut Change, instance: Instance, expect: Expect) -> Result<()> {
    change.write_guarded(&[put(layout::instance(&change.workspace.name, &instance.id), &instance, expect)?]);
    change.instance = Some(instance.id);
    Ok(())
}
