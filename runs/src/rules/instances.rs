//! Instance runs, and how they share a workspace with deploys.

use furrow_shared::instance::PlannedFleet;
use furrow_shared::name::{JobId, RunId};
use furrow_shared::run::{Approval, Mode, Order, Run, Step};
use furrow_shared::status::Status;
use furrow_store::Write;

use super::{Change, Grip};
use crate::Result;

impl Change {
    /// The run that will take every request so far. One that is queued has not read them yet, so it serves.
    pub fn queue_instance_run(&mut self, by: &str) -> RunId {
        let workspace = &mut self.workspace;
        if let Some(queued) =
            workspace.open_runs.iter().find(|run| (run.mode, run.status) == (Mode::Instances, Status::Queued))
        {
            return queued.id.clone();
        }
        workspace.instances.revision += 1;
        let job = JobId::internal("instances", &workspace.instances.revision.to_string());
        let id = RunId::new(&workspace.name, self.now, job.as_str());
        let order = Order { at: self.now, key: job.to_string() };
        let first = Step { status: Status::Queued, at: self.now, by: Some(by.to_owned()) };
        workspace.open_runs.push(Run::new(id.clone(), job, Mode::Instances, order, first));
        workspace.instances.last_run_at = Some(self.now);
        id
    }

    /// Its plan will hold all that an earlier one's did, so a person has only one to read.
    pub(super) fn begin_instance_plan(&mut self, id: &RunId) {
        let why = format!("run {id} has its changes and later ones");
        let first_ended = self.ended.len();
        self.end_all(|run| (run.mode, run.status) == (Mode::Instances, Status::Planned), Status::Superseded, &why);
        self.ended[first_ended..].iter_mut().for_each(|run| run.follow_up = Some(id.clone()));
        let release = self.workspace.base_release.clone();
        self.run(id).into_iter().for_each(|run| run.release = release.clone());
    }

    /// Makes a run's release or instances the base, when it begins to apply or finds nothing to do.
    pub(super) fn become_base(&mut self, run: &Run, planned: &PlannedFleet) {
        let workspace = &mut self.workspace;
        if run.mode.is_ordered() {
            (workspace.base_release, workspace.has_unfinished_deploy) = (run.release.clone(), true);
        } else if run.mode == Mode::Instances {
            (workspace.instances.base, workspace.instances.taken) = (planned.set.clone(), planned.revision);
        }
    }

    /// The resources are now all that the run planned.
    pub(super) fn converge(&mut self, run: &Run, planned: &PlannedFleet) {
        if !run.mode.is_ordered() {
            return;
        }
        let workspace = &mut self.workspace;
        workspace.has_unfinished_deploy = run.mode == Mode::Destroy || !run.focus.target.is_empty();
        if run.destroys_all() {
            let fleet = &mut workspace.instances;
            (fleet.base, fleet.cleared, fleet.taken) = (None, planned.revision, planned.revision);
            (workspace.base_release, workspace.has_unfinished_deploy) = (None, false);
            workspace.destroyed_version = Some(workspace.state_version());
        }
        // Their run may have failed for want of this deploy.
        if workspace.instances.revision > workspace.instances.taken && !self.has_instance_run() {
            self.queue_instance_run("furrow");
        }
    }

    pub fn correct_instance_base(&mut self, grip: &Grip, set: Option<String>) -> Result<()> {
        self.check_fence(grip).map(|()| self.workspace.instances.base = set)
    }

    pub fn write_fenced(&mut self, grip: &Grip, writes: &[Write]) -> Result<()> {
        self.check_fence(grip).map(|()| self.write_guarded(writes))
    }

    fn has_instance_run(&self) -> bool {
        self.workspace.open_runs.iter().any(|run| run.mode == Mode::Instances)
    }

    /// Queues an instance run when `reconcile_every` says so.
    pub fn reconcile(&mut self) {
        let workspace = &self.workspace;
        let (Some(period), fleet) = (workspace.settings.reconcile_every, &workspace.instances) else { return };
        let is_due =
            fleet.last_run_at.is_none_or(|last| self.now.duration_since(last).as_secs() >= period.cast_signed());
        let has_work = fleet.base.is_some() || fleet.revision > fleet.taken;
        let is_stopped = workspace.settings.paused || workspace.hold.is_some() || workspace.has_unfinished_deploy;
        if is_due && has_work && !is_stopped && !self.has_instance_run() {
            self.queue_instance_run("setting:reconcile_every");
        }
    }

    /// Goes on from a plan that has just gone stale, where nobody would expect to have to ask again.
    pub(super) fn plan_again(&mut self, stale: &Run) {
        let writer = self.workspace.lease.as_ref().and_then(|lease| self.workspace.open_run(&lease.run));
        if stale.mode == Mode::Instances {
            let next = self.queue_instance_run("furrow");
            self.run(&stale.id).into_iter().for_each(|run| run.follow_up = Some(next.clone()));
        } else if writer.is_some_and(|writer| writer.mode == Mode::Instances)
            && let Some(next) = self.follow_up(&stale.id, None, stale.runner)
        {
            let approver = stale.step(Status::Approved).and_then(|step| step.by.clone());
            let approval =
                approver.zip(stale.plan.clone()).map(|(by, plan)| Approval { by, changes_sha256: plan.changes_sha256 });
            (next.inherited_approval, next.retries) = (approval, stale.retries);
        }
    }
}
