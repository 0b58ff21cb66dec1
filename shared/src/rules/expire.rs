//! What the passing of time does. It comes before every other change, so no decision ever sees an expired lease.

use super::{Caller, Intent};
use crate::model::{Contents, Handover, JobId, Lease, Mode, Phase, Principal, Run, RunId, Status};

use super::Change;
use super::administer::WAS_DELETED;
use super::change::is_waiting_plan;

/// A run that kills each worker that touches it must not do so for ever.
const MAX_WORKERS_LOST: u32 = 3;

const ALL_DIED: &str = "workers died on this run; check their memory and disk, then retry";
const NONE_STARTED: &str = "runners died or never started on this run; check the runner function's logs and the \
    account's concurrency, then retry";
const NO_BUILD: &str = "no CodeBuild build claimed the run in time; check the project's builds and quota, then retry";

pub const WORKER_DIED: &str = "the worker died while applying";

impl Change {
    pub fn expire(&mut self) {
        let now = self.now;
        // A deletion ends the others itself.
        if self.workspace.deleted {
            self.end_all(|_| true, Status::Aborted, WAS_DELETED);
        }
        let has_expired = |lease: &mut Lease| match (&lease.expires_at_uptime, &self.uptime) {
            (Some(end), Some(uptime)) if end.boot == uptime.boot => end.at <= uptime.at,
            _ => lease.expires_at <= now,
        };
        if let Some(lease) = self.workspace.lease.take_if(has_expired) {
            self.worker_died(&lease.run, ALL_DIED);
        }
        match self.workspace.handover.take_if(|handover| handover.expires_at <= now) {
            Some(Handover { run, slot: Some(_), .. }) => self.worker_died(&run, NONE_STARTED),
            Some(Handover { run, .. }) => drop(self.end(&run, Status::Failed, NO_BUILD)),
            None => {}
        }
        let lifetime = i64::try_from(self.workspace.settings.plan_expiry).unwrap_or(i64::MAX);
        let is_too_old = |run: &Run| {
            let planned = run.step(Status::Planned).filter(|_| is_waiting_plan(run));
            planned.is_some_and(|step| now.duration_since(step.at).as_secs() >= lifetime)
        };
        self.end_all(is_too_old, Status::Expired, "the plan waited longer than `plan_expiry`; plan again");
        for run in &mut self.workspace.open_runs {
            run.not_before.take_if(|due| *due <= now);
        }
    }

    /// `advice` is for a run that has now lost too many.
    fn worker_died(&mut self, id: &RunId, advice: &str) {
        let Some(run) = self.workspace.open_runs.iter_mut().find(|run| run.id == *id) else { return };
        run.workers_lost += 1;
        run.awaits_repair = run.writes_ahead && run.workers_lost <= MAX_WORKERS_LOST;
        let run = run.clone();
        let _ = match run.status {
            Status::Applying if run.awaits_repair => Ok(()),
            Status::Applying => self.lose(&run, Status::Lost, WORKER_DIED),
            _ if run.workers_lost >= MAX_WORKERS_LOST => {
                self.end(id, Status::Failed, &format!("{MAX_WORKERS_LOST} {advice}"))
            }
            Status::Planning => self.advance(id, Status::Queued, None).map(drop),
            _ => Ok(()),
        };
    }

    /// Fails a run that is still waiting for a wake-up that no worker could handle.
    pub fn give_up_on(&mut self, id: &RunId, phase: Phase) {
        let is_being_worked = self.workspace.lease.as_ref().is_some_and(|lease| lease.run == *id)
            || self.workspace.handover.as_ref().is_some_and(|handover| handover.run == *id);
        if let Some(dead) = self.workspace.open_run(id).filter(|run| run.awaits_repair && !is_being_worked).cloned() {
            return drop(self.lose(&dead, Status::Lost, WORKER_DIED));
        }
        let why = format!("the {phase} function kept failing before it could start this run; see its logs, then retry");
        let is_waiting = |run: &Run| run.id == *id && run.awaited_phase() == Some(phase) && !is_being_worked;
        self.end_all(is_waiting, Status::Failed, &why);
    }

    /// By `drift_every`. Under a hold the state is not fit to be compared.
    pub fn is_due_for_drift(&self) -> bool {
        let workspace = &self.workspace;
        let is_due =
            workspace.settings.drift_every.is_some_and(|period| self.is_due(workspace.drift_queued_at, period));
        is_due && !workspace.settings.paused && workspace.hold.is_none()
    }

    pub fn look_for_drift(&mut self) {
        if self.is_due_for_drift() {
            let job = JobId::internal("drift", &self.now.to_string());
            let caller = Caller { who: Principal::Setting("drift_every"), job, digest: String::new(), order: None };
            // It is refused while nothing is deployed. A later sweep asks again.
            let _ = self.submit(&Intent { mode: Mode::Drift, ..Intent::default() }, &caller, &Contents::default());
        }
    }
}
