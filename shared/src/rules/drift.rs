//! Drift runs, which plan the base release and change nothing but the workspace's note of what they found.

use crate::engine::plan::Changes;
use crate::model::{Contents, Drift, JobId, Mode, Principal, RunId};

use super::{Caller, Change, Intent};

impl Change {
    pub(super) fn has_base(&self) -> bool {
        self.workspace.base_release.is_some() || self.workspace.instances.base.is_some()
    }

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

    pub(super) fn note_drift(&mut self, run: &RunId, drifted: bool, changes: Changes) {
        self.workspace.drift = Some(Drift { run: run.clone(), checked_at: self.now, drifted, changes });
    }
}
