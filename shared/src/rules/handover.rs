//! Reserving a workspace for the runner that is about to be started, and what follows if none comes.

use std::time::Duration;

use crate::digest::sha256;
use crate::model::{Handover, Mode, Phase, Run, RunId, Runner, Slot, Status};

use super::{Change, WORKER_DIED};

/// A little longer than CodeBuild lets a build wait in its queue.
const BUILD_START: Duration = Duration::from_secs(35 * 60);
/// In leases. Lambda queues an invocation while the account is at its limit.
const LAMBDA_START: u32 = 5;
/// The sweep asks again once a minute, so this is about as long as a build may wait in its queue.
const MAX_REFUSED_STARTS: u32 = 30;
const AFTER_A_REFUSAL: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub enum Handed {
    /// The run needs no runner now. Whoever frees the workspace wakes a worker again.
    Nothing,
    /// It must wait until another runner has ended.
    NoSlot,
    /// `tenant` names the runs that may share a machine with it.
    ToLambda {
        tenant: String,
    },
    ToCodebuild,
}

/// Why a runner was not started.
pub struct Unstarted {
    pub why: String,
    /// As for a quota, or a function that is waking from a long sleep.
    pub may_pass: bool,
}

impl Change {
    /// `free` is a slot that nobody has.
    pub fn hand_over(&mut self, id: &RunId, phase: Phase, free: Option<Slot>, token: &str, lease: Duration) -> Handed {
        let is_free = self.workspace.lease.is_none() && self.workspace.handover.is_none();
        let Some(run) = self.workspace.open_run(id).filter(|run| is_free && self.ready_phase(run) == Some(phase))
        else {
            return Handed::Nothing;
        };
        let (handed, slot, time) = match free {
            _ if self.needs_codebuild(run, phase) => (Handed::ToCodebuild, None, BUILD_START),
            None => return Handed::NoSlot,
            slot => {
                let tenant = format!("{}.{}", run.workspace, run.kind_of_work(phase));
                (Handed::ToLambda { tenant }, slot, lease * LAMBDA_START)
            }
        };
        if handed == Handed::ToCodebuild {
            self.edit_run(id, |run| run.runner = Runner::Codebuild);
        }
        let (token_sha256, expires_at) = (sha256(token.as_bytes()), self.after(time));
        self.workspace.handover = Some(Handover { run: id.clone(), token_sha256, expires_at, slot });
        handed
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

    /// Takes back a hand-over whose runner could not be started. The run waits a little, or fails.
    pub fn take_back(&mut self, token: &str, Unstarted { why, may_pass }: &Unstarted) {
        let (digest, later) = (sha256(token.as_bytes()), self.after(AFTER_A_REFUSAL));
        let Some(handover) = self.workspace.handover.take_if(|handover| handover.token_sha256 == digest) else {
            return;
        };
        let Some(run) = self.run(&handover.run) else { return };
        run.refused_starts += 1;
        match run.clone() {
            _ if *may_pass && run.refused_starts < MAX_REFUSED_STARTS => run.not_before = Some(later),
            dead if dead.awaits_repair => drop(self.lose(&dead, Status::Lost, WORKER_DIED)),
            // Nothing has run, so there is no hold.
            waiting => drop(self.end(&waiting.id, Status::Failed, why)),
        }
    }
}

impl Run {
    /// Runs of one workspace that agree in this have the same rights, so they may share a machine and a cache.
    pub fn kind_of_work(&self, phase: Phase) -> String {
        if self.mode != Mode::Preview {
            return format!("{}-{phase}", self.life);
        }
        let authors = sha256(serde_json::json!(self.submitters).to_string().as_bytes());
        format!("{}-preview-{}", self.life, &authors[..32])
    }
}
