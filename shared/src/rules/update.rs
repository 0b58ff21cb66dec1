//! What the holder of the lease may do to its workspace.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Change, Outcome, Work};
use crate::engine::tfstate::State;
use crate::model::{Declined, Measured, Phase, RunId, StateVersion, Status, Workspace};
use crate::refusal::Refusal;
use crate::text::shorten;

/// How long a runner may keep the lease once its run has been ended, which is time enough to stop an engine.
const TIME_TO_LEAVE: Duration = Duration::from_secs(120);
const LINEAGE_BYTES: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a worker makes few of them")]
pub enum Update {
    Renew,
    /// Whether the engine may have begun things which the stored log does not show.
    LogIsBehind(bool),
    /// Uses up the approval. The engine may start only after this says to go on.
    BeginApply {
        writes_ahead: bool,
    },
    /// Moves the state pointer to an object that is already stored.
    State {
        sha256: String,
        serial: u64,
        lineage: String,
        engine_version: Option<String>,
        resources: Option<u64>,
    },
    /// The names of the files that the apply wrote, and the digest of those that later runs are to find.
    Files {
        written: Vec<String>,
        carried: Option<String>,
    },
    /// The digest of the addresses that are tasks'.
    Tasks(Option<String>),
    /// The digest of the instances that exist, after an apply in which some failed.
    InstanceBase(Option<String>),
    /// Each of these requests has a fault of its own now.
    SettledDeclined(Declined),
    /// Records the outcome, and releases the lease.
    Finish {
        outcome: Outcome,
        warning: Option<String>,
        measured: Measured,
    },
}

impl Update {
    pub fn state(sha256: String, state: &State) -> Self {
        let (lineage, engine_version) = (state.lineage.clone(), state.engine_version.clone());
        Self::State { sha256, serial: state.serial, lineage, engine_version, resources: state.resource_count() }
    }

    /// Updates of one kind overwrite each other, so one that comes late must be dropped.
    fn overwrites(&self) -> Option<&'static str> {
        match self {
            Self::State { .. } => Some("state"),
            Self::LogIsBehind(_) => Some("log"),
            _ => None,
        }
    }
}

/// What the table says to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    GoOn,
    /// The run was cancelled, aborted or superseded.
    Stop,
    /// It was cancelled again.
    StopAtOnce,
}

impl Signal {
    pub fn of(workspace: &Workspace, run: &RunId) -> Self {
        match workspace.open_run(run) {
            Some(run) if run.stops_at_once => Self::StopAtOnce,
            Some(run) if run.cancelled_by.is_none() => Self::GoOn,
            _ => Self::Stop,
        }
    }
}

impl Change {
    /// `id` is the run of a runner that has shown its key, and `number` grows with each of its calls. Nothing if the
    /// lease is not renewed any more.
    pub fn update(
        &mut self,
        id: &RunId,
        lease_time: Duration,
        number: u64,
        update: Update,
    ) -> Result<Option<Signal>, Refusal> {
        let Some(terms) = self.workspace.lease.as_ref().and_then(|lease| lease.terms.clone()) else { return Ok(None) };
        let work = self.workspace.work(&terms);
        self.workspace.admit(work, &update)?;
        match update {
            _ if self.is_late(number, &update) => {}
            Update::Renew if terms.ends_at.is_some_and(|end| end <= self.now) => return Ok(None),
            Update::Renew => self.renew(lease_time, work),
            Update::LogIsBehind(is_behind) => self.edit_run(id, |run| run.journal_is_behind = is_behind),
            Update::BeginApply { writes_ahead } => self.begin_apply(id, writes_ahead, terms.key_sha256),
            Update::State { sha256, serial, lineage, engine_version, resources } => {
                let (version, run, created_at) = (self.workspace.last_state_version + 1, id.clone(), self.now);
                let lineage = shorten(&lineage, LINEAGE_BYTES);
                let engine_version = match &self.workspace.state {
                    // Whichever engine someone types `state mv` into, the workspace's own goes on running it.
                    Some(earlier) if self.workspace.is_being_edited() && earlier.lineage == lineage => {
                        earlier.engine_version.clone()
                    }
                    _ => engine_version.map(|version| shorten(&version, LINEAGE_BYTES)),
                };
                let state =
                    StateVersion { version, sha256, serial, lineage, engine_version, resources, run, created_at };
                self.commit(state);
            }
            Update::Files { written, carried } => {
                self.workspace.files = carried;
                self.edit_run(id, |run| run.files = written);
            }
            Update::Tasks(digest) => self.workspace.tasks = digest,
            Update::InstanceBase(digest) => {
                self.workspace.instances.base = digest;
                self.follow_with_instance_run(id);
            }
            Update::SettledDeclined(settled) => drop(self.workspace.instances.declined.take_if(|now| *now == settled)),
            Update::Finish { mut outcome, warning, measured } => {
                match work {
                    Work::Apply => self.remember_durations(&measured.longest_seconds),
                    Work::Drift | Work::Plan => measured.teach(&mut self.workspace.read_limits),
                    _ => {}
                }
                if let Some(run) = self.run(id).filter(|run| run.plan.is_some() || terms.phase == Phase::Plan) {
                    run.timings.retain(|earlier| earlier.phase != terms.phase);
                    run.timings.push(measured.timing(terms.phase));
                }
                if let Outcome::OutOfTime { in_codebuild } = &mut outcome {
                    *in_codebuild = terms.in_codebuild;
                }
                self.finish(id, &outcome, warning.as_deref())?;
            }
        }
        Ok(Some(Signal::of(&self.workspace, id)))
    }

    /// Notes the call's number, unless it is a repeat or has been overtaken.
    fn is_late(&mut self, number: u64, update: &Update) -> bool {
        let terms = self.workspace.lease.as_mut().and_then(|lease| lease.terms.as_mut());
        let Some((terms, kind)) = terms.zip(update.overwrites()) else { return false };
        let latest = terms.latest_calls.entry(kind.to_owned()).or_default();
        std::mem::replace(latest, number.max(*latest)) >= number
    }

    fn renew(&mut self, lease_time: Duration, work: Work) {
        let last = self.after(TIME_TO_LEAVE);
        let expires_at = self.after(lease_time);
        if let Some(lease) = &mut self.workspace.lease {
            lease.expires_at = expires_at.max(lease.expires_at);
            lease.expires_at_uptime = self.uptime.as_ref().map(|uptime| uptime.after(lease_time));
            if let Some(terms) = lease.terms.as_mut().filter(|_| work == Work::Leaving) {
                terms.ends_at = Some(terms.ends_at.map_or(last, |end| end.min(last)));
            }
        }
    }

    /// A repeat of the call changes nothing, and nor does one for a run that has ended.
    fn begin_apply(&mut self, id: &RunId, writes_ahead: bool, key_sha256: String) {
        let Ok(run) = self.advance(id, Status::Applying, None) else { return };
        (run.writes_ahead, run.marks_its_log) = (writes_ahead, run.plan.is_some());
        run.applier_sha256 = Some(key_sha256);
        let run = run.clone();
        if let Some(plan) = &run.plan {
            self.become_base(&run, plan);
            (self.workspace.last_engine, self.workspace.last_apply) = (Some(plan.engine.clone()), Some(run.id.clone()));
            self.workspace.settings.state.get_or_insert_default();
        }
    }

    fn commit(&mut self, state: StateVersion) {
        if self.workspace.state.as_ref().is_some_and(|current| current.sha256 == state.sha256) {
            return;
        }
        self.workspace.last_state_version = state.version;
        (self.workspace.state, self.workspace.index_progress) = (Some(state.clone()), 0);
        self.versions.push(state);
        self.workspace.settings.state.get_or_insert_default();
        self.make_waiting_plans_stale("the state changed");
    }
}
