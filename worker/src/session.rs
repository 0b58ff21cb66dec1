//! One worker's time with the lease.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use furrow_engine::{Exit, Report, Scratch};
use furrow_runs::{Error, Ledger, Outcome, Tenure};
use furrow_shared::engine::phrases::{Problem, may_pass};
use furrow_shared::log::Kind;
use furrow_shared::name::ReleaseName;
use furrow_shared::release::Release;
use furrow_shared::run::Phase;
use furrow_shared::settings::StateHome;
use tokio::sync::OnceCell;

use crate::heartbeat::{self, Heartbeat, Reason};
use crate::log::{Log, Writer};
use crate::secrets::Secrets;
use crate::{Halt, Result, Shift, Worker};

const ABOUT_PATHS_ABOVE: &str = "A run has only what its release holds, and furrow packs a path above the source only \
    if the configuration spells it out. If that path exists, give a folder that holds it as the source, and name the \
    configuration with --directory";

pub struct Session<'a> {
    pub worker: &'a Worker,
    pub tenure: Tenure,
    /// How long an engine may work in an invocation like this one.
    pub budget: Option<Duration>,
    pub in_codebuild: bool,
    pub(crate) phase: Phase,
    pub(crate) heartbeat: Heartbeat,
    pub(crate) secrets: OnceCell<Secrets>,
    pub(crate) debug_log: OnceCell<Scratch>,
    writer: Writer,
    warning: Mutex<Option<String>>,
}

impl<'a> Session<'a> {
    pub(crate) fn start(worker: &'a Worker, tenure: Tenure, phase: Phase, shift: &Shift, asked_at: SystemTime) -> Self {
        let time_left = shift.deadline.map(|deadline| deadline.duration_since(SystemTime::now()).unwrap_or_default());
        let heartbeat = Heartbeat::start(tenure.clone(), worker.lease_time, asked_at, shift.deadline);
        Self {
            worker,
            budget: time_left.map(|left| left - heartbeat::margin(left)),
            in_codebuild: shift.token.is_some(),
            phase,
            writer: Writer::start(tenure.clone(), phase, heartbeat.brake()),
            heartbeat,
            secrets: OnceCell::new(),
            debug_log: OnceCell::new(),
            warning: Mutex::default(),
            tenure,
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.worker.ledger
    }

    pub(crate) fn log(&self) -> &Log {
        self.writer.log()
    }

    pub fn say(&self, message: impl Into<String>) {
        self.log().say(Kind::Info, message);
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
        self.log().say(Kind::Warning, format!("Warning: {message}"));
        self.mark_with_warning(message);
    }

    /// For a warning that is in the log already. A run shows its first.
    pub fn mark_with_warning(&self, message: String) {
        self.warning.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(message);
    }

    /// A managed state can do without one.
    pub async fn release(&self, name: Option<&ReleaseName>, home: StateHome) -> Result<Option<Release>> {
        match (name, home) {
            (Some(name), _) => Ok(Some(self.ledger().release(&self.tenure.workspace, name).await?)),
            (None, StateHome::Managed) => Ok(None),
            (None, StateHome::Own) => {
                Err(Halt::failed("the backend is declared by a source, and the workspace has none; name or deploy one"))
            }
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
            let unlock = format!(
                "If that run is dead, free its lock with `furrow state unlock ID -w {}`",
                self.tenure.workspace.name
            );
            if report.errors.iter().any(Problem::is_locked_state) {
                self.say(&unlock);
                texts.push(&unlock);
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

    /// Stores the rest of the log before the outcome, so that whoever sees the run rest has all of it.
    pub(crate) async fn finish(self, mut outcome: Outcome) -> furrow_runs::Result<()> {
        let mut warning = self.warning.into_inner().unwrap_or_else(PoisonError::into_inner);
        outcome.text().into_iter().chain(&mut warning).for_each(|text| *text = self.tenure.masker().mask(text));
        let durations = self.writer.close().await.unwrap_or_else(|| {
            warning.get_or_insert("the end of the log could not be stored".into());
            Default::default()
        });
        loop {
            match self.tenure.finish(&outcome, warning.as_deref(), &durations).await {
                // Giving up would turn a good apply into a lost one.
                Err(Error::Store(_)) if self.heartbeat.lease_may_hold() => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                result => return result,
            }
        }
    }
}
