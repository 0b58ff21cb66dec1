//! What the end of the engine's apply means, and what must be saved if it was not an orderly one.

use std::io::Write;

use furrow_engine::{Exit, Report};
use furrow_shared::engine::phrases::{Problem, is_failed_check};
use furrow_shared::engine::tfstate::State;
use furrow_shared::model::{InFlight, Progress, SavedPlan, Unrecorded};
use furrow_shared::rules::Outcome;
use furrow_worker::{Initialised, JobError, Result, Session};

use super::recorder::Recorder;
use super::repair::Repairer;

pub struct Ending<'a> {
    pub session: &'a Session<'a>,
    pub bench: &'a Initialised<'a>,
    pub plan: &'a SavedPlan,
    pub recorder: Option<Recorder>,
    pub report: Report,
}

impl Ending<'_> {
    pub async fn outcome(self) -> Result<Outcome> {
        let Self { session, bench, plan, report, .. } = &self;
        if let Some(check) = report.warnings.first().filter(|warning| is_failed_check(warning)) {
            session.mark_with_warning(check.trim_start_matches("Warning: ").to_owned());
        }
        if let Some(outcome) = self.keep_errored_state().await {
            return Ok(outcome);
        }
        match (self.loss(), &self.recorder) {
            (Some((why, has_saved_state)), Some(recorder)) => {
                let (repairer, records) = (Repairer { session, plan }, recorder.records());
                let attempt = || repairer.repair(&bench.engine.directory, &records, has_saved_state);
                return Ok(repairer.conclude(why, attempt).await);
            }
            (Some((why, _)), None) => return Ok(Outcome::Lost(why.to_owned())),
            (None, _) => {}
        }
        if let Err(error) = bench.copy_own_state().await {
            session.warn(format!(
                "the backend's state could not be read back, so outputs and resources are as before this run: {error}"
            ));
        }
        Ok(match report.exit {
            Exit::Code(0) => Outcome::Applied,
            _ if !report.touched_resources && report.errors.iter().any(Problem::is_stale_plan) => {
                return Err(JobError::stale("the backend's state changed after this plan was made"));
            }
            _ if self.has_cut_off_creations().await => {
                Outcome::Lost("the stop cut off creates that the cloud may still carry out".to_owned())
            }
            _ => session.failure("apply", report),
        })
    }

    /// Why the state may be incomplete, and whether the engine did save it.
    ///
    /// An engine that ends in good order exits 0 or 1, and has saved whatever it knows of.
    fn loss(&self) -> Option<(&'static str, bool)> {
        let has = |is_so: fn(&Problem) -> bool| self.report.errors.iter().any(is_so);
        let has_calls = || self.recorder.as_ref().is_some_and(|recorder| !recorder.records().is_empty());
        match self.report.exit {
            Exit::Code(0) => None,
            _ if !self.report.touched_resources && !has_calls() => None,
            Exit::Code(1) if has(Problem::is_unsaved_state) => Some(("the state could not be saved", false)),
            Exit::Code(1) => has(Problem::is_unanswered_call).then_some(("a provider crashed", true)),
            Exit::Code(_) => Some(("the engine crashed while applying", false)),
            Exit::Killed => Some(("the engine was killed while applying", false)),
        }
    }

    /// Without the journal's proxy, a provider hears of a stop at once.
    async fn has_cut_off_creations(&self) -> bool {
        let unfinished = &self.report.unfinished_creations;
        if unfinished.is_empty()
            || self.session.stopped().is_none()
            || !self.recorder.as_ref().is_none_or(Recorder::has_abandoned)
        {
            return false;
        }
        let begun = |address: &String| Unrecorded { address: address.clone(), id: None, progress: Progress::Begun };
        let in_flight = InFlight { creations: unfinished.iter().map(begun).collect(), has_built_ins: true };
        self.session.lease.store_in_flight(in_flight).await.unwrap_or(true)
    }

    /// The only complete record of what the apply did, when the backend refused its last write.
    async fn keep_errored_state(&self) -> Option<Outcome> {
        // On a full disk the file is empty or cut short.
        let file = fs_err::read(self.bench.engine.directory.errored_state()).ok();
        let mut candidates = file.into_iter().chain(self.report.dumped_state.clone().map(String::into_bytes));
        let bytes = candidates.find(|bytes| State::parse(bytes).is_ok())?;
        let Err(error) = self.session.lease.keep_errored_state(bytes.clone()).await else {
            let why = "the last write of the state was refused; that state was kept, and `--accept-state` publishes it";
            return Some(Outcome::StateRefused(why.to_owned()));
        };
        let name = format!("{}.errored.tfstate", self.session.lease.run.id);
        let rescue = |folder: std::path::PathBuf| {
            let mut file = tempfile::NamedTempFile::new_in(&folder).ok()?;
            file.write_all(&bytes).ok()?;
            file.persist_noclobber(folder.join(&name)).ok().map(|_| folder.join(&name))
        };
        let folders = [self.session.directory_path().with_file_name(""), std::env::temp_dir(), "/dev/shm".into()];
        let why = match folders.into_iter().find_map(rescue) {
            Some(path) => format!(
                "the last state could not be stored ({error}). The worker has it at {}, for `furrow state push`",
                path.display()
            ),
            None => format!("the last state could be neither stored nor written on the worker ({error})"),
        };
        // The run's own record may not take it either.
        tracing::error!("{why}");
        Some(Outcome::Lost(why))
    }
}
