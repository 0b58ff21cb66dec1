//! What a runner may report. It runs a user's code, so nothing that it says is taken on trust.

use crate::model::{Mode, Phase, StateHome, Status, Terms, Workspace};
use crate::refusal::Refusal;
use crate::rules::Edited;

use super::{Outcome, Update};

/// A waiting plan shares one item with the workspace's settings and its other runs.
const PLAN_BYTES: usize = 96 << 10;

/// What a runner is doing now, from the least trusted to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Someone has ended its run. It may only store its log and give the lease back.
    Leaving,
    Preview,
    Drift,
    /// A plan that could be applied.
    Plan,
    /// Its run is approved, and has not begun to apply.
    GettingReady,
    Apply,
}

/// Only code of the run's own that has taken the runner's place ever sees this.
pub fn beyond_ticket(what: impl std::fmt::Display) -> Refusal {
    Refusal::forbidden(format!("this run's ticket does not let it {what}"))
}

impl Workspace {
    /// That of whoever holds the lease on these terms.
    pub fn work(&self, terms: &Terms) -> Work {
        let Some(run) = self.lease.as_ref().and_then(|lease| self.open_run(&lease.run)) else { return Work::Leaving };
        match (terms.phase, run.mode, run.status) {
            (Phase::Plan, Mode::Preview, _) => Work::Preview,
            (Phase::Plan, Mode::Drift, _) => Work::Drift,
            (Phase::Plan, ..) => Work::Plan,
            (Phase::Apply, _, Status::Applying) => Work::Apply,
            (Phase::Apply, ..) => Work::GettingReady,
        }
    }

    /// Under `state=own` furrow has only a copy for queries, which a plan brings up to date.
    pub fn takes_state_from(&self, work: Work) -> bool {
        work == Work::Apply || (work == Work::Plan && self.settings.state_home() == StateHome::Own)
    }

    /// Whether the holder of the lease is at work on instances.
    pub fn takes_faults_from(&self, work: Work) -> bool {
        let run = self.lease.as_ref().and_then(|lease| self.open_run(&lease.run));
        work >= Work::Plan && run.is_some_and(|run| run.mode == Mode::Instances)
    }

    pub(super) fn admit(&self, work: Work, update: &Update) -> Result<(), Refusal> {
        let (is_allowed, what) = match update {
            Update::Renew | Update::LogIsBehind(_) => return Ok(()),
            Update::BeginApply { .. } => (work >= Work::GettingReady || work == Work::Leaving, "apply"),
            Update::State { .. } => (self.takes_state_from(work), "write a state"),
            Update::Files { .. } | Update::Tasks(_) | Update::InstanceBase(_) => {
                (work == Work::Apply, "change what later runs find")
            }
            Update::SettledDeclined(_) => (self.takes_faults_from(work), "settle instances"),
            Update::Finish { outcome, .. } => (self.may_end_so(work, outcome), "end that way"),
        };
        if is_allowed { Ok(()) } else { Err(beyond_ticket(what)) }
    }

    fn may_end_so(&self, work: Work, outcome: &Outcome) -> bool {
        let is_edit =
            self.lease.as_ref().and_then(|lease| self.open_run(&lease.run)).map(|run| run.mode == Mode::State);
        let is_sound = |plan: &crate::model::SavedPlan| {
            plan.fence == self.fence && serde_json::json!(plan).to_string().len() <= PLAN_BYTES
        };
        match outcome {
            _ if work == Work::Leaving => true,
            Outcome::Failed { .. } | Outcome::Stale(_) | Outcome::Stopped | Outcome::OutOfTime { .. } => true,
            Outcome::Planned { plan, .. } => work <= Work::Plan && is_sound(plan),
            Outcome::HookFailed { unchanged: Some(plan), .. } => work == Work::Plan && is_sound(plan),
            Outcome::Edited(Edited::MigratedTo(_, places)) if serde_json::json!(places).to_string().len() > 256 => {
                false
            }
            Outcome::Edited(_) => work == Work::Apply && is_edit == Some(true),
            Outcome::Applied
            | Outcome::HookFailed { unchanged: None, .. }
            | Outcome::Lost(_)
            | Outcome::Repaired(_)
            | Outcome::StateRefused(_) => work == Work::Apply,
        }
    }
}
