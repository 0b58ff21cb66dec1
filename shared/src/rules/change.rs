//! One workspace at one moment, and the steps that all rules share.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Timestamp;
use crate::clock::Uptime;
use crate::model::{Actor, LastFailure, Mode, Phase, Run, RunId, StateVersion, Status, Step, Workspace};
use crate::refusal::Refusal;
use crate::text::shorten;

/// Keeps a workspace's item small. The log has the whole text.
pub(super) const ERROR_BYTES: usize = 4096;
pub(super) const WARNING_BYTES: usize = 1024;

/// A run that a worker should be woken for.
#[derive(PartialEq)]
pub struct WakeUp {
    pub phase: Phase,
    pub run: RunId,
}

/// A workspace that rules are changing. All that they do is stored together, or none of it.
#[derive(Clone)]
pub struct Change {
    pub workspace: Workspace,
    pub now: Timestamp,
    pub uptime: Option<Uptime>,
    /// Runs that this change has taken out of the workspace's item.
    pub ended: Vec<Run>,
    /// Runs that had ended before, and whose records change.
    pub amended: Vec<Run>,
    /// The previews and drift runs that it starts.
    pub speculative: Vec<Run>,
    /// The workspace itself, where `workspace` is a speculative run's copy.
    pub actual: Option<Box<Workspace>>,
    pub versions: Vec<StateVersion>,
    /// The settings that the workspace starts with, if this change creates it.
    pub defaults: BTreeMap<String, String>,
}

impl Change {
    pub fn new(workspace: Workspace, now: Timestamp) -> Self {
        let (uptime, ended, amended, speculative, actual, versions, defaults) = Default::default();
        Self { workspace, now, uptime, ended, amended, speculative, actual, versions, defaults }
    }

    /// For a change that format 1 cannot hold.
    pub fn require_no_older_worker(&self) -> Result<(), Refusal> {
        match self.workspace.lease.as_ref().filter(|_| self.workspace.has_older_worker()) {
            Some(lease) => Err(Refusal::conflict(format!(
                "run {} began before furrow was upgraded, and its worker would lose this change; ask again once it has ended",
                lease.run
            ))),
            None => Ok(()),
        }
    }

    /// An open run, or one that this change has ended or started.
    pub fn run(&mut self, id: &RunId) -> Option<&mut Run> {
        self.workspace
            .open_runs
            .iter_mut()
            .chain(&mut self.ended)
            .chain(&mut self.speculative)
            .find(|run| run.id == *id)
    }

    pub(super) fn edit_run(&mut self, id: &RunId, edit: impl FnOnce(&mut Run)) {
        if let Some(run) = self.run(id) {
            edit(run);
        }
    }

    /// The run that a free workspace should wake a worker for: an approved one, else the oldest.
    pub fn next_to_start(&self) -> Option<WakeUp> {
        if self.workspace.lease.is_some() || self.workspace.handover.is_some() {
            return None;
        }
        let wake_up = |run: &Run| Some(WakeUp { phase: self.ready_phase(run)?, run: run.id.clone() });
        self.workspace.open_runs.iter().filter_map(wake_up).min_by_key(|wake_up| wake_up.phase != Phase::Apply)
    }

    pub(super) fn ready_phase(&self, run: &Run) -> Option<Phase> {
        let is_free = !self.workspace.is_blocked(run) && self.workspace.goes_before(run).is_none();
        run.awaited_phase().filter(|_| run.not_before.is_none() && is_free && !self.waits_for_apply(run))
    }

    /// The only way that a stored run changes its status.
    pub(super) fn advance(&mut self, id: &RunId, status: Status, by: Option<&Actor>) -> Result<&mut Run, Refusal> {
        let position = self.workspace.open_runs.iter().position(|run| run.id == *id);
        let position = position.ok_or_else(|| Refusal::conflict(format!("run {id} has ended")))?;
        let state_version = self.workspace.state_version();
        let run = &mut self.workspace.open_runs[position];
        if !run.status.may_become(status) {
            return Err(Refusal::conflict(format!("run {id} is {}, so it cannot become {status}", run.status)));
        }
        run.status = status;
        run.trail.push(Step { status, at: self.now, by: by.cloned() });
        if !status.has_ended() {
            return Ok(&mut self.workspace.open_runs[position]);
        }
        (run.state_version, run.awaits_repair) = (Some(state_version), false);
        match status {
            _ if !run.mode.is_ordered() => {}
            Status::Applied | Status::NoChanges => self.workspace.last_failure = None,
            Status::Failed | Status::Interrupted | Status::Lost => {
                self.workspace.last_failure = Some(LastFailure { run: id.clone(), status, at: self.now });
            }
            _ => {}
        }
        self.workspace.handover.take_if(|handover| handover.run == *id);
        self.ended.push(self.workspace.open_runs.remove(position));
        let last = self.ended.len() - 1;
        Ok(&mut self.ended[last])
    }

    pub(super) fn end(&mut self, id: &RunId, status: Status, why: &str) -> Result<(), Refusal> {
        self.advance(id, status, None)?.error = Some(shorten(why, ERROR_BYTES));
        Ok(())
    }

    /// Ends each chosen run that may still end that way, and returns those.
    pub(super) fn end_all(&mut self, chosen: impl Fn(&Run) -> bool, status: Status, why: &str) -> &mut [Run] {
        let first_ended = self.ended.len();
        let ids: Vec<_> = self.workspace.open_runs.iter().filter(|run| chosen(run)).map(|run| run.id.clone()).collect();
        for id in ids {
            let _ = self.end(&id, status, why);
        }
        &mut self.ended[first_ended..]
    }

    pub(super) fn make_waiting_plans_stale(&mut self, cause: &str) {
        let writer = self.workspace.lease.as_ref().and_then(|lease| self.workspace.open_run(&lease.run));
        let is_by_instances = writer.is_some_and(|writer| writer.mode == Mode::Instances);
        for stale in self.end_waiting_plans(cause).iter().filter(|_| is_by_instances) {
            self.plan_deploy_again(stale);
        }
    }

    /// Returns the deploys and destroys among them.
    pub(super) fn end_waiting_plans(&mut self, cause: &str) -> Vec<Run> {
        let stale =
            self.end_all(is_waiting_plan, Status::Stale, &format!("{cause} after this plan was made; plan again"));
        let (ordered, others): (Vec<_>, Vec<_>) = stale.iter().cloned().partition(|run| run.mode.is_ordered());
        others.iter().for_each(|run| self.follow_with_instance_run(&run.id));
        ordered
    }

    /// Whether `period` seconds have passed since a scheduled run was last queued.
    pub fn is_due(&self, last: Option<Timestamp>, period: u64) -> bool {
        last.is_none_or(|last| self.now.duration_since(last).as_secs() >= period.cast_signed())
    }

    pub(super) fn after(&self, duration: Duration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

pub(super) fn is_waiting_plan(run: &Run) -> bool {
    run.plan.is_some() && matches!(run.status, Status::Planned | Status::Approved)
}
