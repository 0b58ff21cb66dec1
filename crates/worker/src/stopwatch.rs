//! Adds up the time of each stage.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use furrow_shared::model::{Measured, Stage};

pub(crate) struct Stopwatch(Mutex<(Stage, Instant, Measured)>);

impl Stopwatch {
    pub fn start() -> Self {
        Self(Mutex::new((Stage::Source, Instant::now(), Measured::default())))
    }

    pub fn lap(&self, next: Stage) -> MutexGuard<'_, (Stage, Instant, Measured)> {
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
