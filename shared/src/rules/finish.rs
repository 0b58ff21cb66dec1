//! How a worker's result ends or advances its run. The lease is released in the same change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::place::Place;
use crate::engine::plan::Changes;
use crate::model::{Approval, Drift, Hold, Mode, Run, RunId, Runner, SavedPlan, StateHome, Status};
use crate::refusal::Refusal;
use crate::text::shorten;

use super::change::{ERROR_BYTES, WARNING_BYTES};
use super::{Change, standing_approval};

const LONGEST_RETRY_WAIT: u64 = 24 * 60 * 60;
const REMEMBERED_PROVIDERS: usize = 8;
const REMEMBERED_SLOW_TYPES: usize = 100;
/// Types that are quicker than this are not worth remembering.
const SLOW_SECONDS: u64 = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a worker makes one for each job")]
pub enum Outcome {
    Planned {
        plan: SavedPlan,
        changes: Changes,
    },
    Applied,
    Edited(Edited),
    Failed {
        error: String,
        may_pass: bool,
    },
    /// The apply succeeded, or `unchanged` found nothing to do, and then `postrun.sh` failed.
    HookFailed {
        error: String,
        unchanged: Option<SavedPlan>,
    },
    Stale(String),
    /// The worker obeyed [`super::Signal::Stop`].
    Stopped,
    /// The worker stopped the engine ahead of its own deadline, and the state is saved.
    OutOfTime {
        in_codebuild: bool,
    },
    /// The engine died without saving its state.
    Lost(String),
    /// The same, and the journal has since made the state whole.
    Repaired(String),
    /// The engine's last write was refused, and the state that it left instead has been kept.
    StateRefused(String),
}

impl Outcome {
    /// What it says went wrong.
    pub fn text(&mut self) -> Option<&mut String> {
        match self {
            Self::Failed { error, .. } | Self::HookFailed { error, .. } => Some(error),
            Self::Stale(text) | Self::Lost(text) | Self::Repaired(text) | Self::StateRefused(text) => Some(text),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edited {
    /// It only looked.
    Nothing,
    State,
    /// With the places of the source's backend.
    MigratedTo(StateHome, BTreeSet<Place>),
    Recovered {
        completely: bool,
    },
}

impl Change {
    pub(super) fn finish(&mut self, id: &RunId, outcome: &Outcome, warning: Option<&str>) -> Result<(), Refusal> {
        self.workspace.lease = None;
        // Someone else may have ended the run meanwhile, but never once it was applying.
        let Some(run) = self.workspace.open_run(id).cloned() else { return Ok(()) };
        if self.repeat_drift(&run, outcome)? {
            return Ok(());
        }
        self.conclude(&run, outcome)?;
        let movement = self.movement();
        if let (Some(run), Some(warning)) = (self.run(&run.id), movement.as_deref().or(warning)) {
            run.warning = Some(shorten(warning, WARNING_BYTES));
        }
        Ok(())
    }

    fn conclude(&mut self, run: &Run, outcome: &Outcome) -> Result<(), Refusal> {
        let id = &run.id;
        match outcome {
            Outcome::Planned { plan, changes } => self.planned(run, plan, *changes)?,
            Outcome::Applied => {
                self.advance(id, if run.has_empty_plan() { Status::NoChanges } else { Status::Applied }, None)?;
                self.converge(run);
            }
            Outcome::Edited(Edited::Nothing) => drop(self.advance(id, Status::NoChanges, None)?),
            Outcome::Edited(edited) => {
                self.advance(id, Status::Applied, None)?;
                self.edited(run, edited);
            }
            Outcome::Failed { error, may_pass: false } if run.lacks_outputs() => {
                self.end(id, Status::Aborted, &format!("deferred, because {}: {error}", run.assumptions().join("; ")))?;
            }
            Outcome::Failed { error, may_pass } => {
                self.end(id, Status::Failed, error)?;
                let settings = &self.workspace.settings;
                if *may_pass && run.has_retries_left(settings) {
                    let wait = settings.retry_wait.saturating_mul(1 << run.retries).min(LONGEST_RETRY_WAIT);
                    self.follow_up(id, Some(Duration::from_secs(wait)), run.runner);
                }
            }
            // The resources are as the run planned them, and later runs must start from that.
            Outcome::HookFailed { error, unchanged } => {
                self.end(id, Status::Failed, error)?;
                match unchanged {
                    Some(plan) => self.found_unchanged(run, plan),
                    None => self.converge(run),
                }
            }
            Outcome::Stale(why) => self.end(id, Status::Stale, why)?,
            Outcome::Stopped => drop(self.advance(id, Status::Cancelled, run.cancelled_by.as_ref())?),
            Outcome::OutOfTime { in_codebuild } => self.out_of_time(run, *in_codebuild)?,
            Outcome::Lost(why) => self.lose(run, Status::Lost, why)?,
            Outcome::Repaired(why) => {
                let why = format!("{why}. The state has all that the run did; plan again for the rest");
                self.end(id, Status::Lost, &why)?;
            }
            Outcome::StateRefused(why) => self.lose(run, Status::Failed, why)?,
        }
        Ok(())
    }

    fn planned(&mut self, run: &Run, plan: &SavedPlan, changes: Changes) -> Result<(), Refusal> {
        if let (Mode::Destroy, false, Err(held)) = (run.mode, plan.has_changes, self.require_no_hold()) {
            return self.end(&run.id, Status::Failed, &held.message);
        }
        let approver = standing_approval(&self.workspace, run, plan);
        // A plan with no changes is applied at once or not at all, unless a policy makes it wait.
        let goes_on = plan.has_changes || (approver.is_some() && plan.snapshot_sha256.is_some());
        let status = match (run.mode, goes_on) {
            (Mode::Preview, _) | (Mode::Drift, true) => Status::Previewed,
            (_, true) => Status::Planned,
            (_, false) => Status::NoChanges,
        };
        let planned = self.advance(&run.id, status, None)?;
        (planned.plan, planned.changes) = (Some(plan.clone()), Some(changes));
        if !run.mode.only_looks() {
            self.workspace.last_providers = plan.providers.iter().take(REMEMBERED_PROVIDERS).cloned().collect();
        }
        let settings = &self.workspace.settings;
        if plan.is_wipe && run.mode == Mode::Deploy && settings.auto_approve && !run.manual && approver.is_none() {
            let why = "this plan removes all or most of the workspace, so `auto_approve` does not approve it; make sure \
                that it is the right source";
            self.edit_run(&run.id, |run| run.warning = Some(why.to_owned()));
        }
        if run.mode == Mode::Drift {
            let drift = Drift { run: run.id.clone(), checked_at: self.now, drifted: plan.has_changes, changes };
            self.workspace.drift = Some(drift);
        }
        if status == Status::NoChanges {
            self.found_unchanged(run, plan);
        }
        match approver {
            Some(_) if goes_on && !run.may_go_unseen() => Ok(()),
            Some(by) if goes_on => self.approve(&run.id, &by),
            // The approval came after the worker had looked for one, so it kept no plan.
            Some(by) => {
                let next = self.plan_again_to_save(run, Approval { by, changes_sha256: String::new() }).ok();
                self.edit_run(&run.id, |run| run.follow_up = next);
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn found_unchanged(&mut self, run: &Run, plan: &SavedPlan) {
        // Nobody has approved this release, and it may differ from the base in what no plan shows, such as a
        // `prevent_destroy`. Under a hold the plan has not seen every object either.
        let is_base = self.workspace.base_release.as_ref().is_none_or(|base| run.release.as_ref() == Some(base));
        // Objects that are gone from the cloud leave the state only by an apply, which needs the base release.
        let has_objects = self.workspace.state.as_ref().is_some_and(|state| state.resources > Some(0));
        if run.mode == Mode::Destroy && has_objects {
            return;
        }
        if self.workspace.hold.is_none() && (!run.mode.is_ordered() || (is_base && !run.options.is_partial())) {
            self.become_base(run, plan);
            self.converge(run);
        }
    }

    fn out_of_time(&mut self, run: &Run, in_codebuild: bool) -> Result<(), Refusal> {
        match run.status {
            Status::Planning if !in_codebuild => self.advance(&run.id, Status::Queued, None)?.plans_in_codebuild = true,
            // Getting ready took all the time. Nothing has been applied, so the approval stands.
            Status::Approved if !in_codebuild && run.mode != Mode::State => {
                self.edit_run(&run.id, |run| run.runner = Runner::Codebuild);
            }
            Status::Applying if run.mode != Mode::State => {
                let why = "the apply was stopped ahead of its runner's deadline, with its state saved";
                self.end(&run.id, Status::Interrupted, why)?;
                if !in_codebuild {
                    self.follow_up(&run.id, None, Runner::Codebuild);
                }
            }
            _ => self.end(&run.id, Status::Failed, "the run did not finish before its runner's deadline")?,
        }
        Ok(())
    }

    /// Ends a run after which the state may be incomplete.
    pub(super) fn lose(&mut self, run: &Run, status: Status, why: &str) -> Result<(), Refusal> {
        if run.mode == Mode::State || run.status != Status::Applying || run.has_empty_plan() || run.options.refresh_only
        {
            // Only an apply of changes creates anything.
            return self.end(&run.id, Status::Failed, &format!("{why}; try again"));
        }
        let name = &self.workspace.name;
        self.end(&run.id, status, &format!("{why}. Nothing applies until `furrow recover -w {name}` has been run"))?;
        let reason = shorten(&format!("in run {} {why}", run.id), ERROR_BYTES);
        self.workspace.hold = Some(Hold { run: run.id.clone(), reason, since: self.now, settled_by: None });
        Ok(())
    }

    fn edited(&mut self, run: &Run, edited: &Edited) {
        match edited {
            Edited::Nothing | Edited::State => {}
            Edited::MigratedTo(home, places) => {
                self.workspace.former_places =
                    if *home == StateHome::Managed { places.clone() } else { BTreeSet::new() };
                self.workspace.settings.state = Some(*home);
                if run.release.is_some() {
                    (self.workspace.base_release, self.workspace.folder) = (run.release.clone(), run.folder.clone());
                    self.workspace.settings.backend = None;
                    self.remember_source(run);
                }
                self.make_waiting_plans_stale("the state was migrated");
            }
            Edited::Recovered { completely: true } => {
                self.workspace.hold = None;
                self.make_waiting_plans_stale("the workspace was recovered");
            }
            Edited::Recovered { .. } => {
                if let Some(hold) = &mut self.workspace.hold {
                    hold.settled_by = Some(run.id.clone());
                }
            }
        }
    }

    /// The latest apply of a type replaces what was known of it, so that one slow day is forgotten.
    pub(super) fn remember_durations(&mut self, seconds_by_type: &BTreeMap<String, u64>) {
        let slow = &mut self.workspace.slow_types;
        for (kind, seconds) in seconds_by_type {
            slow.remove(kind);
            if *seconds >= SLOW_SECONDS && slow.len() < REMEMBERED_SLOW_TYPES {
                slow.insert(kind.clone(), *seconds);
            }
        }
    }
}
