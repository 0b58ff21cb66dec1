//! Instance runs, and how they share a workspace with deploys.

use crate::model::{
    Actor, Approval, Declined, Fault, Fleet, Instance, JobId, Mode, Order, Principal, Run, RunId, SavedPlan, Status,
    Step, Workspace,
};
use crate::refusal::Refusal;

use super::Change;

/// Each open instance run has a copy of their ids in the workspace's item.
const REQUESTERS_BYTES: usize = 16 << 10;

impl Change {
    pub fn request_instance_run(&mut self, who: &Principal) -> Result<RunId, Refusal> {
        let requesters = &mut self.workspace.instance_requesters;
        if requesters.insert(who.id().to_owned()) && serde_json::json!(requesters).to_string().len() > REQUESTERS_BYTES
        {
            return Err(Refusal::conflict("too many people have requests waiting; approve or abort their run first"));
        }
        Ok(self.queue_instance_run(who.actor()))
    }

    pub(super) fn queued_instance_run(&self) -> Option<&Run> {
        self.workspace.open_runs.iter().find(|run| (run.mode, run.status) == (Mode::Instances, Status::Queued))
    }

    /// Sets aside the requests of a run that is about to be declined, or the next run would take them again.
    pub(super) fn decline_requests(&mut self, run: &Run, by: &Actor) -> Result<(), Refusal> {
        if run.mode != Mode::Instances {
            return Ok(());
        }
        self.require_no_older_worker()?;
        let fleet = &mut self.workspace.instances;
        let (first, last) = (fleet.taken + 1, run.plan.as_ref().map_or(fleet.revision, |plan| plan.instances.revision));
        // No plan has been made since an earlier range was declined, so nothing lies between the two.
        let (from, to) = fleet.declined.take().map_or((first, last), |earlier| earlier.revisions.into_inner());
        let error = format!("{by} declined run {}", run.id);
        fleet.declined = Some(Declined { revisions: from.min(first)..=to.max(last), error });
        // Or a request that joins another queued run would fall into the range.
        fleet.revision += 1;
        // Nobody's request is waiting, so nobody is a requester.
        if last + 1 == fleet.revision {
            self.workspace.instance_requesters.clear();
        }
        Ok(())
    }

    /// The run that will take every request so far. One that is queued has not read them yet, so it serves.
    fn queue_instance_run(&mut self, by: Actor) -> RunId {
        if let Some(queued) = self.queued_instance_run() {
            return queued.id.clone();
        }
        let workspace = &mut self.workspace;
        workspace.instances.revision += 1;
        let job = JobId::internal("instances", &workspace.instances.revision.to_string());
        let id = RunId::new(&workspace.name, self.now, job.as_str());
        let order = Order { at: self.now, key: job.to_string() };
        let first = Step { status: Status::Queued, at: self.now, by: Some(by) };
        let run = Run { life: workspace.life, ..Run::new(id.clone(), job, Mode::Instances, order, first) };
        workspace.open_runs.push(run);
        workspace.instances.last_run_at = Some(self.now);
        id
    }

    /// Its plan will hold all that an earlier one's did, so a person has only one to read.
    pub(super) fn begin_instance_plan(&mut self, id: &RunId) {
        let why = format!("run {id} has its changes and later ones");
        let superseded =
            self.end_all(|run| (run.mode, run.status) == (Mode::Instances, Status::Planned), Status::Superseded, &why);
        superseded.iter_mut().for_each(|run| run.follow_up = Some(id.clone()));
        let requesters = self.workspace.instance_requesters.clone();
        self.edit_run(id, |run| run.submitters = requesters);
    }

    /// Makes a run's release or instances the base, when it begins to apply or finds nothing to do.
    pub(super) fn become_base(&mut self, run: &Run, plan: &SavedPlan) {
        let (workspace, planned) = (&mut self.workspace, &plan.instances);
        // A refresh applies nothing of its release.
        if run.mode.is_ordered() && !(run.options.refresh_only && workspace.base_release.is_some()) {
            (workspace.tasks, workspace.folder) = (plan.tasks.clone(), run.folder.clone());
            (workspace.base_release, workspace.has_unfinished_deploy) = (run.release.clone(), true);
            workspace.settings.backend = plan.backend.clone().or(workspace.settings.backend.take());
            self.remember_source(run);
        } else if run.mode == Mode::Instances {
            workspace.instances.taken = planned.revision;
            if planned.revision == workspace.instances.revision {
                workspace.instance_requesters.clear();
            }
            // A deploy's plan holds the instances too, and must not bring back one that is gone.
            if std::mem::replace(&mut workspace.instances.base, planned.set.clone()) != planned.set {
                for stale in self.end_waiting_plans("the instances changed") {
                    self.plan_deploy_again(&stale);
                }
            }
        }
    }

    /// The resources are now all that the run planned.
    pub(super) fn converge(&mut self, run: &Run) {
        if !run.mode.is_ordered() || run.options.refresh_only {
            return;
        }
        let workspace = &mut self.workspace;
        workspace.has_unfinished_deploy = run.mode == Mode::Destroy || run.options.is_partial();
        workspace.drift.take_if(|_| !run.options.is_partial() && run.options.refresh);
        if run.destroys_all() {
            let fleet = &mut workspace.instances;
            // A request that is still pending was no part of the destroy's plan.
            (fleet.base, fleet.cleared) = (None, fleet.taken);
            (workspace.base_release, workspace.has_unfinished_deploy) = (None, false);
            (workspace.settings.backend, workspace.settings.directory) = (None, None);
            workspace.destroyed_version = Some(workspace.state_version());
        }
        // Their run may have failed for want of this deploy.
        if workspace.instances.revision > workspace.instances.taken && !self.has_instance_run() {
            self.queue_instance_run(Actor::Furrow);
        }
    }

    fn has_instance_run(&self) -> bool {
        self.workspace.open_runs.iter().any(|run| run.mode == Mode::Instances)
    }

    /// Queues an instance run when `reconcile_every` says so.
    pub fn reconcile(&mut self) {
        let workspace = &self.workspace;
        let (Some(period), fleet) = (workspace.settings.reconcile_every, &workspace.instances) else { return };
        let is_due = self.is_due(fleet.last_run_at, period);
        let has_work = fleet.base.is_some() || fleet.revision > fleet.taken;
        let is_stopped = workspace.settings.paused || workspace.hold.is_some() || workspace.has_unfinished_deploy;
        if is_due && has_work && !is_stopped && !self.has_instance_run() {
            self.queue_instance_run(Actor::Setting("reconcile_every".into()));
        }
    }

    /// The requests of a stale instance run are still wanted.
    pub(super) fn follow_with_instance_run(&mut self, id: &RunId) {
        let next = self.queue_instance_run(Actor::Furrow);
        self.edit_run(id, |run| run.follow_up = Some(next));
    }

    /// For a deploy that an instance run has made stale, which its author should not have to submit again.
    pub(super) fn plan_deploy_again(&mut self, stale: &Run) {
        let Some(next) = self.follow_up(&stale.id, None, stale.runner) else { return };
        let approver = stale.step(Status::Approved).and_then(|step| step.by.clone());
        let approval =
            approver.zip(stale.plan.clone()).map(|(by, plan)| Approval { by, changes_sha256: plan.changes_sha256 });
        (next.inherited_approval, next.retries) = (approval.or(next.inherited_approval.take()), stale.retries);
    }
}

/// An instance, and why its latest request was set aside if it was.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Standing {
    pub instance: Instance,
    pub error: Option<String>,
}

impl Standing {
    pub fn new(instance: Instance, fault: Option<Fault>, fleet: &Fleet) -> Self {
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
