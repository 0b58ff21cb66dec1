//! One worker's time with the lease.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use backon::Retryable;
use furrow_engine::{Exit, Report, Scratch};
use furrow_ledger::{Error, HeldLease, RunSecrets};
use furrow_shared::engine::phrases::{Problem, may_pass};
use furrow_shared::model::{LineKind, Measured, Phase, Release, ReleaseName, StateHome};
use furrow_shared::rules::{Outcome, Update};
use tokio::sync::OnceCell;
use tracing::Instrument;

use crate::heartbeat::{self, Heartbeat, Reason};
use crate::log::{Log, Writer};
use crate::retry::every;
use crate::stopwatch::Stopwatch;
use crate::turns::Turns;
use crate::{Host, JobError, Launch, Result};

const ABOUT_PATHS_ABOVE: &str = "A run has only what its release holds, and furrow packs a path above the source only \
    if the configuration spells it out. If that path exists, give a folder that holds it as the source, and name the \
    configuration with --directory";

pub struct Session<'a> {
    pub(crate) host: &'a Host,
    pub lease: HeldLease,
    /// How long an engine may work in an invocation like this one.
    pub budget: Option<Duration>,
    pub in_codebuild: bool,
    pub(crate) phase: Phase,
    pub heartbeat: Heartbeat,
    pub(crate) secrets: OnceCell<RunSecrets>,
    pub(crate) debug_log: OnceCell<Scratch>,
    pub(crate) stopwatch: Stopwatch,
    pub(crate) turns: OnceLock<Turns>,
    /// A speculative run is at the workspace's own path.
    pub(crate) is_borrowing: AtomicBool,
    writer: Writer,
    warning: Mutex<Option<String>>,
}

impl Host {
    /// Does `job` under the lease, and gives that back. `asked_at` is no later than the claim, by the lease's clock.
    pub async fn work(
        &self,
        lease: HeldLease,
        launch: Launch,
        asked_at: SystemTime,
        job: impl AsyncFnOnce(&Session) -> Result<Outcome>,
    ) -> furrow_ledger::Result<()> {
        let span =
            tracing::info_span!("run", workspace = %lease.run.workspace, run = %lease.run.id, phase = %launch.phase);
        let work = async {
            let session = Session::start(self, lease, launch, asked_at);
            tokio::task::block_in_place(|| Scratch::clear_abandoned(&self.work_root));
            let outcome = tokio::select! {
                biased;
                outcome = job(&session) => outcome.unwrap_or_else(Outcome::from),
                never = Box::pin(session.fetch_providers_ahead()) => match never {},
            };
            session.store_debug_log().await;
            match session.finish(outcome).await {
                Err(Error::LeaseLost) => {
                    tracing::warn!("the lease has ended, so the result may not have been recorded")
                }
                other => other?,
            }
            Ok(())
        };
        work.instrument(span).await
    }
}

impl<'a> Session<'a> {
    fn start(host: &'a Host, lease: HeldLease, launch: Launch, asked_at: SystemTime) -> Self {
        let phase = launch.phase;
        let time_left = launch.deadline.map(|deadline| deadline.duration_since(SystemTime::now()).unwrap_or_default());
        let heartbeat = Heartbeat::start(lease.clone(), lease.lease_time, asked_at, launch.deadline);
        Self {
            host,
            budget: time_left.map(|left| left - heartbeat::margin(left)),
            in_codebuild: lease.in_codebuild(),
            phase,
            writer: Writer::start(lease.clone(), phase, heartbeat.interrupter()),
            heartbeat,
            secrets: OnceCell::new(),
            debug_log: OnceCell::new(),
            stopwatch: Stopwatch::start(),
            turns: OnceLock::new(),
            is_borrowing: false.into(),
            warning: Mutex::default(),
            lease,
        }
    }

    pub fn log(&self) -> &Log {
        &self.writer.log
    }

    /// The tool cache, through this run's port.
    pub(crate) fn cache(&self) -> furrow_tools::Cache<'_> {
        self.host.cache(self.lease.port.objects())
    }

    pub fn say(&self, message: impl Into<String>) {
        self.log().say(LineKind::Info, message);
    }

    /// For an engine that may print a secret which furrow can learn only from its state.
    pub fn hold_output(&self) {
        self.say("This apply makes a sensitive value, so what its provisioners print is shown only at its end");
        *self.log().held() = Some(Vec::new());
    }

    pub fn release_output(&self, is_safe: bool) {
        let held = self.log().held().take();
        match held {
            Some(lines) if is_safe => lines.into_iter().for_each(|line| self.log().write(line)),
            Some(_) => self.say("What the provisioners printed is dropped, because the state was not read to mask it"),
            None => {}
        }
    }

    /// Notes something that went wrong without changing the run's result.
    pub fn warn(&self, message: String) {
        self.log().say(LineKind::Warning, format!("Warning: {message}"));
        self.mark_with_warning(message);
    }

    /// For a warning that is in the log already. A run shows its first.
    pub fn mark_with_warning(&self, message: String) {
        self.warning.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message);
    }

    /// A managed state can do without one.
    pub async fn release(&self, name: Option<&ReleaseName>, home: StateHome) -> Result<Option<Release>> {
        match (name, home) {
            (Some(name), _) => Ok(Some(self.lease.port.release(name).await?)),
            (None, StateHome::Managed) => Ok(None),
            (None, StateHome::Own) => Err(JobError::failed(
                "the backend is declared by a source, and the workspace has none; name or deploy one",
            )),
        }
    }

    /// The report of a command that exited 0. Anything else ends the job.
    pub fn check(&self, step: &str, report: Report) -> Result<Report> {
        if report.exit == Exit::Code(0) { Ok(report) } else { Err(self.failure(step, &report).into()) }
    }

    /// Why the worker has stopped its engine, if it has.
    pub fn stopped(&self) -> Option<Outcome> {
        self.heartbeat.reason().map(|reason| match reason {
            Reason::Asked => Outcome::Stopped,
            Reason::Deadline => Outcome::OutOfTime { in_codebuild: self.in_codebuild },
            Reason::Journal => Outcome::Failed {
                error: "the worker could not store its log or its journal, so it stopped".into(),
                may_pass: true,
            },
            Reason::Lease => Outcome::Failed {
                error: "the worker could not renew its lease in time, so it stopped".into(),
                may_pass: true,
            },
        })
    }

    /// What the end of a command that did not succeed means for the run.
    pub fn failure(&self, step: &str, report: &Report) -> Outcome {
        self.stopped().unwrap_or_else(|| {
            let mut texts = Vec::from_iter(report.errors.iter().map(|error| error.text.as_str()));
            if report.errors.iter().any(Problem::is_missing_path_above) {
                self.say(ABOUT_PATHS_ABOVE);
                texts.push(ABOUT_PATHS_ABOVE);
            }
            let name = &self.lease.workspace.name;
            let unlock = format!("If that run is dead, free its lock with `furrow state unlock ID -w {name}`");
            if report.errors.iter().any(Problem::is_locked_state) {
                self.say(&unlock);
                texts.push(&unlock);
            }
            let only_reads = format!(
                "A plan gets the workspace's role only for reading, and cannot assume another. If it needs more, run \
                 `furrow workspace set -w {name} plan_role=ARN`, which may name the same role"
            );
            let settings = &self.lease.workspace.settings;
            let has_role = settings.role.is_some() || !settings.allowed_roles.is_empty();
            let is_limited = self.phase == Phase::Plan && has_role && settings.plan_role.is_none();
            if is_limited && report.errors.iter().any(Problem::is_denied) {
                self.say(&only_reads);
                texts.push(&only_reads);
            }
            let cause = match report.exit {
                _ if !texts.is_empty() => texts.join("\n\n"),
                Exit::Code(code) => format!("it exited with status {code}; `furrow run logs` shows what it said"),
                Exit::Killed => "it was killed; check the worker's memory".to_owned(),
            };
            Outcome::Failed {
                error: format!("{step} failed: {cause}"),
                may_pass: may_pass(&report.errors, report.touched_resources),
            }
        })
    }

    /// Stores the rest of the log before the outcome, so that whoever sees the run stop has all of it.
    async fn finish(self, mut outcome: Outcome) -> furrow_ledger::Result<()> {
        let mut warning = self.warning.into_inner().unwrap_or_else(PoisonError::into_inner);
        for text in outcome.text().into_iter().chain(&mut warning) {
            *text = self.lease.masker().mask(text);
        }
        let logged = self.writer.close().await.unwrap_or_else(|| {
            warning.get_or_insert("the end of the log could not be stored".into());
            Default::default()
        });
        let mut measured = Measured { longest_seconds: logged.longest_seconds, ..self.stopwatch.stop() };
        measured.calls.extend(logged.calls);
        let update = Update::Finish { outcome, warning, measured };
        // Giving up would turn a good apply into a lost one.
        let is_worth_waiting = |error: &Error| matches!(error, Error::Store(_)) && self.heartbeat.lease_may_hold();
        let finish = || self.lease.port.update(update.clone());
        finish.retry(every(Duration::from_secs(1))).when(is_worth_waiting).await.map(drop)
    }
}
