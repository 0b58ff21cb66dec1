//! Every rule about runs and workspaces, as pure changes to one workspace at one moment.

mod administer;
mod approve;
mod claim;
mod drift;
mod expire;
mod finish;
mod instances;
mod submit;

use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::clock::Uptime;
use furrow_shared::name::{InstanceId, RunId};
use furrow_shared::refusal::{Refusal, shorten};
use furrow_shared::run::{Mode, Phase, Run, Step};
use furrow_shared::status::Status;
use furrow_shared::workspace::{StateVersion, Workspace};
use furrow_store::Write;

pub(crate) use self::administer::refuse_while_purging;
pub(crate) use self::approve::{require_same_life, standing_approval};
pub use self::claim::{Claimant, Signal};
pub(crate) use self::claim::{Granted, Grip};
pub use self::expire::WORKER_DIED;
pub use self::finish::{Edited, Outcome};
pub use self::submit::Intent;
use crate::{Result, layout};

/// Keeps a workspace's item small. The log has the whole text.
const ERROR_BYTES: usize = 4096;
const WARNING_BYTES: usize = 1024;

#[derive(PartialEq)]
pub(crate) struct Ring {
    pub phase: Phase,
    pub run: RunId,
    pub workers_lost: u32,
}

#[derive(Clone)]
pub(crate) struct Change {
    pub workspace: Workspace,
    pub now: Timestamp,
    pub uptime: Option<Uptime>,
    /// Runs that this change has taken out of the workspace's item.
    pub ended: Vec<Run>,
    pub versions: Vec<StateVersion>,
    /// Other records that stand or fall with it.
    pub writes: Vec<Write>,
    /// They must not land after another change, even if the workspace itself stays as it is.
    pub guards_writes: bool,
    /// The item is written even if it stays as it is, so that whoever decided before this change decides again.
    pub is_barrier: bool,
    /// The body of another record that the decision needs, read after the workspace.
    pub related: Option<String>,
    /// The one that a request was about, for its job's record.
    pub instance: Option<InstanceId>,
}

impl Change {
    pub fn new(workspace: Workspace, now: Timestamp) -> Self {
        Self {
            workspace,
            now,
            uptime: None,
            ended: Vec::new(),
            versions: Vec::new(),
            writes: Vec::new(),
            guards_writes: false,
            is_barrier: false,
            related: None,
            instance: None,
        }
    }

    pub fn all_or_nothing<T>(&mut self, decide: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.clone();
        decide(self).inspect_err(|_| *self = before)
    }

    pub fn write_guarded(&mut self, writes: &[Write]) {
        self.writes.extend_from_slice(writes);
        self.guards_writes = true;
    }

    /// Whether the lease is held by a release that would drop from the item what it does not know.
    pub fn has_older_worker(&self) -> bool {
        self.workspace.lease.as_ref().is_some_and(|lease| lease.format.is_none())
    }

    /// For a change that format 1 cannot hold.
    pub fn require_no_older_worker(&self) -> std::result::Result<(), Refusal> {
        match self.workspace.lease.as_ref().filter(|_| self.has_older_worker()) {
            Some(lease) => Err(Refusal::conflict(format!(
                "run {} began before furrow was upgraded, and its worker would lose this change; ask again once it has ended",
                lease.run
            ))),
            None => Ok(()),
        }
    }

    /// Of the related record, if it exists.
    pub fn related<T: serde::de::DeserializeOwned>(&self) -> Result<Option<T>> {
        self.related.as_ref().map(|body| layout::decode("a record", body.as_bytes())).transpose()
    }

    /// An open run, or one that this change has ended.
    pub fn run(&mut self, id: &RunId) -> Option<&mut Run> {
        self.workspace.open_runs.iter_mut().chain(&mut self.ended).find(|run| run.id == *id)
    }

    /// The run that a free workspace should be rung for: an approved one, else the oldest.
    pub fn next_to_start(&self) -> Option<Ring> {
        if self.workspace.lease.is_some() || self.workspace.handover.is_some() {
            return None;
        }
        let ring = |run: &Run| {
            Some(Ring { phase: self.ready_phase(run)?, run: run.id.clone(), workers_lost: run.workers_lost })
        };
        self.workspace.open_runs.iter().filter_map(ring).min_by_key(|ring| ring.phase != Phase::Apply)
    }

    fn ready_phase(&self, run: &Run) -> Option<Phase> {
        let is_free = self.workspace.obstacle(run).is_none() && self.workspace.goes_before(run).is_none();
        run.awaited_phase().filter(|_| run.not_before.is_none() && is_free)
    }

    /// The only way that a stored run changes its status.
    fn advance(&mut self, id: &RunId, status: Status, by: Option<&str>) -> std::result::Result<&mut Run, Refusal> {
        let position = self.workspace.open_runs.iter().position(|run| run.id == *id);
        let position = position.ok_or_else(|| Refusal::conflict(format!("run {id} has ended")))?;
        let state_version = self.workspace.state_version();
        let run = &mut self.workspace.open_runs[position];
        if !run.status.may_become(status) {
            return Err(Refusal::conflict(format!("run {id} is {}, so it cannot become {status}", run.status)));
        }
        run.status = status;
        run.trail.push(Step { status, at: self.now, by: by.map(str::to_owned) });
        if !status.has_ended() {
            return Ok(&mut self.workspace.open_runs[position]);
        }
        (run.state_version, run.awaits_repair) = (Some(state_version), false);
        self.workspace.handover.take_if(|handover| handover.run == *id);
        self.ended.push(self.workspace.open_runs.remove(position));
        let last = self.ended.len() - 1;
        Ok(&mut self.ended[last])
    }

    fn end(&mut self, id: &RunId, status: Status, why: &str) -> std::result::Result<(), Refusal> {
        self.advance(id, status, None)?.error = Some(shorten(why, ERROR_BYTES));
        Ok(())
    }

    /// Ends each chosen run that may still end that way, and returns those.
    fn end_all(&mut self, chosen: impl Fn(&Run) -> bool, status: Status, why: &str) -> &mut [Run] {
        let first_ended = self.ended.len();
        let ids: Vec<_> = self.workspace.open_runs.iter().filter(|run| chosen(run)).map(|run| run.id.clone()).collect();
        for id in ids {
            let _ = self.end(&id, status, why);
        }
        &mut self.ended[first_ended..]
    }

    fn make_waiting_plans_stale(&mut self, cause: &str) {
        let writer = self.workspace.lease.as_ref().and_then(|lease| self.workspace.open_run(&lease.run));
        let is_by_instances = writer.is_some_and(|writer| writer.mode == Mode::Instances);
        for stale in self.end_waiting_plans(cause).iter().filter(|_| is_by_instances) {
            self.plan_deploy_again(stale);
        }
    }

    /// Returns the deploys and destroys among them.
    fn end_waiting_plans(&mut self, cause: &str) -> Vec<Run> {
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

    fn after(&self, duration: Duration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

fn is_waiting_plan(run: &Run) -> bool {
    run.plan.is_some() && matches!(run.status, Status::Planned | Status::Approved)
}
