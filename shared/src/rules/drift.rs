//! Drift runs, which plan the base release and change nothing but the workspace's note of what they found.

use crate::model::{Contents, JobId, Mode, Principal};

use super::{Caller, Change, Intent};

impl Change {
    /// Queues a drift run when `drift_every` says so. Under a hold the state is not fit to be compared.
    pub fn look_for_drift(&mut self) {
        let workspace = &self.workspace;
        let is_due =
            workspace.settings.drift_every.is_some_and(|period| self.is_due(workspace.drift_queued_at, period));
        let is_looking = workspace.open_runs.iter().any(|run| run.mode == Mode::Drift);
        if is_due && !is_looking && !workspace.settings.paused && workspace.hold.is_none() {
            let job = JobId::internal("drift", &self.now.to_string());
            let caller = Caller { who: Principal::Setting("drift_every"), job, digest: String::new(), order: None };
            // It is refused while nothing is deployed, or the line is full. A later sweep asks again.
            let _ = self.submit(&Intent { mode: Mode::Drift, ..Intent::default() }, &caller, &Contents::default());
        }
    }
}
