//! Where a run's time goes, and how fast its plan may read.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use furrow_engine::{Pace, Reads};
use furrow_shared::model::{Measured, Stage};

use crate::{Session, Workbench};

pub(crate) struct Stopwatch(Mutex<(Stage, Instant, Measured)>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Mutex::new((Stage::Source, Instant::now(), Measured::default())))
    }

    fn lap(&self, next: Stage) -> MutexGuard<'_, (Stage, Instant, Measured)> {
        let mut guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let (stage, since, measured) = &mut *guard;
        *measured.stages.entry(std::mem::replace(stage, next)).or_default() += since.elapsed().as_millis() as u64;
        *since = Instant::now();
        guard
    }

    pub fn stop(&self) -> Measured {
        std::mem::take(&mut self.lap(Stage::Save).2)
    }
}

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
        let is_given = self.session.lease.run.options.parallelism.is_some()
            || self.engine.directory.preparation().is_some_and(|unit| unit.parallelism.is_some());
        let learnt = (!is_given).then(|| self.session.lease.workspace.read_limits.clone());
        Pace { folder: self.scratch_file("pace"), learnt }
    }
}
