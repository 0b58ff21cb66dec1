//! What people decide about a run.

use std::collections::BTreeSet;

use furrow_shared::name::RunId;
use furrow_shared::principal::Principal;
use furrow_shared::refusal::Refusal;
use furrow_shared::run::{Mode, Run};
use furrow_shared::status::Status;

use super::Change;
use crate::Verdict;

impl Change {
    /// `known` is the run as last read. It matters only when the run has left the workspace's item.
    pub fn decide(&mut self, known: &Run, verdict: Verdict, who: &Principal) -> Result<(), Refusal> {
        let (id, by) = (&known.id, who.name.as_str());
        let run = self.run(id).map_or_else(|| known.clone(), |run| run.clone());
        let refuse = |advice: &str| Err(Refusal::conflict(format!("run {id} is {}: {advice}", run.status)));
        match (verdict, run.status) {
            (_, status) if status.has_ended() => match (&run.error, status) {
                (_, Status::Stale) if let Some(next) = &run.follow_up => {
                    refuse(&format!("it was planned again, as run {next}"))
                }
                (Some(why), Status::Stale | Status::Superseded | Status::Expired) => refuse(why),
                _ if run.mode == Mode::Drift => {
                    refuse("a drift run is never applied; deploy the source to undo the drift")
                }
                (_, Status::Previewed) => refuse("a preview can never be applied; plan again without --preview"),
                _ => refuse(&format!("it has ended, and `furrow run retry {id}` plans its release again")),
            },
            (Verdict::Approve, Status::Planned) => {
                who.may_approve(&self.workspace.settings, &submitters(&run, who))?;
                self.approve(id, by)
            }
            (Verdict::Approve, Status::Queued | Status::Planning) => refuse("wait for its plan, then approve it"),
            (Verdict::Approve, _) => refuse("it is approved already, and an approval is used once"),
            (Verdict::Abort, Status::Applying) => refuse(&format!("stop it with `furrow run cancel {id}`")),
            (Verdict::Abort, _) => self.advance(id, Status::Aborted, Some(by)).map(drop),
            // Only the worker knows when the engine has stopped and saved its state.
            (Verdict::Cancel, Status::Applying) => {
                self.run(id).into_iter().for_each(|run| run.cancelled_by = Some(by.to_owned()));
                Ok(())
            }
            (Verdict::Cancel, _) => {
                self.advance(id, Status::Cancelled, Some(by))?.cancelled_by = Some(by.to_owned());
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

    fn approve(&mut self, id: &RunId, by: &str) -> Result<(), Refusal> {
        self.require_no_hold()?;
        self.advance(id, Status::Approved, Some(by)).map(drop)
    }

    /// Approves a new plan if the same changes were approved before, or the workspace's rule for its mode says so.
    pub(super) fn approve_by_rule(&mut self, id: &RunId) {
        let settings = &self.workspace.settings;
        let Some(run @ Run { plan: Some(plan), .. }) = self.workspace.open_run(id) else { return };
        let by = match (&run.inherited_approval, run.mode) {
            // A setting that has been turned off since approves nothing more.
            (Some(earlier), _)
                if earlier.changes_sha256 == plan.changes_sha256 && !earlier.by.starts_with("setting:") =>
            {
                &earlier.by
            }
            _ if run.manual => return,
            (_, Mode::Deploy) if settings.auto_approve => "setting:auto_approve",
            (_, Mode::Destroy) if settings.auto_approve_destroy => "setting:auto_approve_destroy",
            // After half a destroy, the plan would make the missing instances again.
            (_, Mode::Instances) if plan.instances.has_unasked_deletions || self.workspace.has_unfinished_deploy => {
                return;
            }
            (_, Mode::Instances) if settings.auto_approve_instances && plan.instances.only_instances => {
                "setting:auto_approve_instances"
            }
            _ => return,
        };
        let by = by.to_owned();
        // Under a hold the plan just waits.
        let _ = self.approve(id, &by);
    }
}

/// A run that an earlier release stored has only its submitter's name.
fn submitters(run: &Run, who: &Principal) -> BTreeSet<String> {
    let first = run.trail.first().and_then(|step| step.by.as_deref()).filter(|_| run.submitters.is_empty());
    let named = first.map(|name| if name == who.name { who.id.clone() } else { Principal::named(name).id });
    run.submitters.iter().cloned().chain(named).collect()
}
