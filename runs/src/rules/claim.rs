//! Taking the lease, and what its holder may do under its fence.

use std::time::Duration;

use furrow_shared::digest::sha256;
use furrow_shared::name::RunId;
use furrow_shared::release::Runner;
use furrow_shared::run::{Mode, Phase, Run};
use furrow_shared::status::Status;
use furrow_shared::tfstate::State;
use furrow_shared::workspace::{Handover, Lease, StateVersion, Workspace};

use super::Change;
use crate::{Error, Result, layout};

/// A little longer than CodeBuild lets a build wait in its queue.
const HANDOVER_TIME: Duration = Duration::from_secs(35 * 60);

/// A worker that asks for the lease.
#[derive(Clone, Debug)]
pub struct Claimant {
    pub phase: Phase,
    pub holder: String,
    pub lease_time: Duration,
    pub can_hand_over: bool,
    /// Set in a build: what it was started with.
    pub token: Option<String>,
}

pub(crate) enum Granted {
    Nothing,
    HandOver,
    Lease(Box<(Workspace, Run)>),
}

/// What a worker shows with each write.
#[derive(Clone, Debug)]
pub(crate) struct Grip {
    pub run: RunId,
    pub fence: u64,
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
    pub(crate) fn of(workspace: &Workspace, run: &RunId) -> Self {
        match workspace.open_run(run) {
            Some(run) if run.stops_at_once => Self::StopAtOnce,
            Some(run) if run.cancelled_by.is_none() => Self::GoOn,
            _ => Self::Stop,
        }
    }
}

impl Change {
    /// `token` is used if the run is handed over instead.
    pub fn claim(&mut self, id: &RunId, claimant: &Claimant, token: &str) -> Result<Granted> {
        let Some(run) = self.workspace.open_run(id) else { return Ok(Granted::Nothing) };
        let is_entitled = match (&self.workspace.handover, &claimant.token) {
            (Some(handover), Some(token)) => handover.run == *id && handover.token_sha256 == sha256(token.as_bytes()),
            (handover, token) => handover.is_none() && token.is_none(),
        };
        if !is_entitled || self.workspace.lease.is_some() {
            return Ok(Granted::Nothing);
        }
        if self.ready_phase(run) != Some(claimant.phase) {
            // A build that finds the workspace paused gives it back, and the run is handed over again later.
            if run.awaited_phase() == Some(claimant.phase) {
                self.workspace.handover = None;
            }
            return Ok(Granted::Nothing);
        }
        let run = run.clone();
        if claimant.can_hand_over && self.needs_codebuild(&run, claimant.phase) {
            let token_sha256 = sha256(token.as_bytes());
            self.workspace.handover =
                Some(Handover { run: id.clone(), token_sha256, expires_at: self.after(HANDOVER_TIME) });
            self.run(id).into_iter().for_each(|run| run.runner = Runner::Codebuild);
            return Ok(Granted::HandOver);
        }
        if (run.mode, claimant.phase) == (Mode::Instances, Phase::Plan) {
            self.begin_instance_plan(id);
        }
        // Only now is it known which release is the base.
        if let (Mode::Instances | Mode::Drift, Phase::Plan) = (run.mode, claimant.phase) {
            let base = (self.workspace.base_release.clone(), self.workspace.folder.clone());
            if let Some(run) = self.run(id) {
                (run.release, run.folder) = base;
            }
        }
        let run = match claimant.phase {
            Phase::Plan => self.advance(id, Status::Planning, None)?.clone(),
            // It stays approved while the worker gets ready, so that dying there needs no hold.
            Phase::Apply => run,
        };
        self.workspace.handover = None;
        self.workspace.fence += 1;
        let expires_at = self.after(claimant.lease_time);
        let expires_at_uptime = self.uptime.as_ref().map(|uptime| uptime.after(claimant.lease_time));
        let (holder, format) = (claimant.holder.clone(), Some(layout::FORMAT));
        self.workspace.lease = Some(Lease { holder, run: id.clone(), expires_at, expires_at_uptime, format });
        let granted = Granted::Lease(Box::new((self.workspace.clone(), run)));
        // A request that joins a queued run takes the revision as it is, and must not pass for one of this plan's.
        self.workspace.instances.revision += u64::from(self.queued_instance_run().is_some());
        Ok(granted)
    }

    fn needs_codebuild(&self, run: &Run, phase: Phase) -> bool {
        match (phase, self.workspace.settings.runner, run.runner) {
            _ if run.mode == Mode::State || run.awaits_repair => false,
            (Phase::Plan, ..) => run.plans_in_codebuild,
            (_, Runner::Codebuild, _) | (_, _, Runner::Codebuild) => true,
            (_, Runner::Auto, Runner::Auto) => run.plan.as_ref().is_some_and(|plan| plan.slow.is_some()),
            _ => false,
        }
    }

    /// Fails a run whose build could not be started. Nothing has run, so there is no hold.
    pub fn refuse_handover(&mut self, token: &str, why: &str) {
        let digest = sha256(token.as_bytes());
        if let Some(handover) = self.workspace.handover.take_if(|handover| handover.token_sha256 == digest) {
            self.end_all(|run| run.id == handover.run, Status::Failed, why);
        }
    }

    /// An expired lease is already gone here, so holding on past it is no better than having been replaced.
    pub(super) fn check_fence(&self, grip: &Grip) -> Result<()> {
        #[cfg(test)]
        if crate::simulation::FENCE_REMOVED.get() {
            return Ok(());
        }
        let is_held = self.workspace.lease.is_some() && self.workspace.fence == grip.fence;
        if is_held { Ok(()) } else { Err(Error::LeaseLost) }
    }

    pub fn renew(&mut self, grip: &Grip, lease_time: Duration) -> Result<Signal> {
        self.check_fence(grip)?;
        let expires_at = self.after(lease_time);
        if let Some(lease) = &mut self.workspace.lease {
            lease.expires_at = expires_at.max(lease.expires_at);
            lease.expires_at_uptime = self.uptime.as_ref().map(|uptime| uptime.after(lease_time));
        }
        Ok(Signal::of(&self.workspace, &grip.run))
    }

    pub fn set_journal_behind(&mut self, grip: &Grip, is_behind: bool) -> Result<()> {
        self.check_fence(grip)?;
        self.run(&grip.run).into_iter().for_each(|run| run.journal_is_behind = is_behind);
        Ok(())
    }

    pub fn set_tasks(&mut self, grip: &Grip, digest: Option<String>) -> Result<()> {
        self.check_fence(grip).map(|()| self.workspace.tasks = digest)
    }

    pub fn set_files(&mut self, grip: &Grip, written: Vec<String>, carried: Option<String>) -> Result<()> {
        self.check_fence(grip)?;
        self.workspace.files = carried;
        if let Some(run) = self.run(&grip.run) {
            run.files = written;
        }
        Ok(())
    }

    /// Uses up the approval. The engine may start only after this says to go on.
    pub fn begin_apply(&mut self, grip: &Grip, writes_ahead: bool) -> Result<Signal> {
        self.check_fence(grip)?;
        let Ok(run) = self.advance(&grip.run, Status::Applying, None) else { return Ok(Signal::Stop) };
        (run.writes_ahead, run.marks_its_log) = (writes_ahead, run.plan.is_some());
        let run = run.clone();
        if let Some(plan) = &run.plan {
            self.become_base(&run, plan);
            self.workspace.last_engine = Some(plan.engine.clone());
            self.fix_state_home();
        }
        Ok(Signal::GoOn)
    }

    /// Moves the state pointer to an object that is already stored.
    pub fn commit_state(&mut self, grip: &Grip, sha256: &str, state: &State) -> Result<()> {
        self.check_fence(grip)?;
        if self.workspace.state.as_ref().is_some_and(|current| current.sha256 == sha256) {
            return Ok(());
        }
        self.workspace.last_state_version += 1;
        let version = StateVersion {
            version: self.workspace.last_state_version,
            sha256: sha256.to_owned(),
            serial: state.serial,
            lineage: state.lineage.clone(),
            engine_version: state.engine_version.clone(),
            resources: state.resource_count(),
            run: grip.run.clone(),
            created_at: self.now,
        };
        (self.workspace.state, self.workspace.index_progress) = (Some(version.clone()), 0);
        self.versions.push(version);
        self.fix_state_home();
        self.make_waiting_plans_stale("the state changed");
        Ok(())
    }

    pub(super) fn fix_state_home(&mut self) {
        self.workspace.settings.state.get_or_insert_default();
    }
}
