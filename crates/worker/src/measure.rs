//! Where a run's time goes, and how fast its plan may read.

use furrow_engine::{Pace, Reads};
use furrow_shared::model::Stage;

use crate::{Session, Workbench};

impl Session<'_> {
    /// The time from now on counts towards that stage.
    pub fn enter(&self, stage: Stage) {
        drop(self.stopwatch.lap(stage));
    }

    /// Ends the stage in which the engine plans.
    pub fn note_reads(&self, Reads { calls, limits }: Reads) {
        let measured = &mut self.stopwatch.lap(Stage::Show).2;
        (measured.calls, measured.read_limits) = (calls, limits);
    }
}

impl Workbench<'_> {
    /// A parallelism that the user has given is left to the engine.
    pub fn pace(&self) -> Pace {
        let is_given = self.engine.parallelism(&self.session.lease.run.options).is_some();
        let learnt = (!is_given).then(|| self.session.lease.workspace.read_limits.clone());
        Pace { folder: self.scratch_file("pace"), learnt }
    }
}
