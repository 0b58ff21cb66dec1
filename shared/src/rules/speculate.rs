//! Previews and drift runs, which never take the workspace's lease.
//!
//! Each is decided on a copy of the workspace in which it is the only run, so every other rule holds for it as it is.
//! Only the run's own record is stored, and what a drift run has found.

use super::{Change, Outcome};
use crate::Timestamp;
use crate::model::{Ground, Mode, Run, Speculation, Status, Workspace};
use crate::refusal::Refusal;

/// Of a drift run, in a workspace where applies keep coming.
const MOST_TRIES: usize = 5;

impl Run {
    /// Whether the sweep must still look after it.
    pub fn is_speculating(&self) -> bool {
        let is_busy = |own: &Speculation| !self.status.has_ended() || own.lease.is_some() || own.handover.is_some();
        self.speculation.as_deref().is_some_and(is_busy)
    }
}

impl Workspace {
    pub fn is_applying(&self) -> bool {
        self.open_runs.iter().any(|run| run.status == Status::Applying && run.plan.is_some())
    }

    /// What a drift run found during an apply would be thrown away.
    pub fn holds_drift_back(&self) -> bool {
        self.settings.paused || self.is_applying()
    }

    /// The copy that a speculative run is decided on. It shows nothing of a later workspace of the same name.
    pub fn seen_by(&self, run: &Run) -> Self {
        let Some(Speculation { fence, lease, handover, ground, .. }) = run.speculation.as_deref().cloned() else {
            return self.clone();
        };
        let mut copy = match self.life == run.life {
            true => self.clone(),
            false => Self { deleted: true, life: run.life, ..Self::new(self.name.clone()) },
        };
        if let Some(Ground { state, base_release, folder, files, tasks, instances, last_apply }) = ground {
            copy = Self { state, base_release, folder, files, tasks, instances, last_apply, ..copy };
        }
        Self {
            fence,
            lease,
            handover,
            open_runs: Vec::from_iter((!run.status.has_ended()).then(|| run.clone())),
            ..copy
        }
    }
}

impl Change {
    pub fn speculating(actual: Workspace, run: &Run, now: Timestamp) -> Self {
        let copy = actual.seen_by(run);
        Self { actual: Some(Box::new(actual)), ..Self::new(copy, now) }
    }

    /// The record of the run that this change began with, as it is now.
    pub fn speculative_record(&self, earlier: &Run, revisions: Vec<String>) -> Run {
        let Workspace {
            fence, lease, handover, state, base_release, folder, files, tasks, instances, last_apply, ..
        } = self.workspace.clone();
        let ground =
            lease.as_ref().map(|_| Ground { state, base_release, folder, files, tasks, instances, last_apply });
        let run = self.workspace.open_runs.iter().chain(&self.ended).find(|run| run.id == earlier.id);
        let speculation = Speculation { fence, lease, handover, ground, revisions };
        Run { speculation: Some(Box::new(speculation)), ..run.unwrap_or(earlier).clone() }
    }

    /// The workspace itself, if a drift run has something to add to it.
    pub fn findings(&self) -> Option<Workspace> {
        let (actual, copy) = (self.actual.as_deref()?, &self.workspace);
        let is_news = !copy.deleted && (&copy.drift, &copy.read_limits) != (&actual.drift, &actual.read_limits);
        is_news.then(|| Workspace {
            drift: copy.drift.clone(),
            read_limits: copy.read_limits.clone(),
            ..actual.clone()
        })
    }

    pub(super) fn add_speculative(&mut self, run: Run) {
        self.workspace.last_speculative = Some(run.id.clone());
        self.speculative.push(Run { speculation: Some(Box::default()), ..run });
    }

    pub(super) fn waits_for_apply(&self, run: &Run) -> bool {
        run.mode == Mode::Drift && self.actual.as_ref().is_some_and(|actual| actual.is_applying())
    }

    /// How the workspace has moved on since this run's runner started, if it has.
    pub(super) fn movement(&self) -> Option<String> {
        let (actual, read) = (self.actual.as_deref()?, self.workspace.state_version());
        if actual.state_version() != read {
            let now = actual.state_version();
            return Some(format!("the state moved from version {read} to {now} while this was planned; plan again"));
        }
        let is_overlap = actual.is_applying() || actual.last_apply != self.workspace.last_apply;
        let apply = actual.last_apply.as_ref().filter(|_| is_overlap)?;
        Some(format!("run {apply} was applying while this was planned, so the state is moving; plan again"))
    }

    /// It would take the apply's own changes for drift. Returns whether the outcome is to be dropped.
    pub(super) fn repeat_drift(&mut self, run: &Run, outcome: &Outcome) -> Result<bool, Refusal> {
        let is_result = matches!(outcome, Outcome::Planned { .. } | Outcome::Failed { .. });
        if run.mode != Mode::Drift || !is_result || self.movement().is_none() {
            return Ok(false);
        }
        match run.trail.iter().filter(|step| step.status == Status::Planning).count() < MOST_TRIES {
            true => drop(self.advance(&run.id, Status::Queued, None)?),
            false => {
                self.end(&run.id, Status::Failed, "each try overlapped an apply; look again when they have ended")?
            }
        }
        Ok(true)
    }
}
