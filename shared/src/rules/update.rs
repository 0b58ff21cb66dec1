//! What the holder of the lease may do to its workspace.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Change, Outcome};
use crate::engine::tfstate::State;
use crate::model::{Declined, RunId, StateVersion, Status, Workspace};
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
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
        seconds_by_type: BTreeMap<String, u64>,
    },
}

impl Update {
    pub fn state(sha256: String, state: &State) -> Self {
        let (lineage, engine_version) = (state.lineage.clone(), state.engine_version.clone());
        Self::State { sha256, serial: state.serial, lineage, engine_version, resources: state.resource_count() }
    }
}

/// What the table says to a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// An expired lease is already gone here, so holding on past it is no better than having been replaced.
    pub fn is_leased_under(&self, fence: u64) -> bool {
        self.workspace.lease.is_some() && self.workspace.fence == fence
    }

    /// `id` is the run of a worker that has shown its fence.
    pub fn update(&mut self, id: &RunId, lease_time: Duration, update: Update) -> Result<Signal, Refusal> {
        match update {
            Update::Renew => self.renew(lease_time),
            Update::LogIsBehind(is_behind) => self.edit_run(id, |run| run.journal_is_behind = is_behind),
            Update::BeginApply { writes_ahead } => return Ok(self.begin_apply(id, writes_ahead)),
            Update::State { sha256, serial, lineage, engine_version, resources } => {
                let (version, run, created_at) = (self.workspace.last_state_version + 1, id.clone(), self.now);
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
            Update::Finish { outcome, warning, seconds_by_type } => {
                self.remember_durations(&seconds_by_type);
                self.finish(id, &outcome, warning.as_deref())?;
            }
        }
        Ok(Signal::of(&self.workspace, id))
    }

    fn renew(&mut self, lease_time: Duration) {
        let expires_at = self.after(lease_time);
        if let Some(lease) = &mut self.workspace.lease {
            lease.expires_at = expires_at.max(lease.expires_at);
            lease.expires_at_uptime = self.uptime.as_ref().map(|uptime| uptime.after(lease_time));
        }
    }

    fn begin_apply(&mut self, id: &RunId, writes_ahead: bool) -> Signal {
        let Ok(run) = self.advance(id, Status::Applying, None) else { return Signal::Stop };
        (run.writes_ahead, run.marks_its_log) = (writes_ahead, run.plan.is_some());
        let run = run.clone();
        if let Some(plan) = &run.plan {
            self.become_base(&run, plan);
            self.workspace.last_engine = Some(plan.engine.clone());
            self.workspace.settings.state.get_or_insert_default();
        }
        Signal::GoOn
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
