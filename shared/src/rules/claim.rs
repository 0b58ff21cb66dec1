//! Taking the lease.

use std::time::Duration;

use crate::digest::sha256;
use crate::model::{Handover, Lease, Mode, Phase, Run, RunId, Runner, Status, WORKSPACE_FORMAT, Workspace};
use crate::refusal::Refusal;

use super::Change;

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

pub enum Granted {
    Nothing,
    HandOver,
    Lease(Box<(Workspace, Run)>),
}

impl Change {
    /// `token` is used if the run is handed over instead.
    pub fn claim(&mut self, id: &RunId, claimant: &Claimant, token: &str) -> Result<Granted, Refusal> {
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
            self.edit_run(id, |run| run.runner = Runner::Codebuild);
            return Ok(Granted::HandOver);
        }
        if (run.mode, claimant.phase) == (Mode::Instances, Phase::Plan) {
            self.begin_instance_plan(id);
        }
        // Only now is it known which release is the base.
        if let (Mode::Instances | Mode::Drift, Phase::Plan) = (run.mode, claimant.phase) {
            let base = (self.workspace.base_release.clone(), self.workspace.folder.clone());
            self.edit_run(id, |run| (run.release, run.folder) = base);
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
        let (holder, format) = (claimant.holder.clone(), Some(WORKSPACE_FORMAT));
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
}
