//! Taking the lease.

use std::time::Duration;

use crate::digest::sha256;
use crate::model::{Lease, Mode, Phase, Run, RunId, Status, Terms, WORKSPACE_FORMAT, Workspace};
use crate::refusal::Refusal;
use crate::text::shorten;

use super::Change;

/// A little longer than each platform lets a runner live.
const LAMBDA_LIFE: Duration = Duration::from_secs(31 * 60);
const BUILD_LIFE: Duration = Duration::from_secs(490 * 60);
const HOLDER_BYTES: usize = 100;

/// A runner that asks for the lease.
#[derive(Clone, Debug)]
pub struct Claimant {
    pub phase: Phase,
    pub holder: String,
    pub lease_time: Duration,
    /// Of its ticket. The embedded home starts no runners, and so has none.
    pub token: Option<String>,
    /// It chooses this itself, so that of two runners with one ticket only one gets the lease.
    pub key: String,
}

impl Change {
    /// The workspace and the run as the runner is to see them, if it gets the lease.
    pub fn claim(&mut self, id: &RunId, claimant: &Claimant) -> Result<Option<(Workspace, Run)>, Refusal> {
        if let Some(terms) = self.terms(id, &claimant.key).cloned() {
            return Ok(self.claim_again(id, &terms));
        }
        let Some(run) = self.workspace.open_run(id) else { return Ok(None) };
        let is_entitled = match (&self.workspace.handover, &claimant.token) {
            (Some(handover), Some(token)) => handover.run == *id && handover.token_sha256 == sha256(token.as_bytes()),
            (handover, token) => handover.is_none() && token.is_none(),
        };
        if !is_entitled || self.workspace.lease.is_some() {
            return Ok(None);
        }
        if self.ready_phase(run) != Some(claimant.phase) {
            // A runner that finds the workspace paused gives it back, and the run is handed over again later.
            if run.awaited_phase() == Some(claimant.phase) {
                self.workspace.handover = None;
            }
            return Ok(None);
        }
        let run = run.clone();
        if (run.mode, claimant.phase) == (Mode::Instances, Phase::Plan) {
            self.begin_instance_plan(id);
        }
        // Only now is it known which release is the base.
        if let (Mode::Instances | Mode::Drift, Phase::Plan) = (run.mode, claimant.phase) {
            let base = (self.workspace.base_release.clone(), self.workspace.folder.clone());
            self.edit_run(id, |run| (run.release, run.folder) = base);
        }
        let run = match claimant.phase {
            Phase::Plan => {
                let run = self.advance(id, Status::Planning, None)?;
                run.edges.values_mut().for_each(|edge| edge.pinned = None);
                run.clone()
            }
            // It stays approved while the runner gets ready, so that dying there needs no hold.
            Phase::Apply => run,
        };
        self.lease_to(id, claimant);
        let granted = (self.workspace.clone(), run);
        // A request that joins a queued run takes the revision as it is, and must not pass for one of this plan's.
        self.workspace.instances.revision += u64::from(self.queued_instance_run().is_some());
        Ok(Some(granted))
    }

    fn lease_to(&mut self, id: &RunId, claimant: &Claimant) {
        let handover = self.workspace.handover.take();
        let slot = handover.as_ref().and_then(|handover| handover.slot);
        let in_codebuild = handover.is_some() && slot.is_none();
        let terms = Terms {
            key_sha256: sha256(claimant.key.as_bytes()),
            phase: claimant.phase,
            slot,
            in_codebuild,
            ends_at: handover.map(|_| self.after(if in_codebuild { BUILD_LIFE } else { LAMBDA_LIFE })),
            instance_revision: self.workspace.instances.revision,
            latest_calls: Default::default(),
        };
        self.workspace.fence += 1;
        self.workspace.lease = Some(Lease {
            holder: shorten(&claimant.holder, HOLDER_BYTES),
            run: id.clone(),
            expires_at: self.after(claimant.lease_time),
            expires_at_uptime: self.uptime.as_ref().map(|uptime| uptime.after(claimant.lease_time)),
            format: Some(WORKSPACE_FORMAT),
            terms: Some(terms),
        });
    }

    /// The answer to its first claim was lost.
    fn claim_again(&mut self, id: &RunId, terms: &Terms) -> Option<(Workspace, Run)> {
        let mut workspace = self.workspace.clone();
        workspace.instances.revision = terms.instance_revision;
        Some((workspace, self.workspace.open_run(id)?.clone()))
    }

    /// Those of the lease, if whoever has this key holds it for this run. An expired lease is already gone here, so
    /// holding on past it is no better than having been replaced.
    pub fn terms(&self, id: &RunId, key: &str) -> Option<&Terms> {
        let lease = self.workspace.lease.as_ref().filter(|lease| lease.run == *id)?;
        lease.terms.as_ref().filter(|terms| terms.key_sha256 == sha256(key.as_bytes()))
    }
}
