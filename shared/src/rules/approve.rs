//! What people decide about a run.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::{Actor, Approval, Mode, Principal, Run, RunId, SavedPlan, Status, Unattended, Workspace};
use crate::refusal::Refusal;

use super::{Change, Intent};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    /// By someone who has not read the plan, as with `--auto-approve`.
    ApproveUnseen,
    /// Approves the plan if it has no changes, whether or not it is made yet, and otherwise does nothing.
    ApproveIfEmpty,
    /// Its submitter, who may not approve it, leaves a plan to the workspace's `auto_approve` after all.
    Confirm,
    Abort,
    Cancel,
}

impl Verdict {
    /// Whether it approves a plan that has changes.
    pub fn approves(self) -> bool {
        matches!(self, Self::Approve | Self::ApproveUnseen | Self::Confirm)
    }

    /// That of its operation in the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::Approve | Self::ApproveUnseen => "approve",
            Self::ApproveIfEmpty => "approve-if-empty",
            Self::Confirm => "confirm",
            Self::Abort => "abort",
            Self::Cancel => "cancel",
        }
    }
}

impl Change {
    /// `known` is the run's own record, which matters only once it has left the workspace's item.
    pub fn decide(&mut self, known: &Run, verdict: Verdict, who: &Principal) -> Result<RunId, Refusal> {
        let run = self.run(&known.id).map_or_else(|| known.clone(), |run| run.clone());
        require_same_life(&run, &self.workspace)?;
        let approval = Approval { by: who.actor(), changes_sha256: String::new() };
        match (verdict, run.status) {
            (Verdict::Approve | Verdict::ApproveUnseen | Verdict::ApproveIfEmpty, _) if run.is_unsaved() => {
                who.may_approve(&self.workspace.settings, &submitters(&run, who))?;
                let next = self.plan_again_to_save(&run, approval)?;
                // The run has ended, so it is no part of this change, and must not be announced again.
                self.amended.push(Run { follow_up: Some(next.clone()), ..run });
                return Ok(next);
            }
            (Verdict::ApproveIfEmpty, Status::Queued | Status::Planning) if run.mode.is_ordered() => {
                who.may_approve(&self.workspace.settings, &submitters(&run, who))?;
                self.run(&run.id).map(|run| run.inherited_approval.get_or_insert(approval));
            }
            (Verdict::ApproveIfEmpty, _) => {}
            _ => self.judge(&run, verdict, who)?,
        }
        Ok(run.id)
    }

    /// A run that found no changes has ended, and kept no plan. Its successor is applied only if it finds none either.
    pub(super) fn plan_again_to_save(&mut self, run: &Run, approval: Approval) -> Result<RunId, Refusal> {
        self.require_no_hold()?;
        self.workspace.require_no_lock(None)?;
        let outdated = || Refusal::conflict(format!("run {} is no longer the latest deploy; plan again", run.id));
        let next = self.queue_successor(run, None, run.runner).ok_or_else(outdated)?;
        (next.inherited_approval, next.retries) = (Some(approval), run.retries);
        Ok(next.id.clone())
    }

    fn judge(&mut self, run: &Run, verdict: Verdict, who: &Principal) -> Result<(), Refusal> {
        let (id, by) = (&run.id, &who.actor());
        let refuse = |advice: &str| Err(Refusal::conflict(format!("run {id} is {}: {advice}", run.status)));
        match (verdict, run.status) {
            (_, status) if status.has_ended() => match (&run.error, status) {
                (_, Status::Stale | Status::NoChanges) if let Some(next) = &run.follow_up => {
                    refuse(&format!("it was planned again, as run {next}"))
                }
                (Some(why), Status::Stale | Status::Superseded | Status::Expired) => refuse(why),
                _ if run.mode == Mode::Drift => {
                    refuse("a drift run is never applied; deploy the source to undo the drift")
                }
                (_, Status::Previewed) => refuse("a preview can never be applied; plan again without --preview"),
                _ if Intent::retry(run.clone(), &self.workspace).is_err() => refuse("it has ended"),
                _ => refuse(&format!("it has ended, and `furrow run retry {id}` plans its release again")),
            },
            (Verdict::Confirm, Status::Planned) => {
                let own = run.plan.as_ref().filter(|_| run.submitters.contains(who.id()) && run.rollout.is_none());
                let freed = Run { manual: false, ..run.clone() };
                let setting = own.and_then(|plan| standing_approval(&self.workspace, &freed, plan));
                let setting = setting.ok_or_else(|| Refusal::forbidden(format!("no setting approves run {id}")))?;
                run.require_policies_consent(false)?;
                self.approve(id, &setting)
            }
            (_, Status::Planned) if verdict.approves() => {
                who.may_approve(&self.workspace.settings, &submitters(run, who))?;
                run.require_policies_consent(verdict == Verdict::Approve)?;
                self.approve(id, by)
            }
            (_, Status::Queued | Status::Planning) if verdict.approves() => {
                refuse("wait for its plan, then approve it")
            }
            (Verdict::Approve | Verdict::ApproveUnseen | Verdict::ApproveIfEmpty | Verdict::Confirm, _) => {
                refuse("it is approved already, and an approval is used once")
            }
            (Verdict::Abort, Status::Applying) => refuse(&format!("stop it with `furrow run cancel {id}`")),
            (Verdict::Abort, _) => {
                self.decline_requests(run, by)?;
                self.advance(id, Status::Aborted, Some(by)).map(drop)
            }
            // Only the worker knows when the engine has stopped and saved its state.
            (Verdict::Cancel, Status::Applying) => {
                self.edit_run(id, |run| run.stops_at_once = run.cancelled_by.replace(by.clone()).is_some());
                Ok(())
            }
            (Verdict::Cancel, _) => {
                self.decline_requests(run, by)?;
                self.advance(id, Status::Cancelled, Some(by))?.cancelled_by = Some(by.clone());
                Ok(())
            }
        }
    }

    pub(super) fn require_no_hold(&self) -> Result<(), Refusal> {
        if let Some(hold) = &self.workspace.hold {
            let name = &self.workspace.name;
            let message = format!("`{name}` is held, because {}; run `furrow recover -w {name}` first", hold.reason);
            return Err(Refusal::conflict(message));
        }
        Ok(())
    }

    pub(super) fn approve(&mut self, id: &RunId, by: &Actor) -> Result<(), Refusal> {
        self.require_no_hold()?;
        self.workspace.require_no_lock(None)?;
        self.advance(id, Status::Approved, Some(by)).map(drop)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunAction {
    Approve,
    Abort,
    Cancel,
    Retry,
    /// Of a policy's denial.
    Override,
}

/// What can be done about a run now, by a caller who has every right and may approve. The rules themselves are tried,
/// so that no second copy of them can drift.
pub fn allowed_actions(run: &Run, workspace: &Workspace, now: Timestamp) -> Vec<RunAction> {
    let mut trial = trial(run, workspace, now);
    (trial.workspace.settings.approvers, trial.workspace.settings.allow_self_approval) = (Vec::new(), true);
    let allows = |verdict| trial.clone().decide(run, verdict, &Principal::Local(String::new())).is_ok();
    let tried = [
        (RunAction::Approve, allows(Verdict::Approve)),
        (RunAction::Abort, allows(Verdict::Abort)),
        (RunAction::Cancel, allows(Verdict::Cancel)),
        (RunAction::Retry, Intent::retry(run.clone(), workspace).is_ok()),
        (RunAction::Override, run.status == Status::Planned && run.is_denied()),
    ];
    tried.into_iter().filter_map(|(action, is_allowed)| is_allowed.then_some(action)).collect()
}

/// Who has approved a new plan already: whoever approved the same changes, or the workspace's rule for its mode.
pub fn standing_approval(workspace: &Workspace, run: &Run, plan: &SavedPlan) -> Option<Actor> {
    let settings = &workspace.settings;
    let key = match (&run.inherited_approval, run.mode) {
        // Under a hold or a lock the plan just waits.
        _ if workspace.hold.is_some() || workspace.lock().is_some() => return None,
        _ if run.mode.only_looks() || !(plan.has_changes || run.mode.is_ordered()) => return None,
        _ if let Some(Unattended { approver: Some(by) }) = &run.unattended => return Some(by.clone()),
        // A setting that has been turned off since approves nothing more.
        (Some(earlier), _)
            if earlier.changes_sha256 == plan.changes_sha256 && !matches!(earlier.by, Actor::Setting(_)) =>
        {
            return Some(earlier.by.clone());
        }
        _ if run.manual => return None,
        (_, Mode::Deploy) if plan.is_wipe && !settings.auto_approve_destroy => return None,
        (_, Mode::Deploy) if settings.auto_approve => "auto_approve",
        (_, Mode::Destroy) if settings.auto_approve_destroy => "auto_approve_destroy",
        // After half a destroy, the plan would make the missing instances again.
        (_, Mode::Instances) if plan.instances.has_unasked_deletions || workspace.has_unfinished_deploy => return None,
        (_, Mode::Instances) if settings.auto_approve_instances && plan.instances.only_instances => {
            "auto_approve_instances"
        }
        _ => return None,
    };
    Some(Actor::Setting(key.to_owned()))
}

pub(super) fn require_same_life(run: &Run, workspace: &Workspace) -> Result<(), Refusal> {
    if run.life == workspace.life {
        return Ok(());
    }
    Err(Refusal::conflict(format!("run {} is of a workspace that was deleted; deploy its source anew", run.id)))
}

/// A run that an earlier release stored has only its submitter's name.
fn submitters(run: &Run, who: &Principal) -> BTreeSet<String> {
    let first = run.trail.first().and_then(|step| step.by.as_ref()).filter(|_| run.submitters.is_empty());
    let named = first.map(|by| if *by == who.actor() { who.clone() } else { Principal::named(&by.to_string()) });
    run.submitters.iter().cloned().chain(named.map(|first| first.id().to_owned())).collect()
}

/// A plan has expired when its time is up, though that is stored only with the workspace's next change.
pub fn as_of(run: Run, workspace: &Workspace, now: Timestamp) -> Run {
    if run.status.has_ended() {
        return run;
    }
    let mut ended = trial(&run, workspace, now).ended.into_iter();
    ended.find(|ended| ended.id == run.id && ended.status == Status::Expired).unwrap_or(run)
}

/// A copy of the workspace as its next change will find it.
fn trial(run: &Run, workspace: &Workspace, now: Timestamp) -> Change {
    let mut trial = Change::new(workspace.seen_by(run), now);
    trial.expire();
    trial
}
