//! How a run is told to the engines, so that they exit 0 only for what was done.
//!
//! An engine fails only on `errored` and `canceled`. It leaves, with 0, whenever it finds a plan finished and its run
//! neither confirmable nor approved by its own `-auto-approve`.

use std::time::Duration;

use furrow_api::report;
use furrow_shared::Timestamp;
use furrow_shared::model::{Run, Status, Workspace};
use furrow_shared::rules::{RunAction, allowed_actions};

/// An engine that has just found the plan finished looks whether it can be confirmed well within this time.
const GRACE: Duration = Duration::from_secs(5);
/// After ten empty reads of a log, which take longer than this, an engine asks for the status. If that has ended, it
/// reads no more, though the log's end may have come between the two calls.
const TEN_READS: Duration = Duration::from_secs(10);
/// So the status of a longer run ends this much later than its log.
const LOG_LEAD: Duration = Duration::from_secs(4);

pub struct Standing {
    pub run: &'static str,
    pub plan: &'static str,
    pub apply: &'static str,
    pub has_changes: bool,
    pub is_confirmable: bool,
    pub actions: Vec<RunAction>,
    /// Why a plan goes no further, though its run has not failed.
    pub obstacle: Option<String>,
}

fn obstacle(run: &Run, workspace: &Workspace) -> Option<String> {
    let (id, name) = (&run.id, &workspace.name);
    let denial = report::denial(id, run.status, run.policy.as_deref());
    match run.status {
        Status::Previewed => denial,
        Status::Planned if denial.is_some() => denial,
        Status::Planned if workspace.hold.is_some() => {
            Some(format!("`{name}` is held; run `furrow recover -w {name}` first"))
        }
        Status::Planned if let Err(lock) = workspace.require_no_lock(None) => Some(lock.message),
        Status::Planned if run.unattended.is_some() => {
            Some(format!("a person must read this plan first; after that, `furrow run approve {id}` applies it"))
        }
        _ => None,
    }
}

impl Standing {
    pub fn of(run: &Run, workspace: &Workspace, now: Timestamp) -> Self {
        let has_changes = run.plan.as_ref().is_some_and(|plan| plan.has_changes);
        let (obstacle, actions) = (obstacle(run, workspace), allowed_actions(run, workspace, now));
        // An engine that has not asked for this apply is kept at the plan until it is known how that ends.
        let under_way = if run.unattended.is_some() && has_changes { "finished" } else { "running" };
        let (run_status, plan, apply) = match run.status {
            _ if obstacle.is_some() => ("errored", "finished", "unreachable"),
            Status::Queued => ("pending", "pending", "pending"),
            Status::Planning => ("planning", "running", "pending"),
            Status::Planned if has_changes => ("planned", "finished", "pending"),
            Status::Approved => ("confirmed", under_way, "queued"),
            Status::Applying => ("applying", under_way, "running"),
            Status::Applied => ("applied", "finished", "finished"),
            Status::Planned | Status::NoChanges | Status::Previewed => {
                ("planned_and_finished", "finished", "unreachable")
            }
            Status::Aborted | Status::Cancelled => ("canceled", "canceled", "canceled"),
            Status::Failed
            | Status::Expired
            | Status::Superseded
            | Status::Stale
            | Status::Interrupted
            | Status::Lost => ("errored", "errored", "errored"),
        };
        let is_just_approved = matches!(run.status, Status::Approved | Status::Applying)
            && run.step(Status::Approved).is_some_and(|step| now < step.at + GRACE);
        let is_waiting = run.status == Status::Planned && actions.contains(&RunAction::Approve);
        let is_confirmable = has_changes && (is_waiting || (is_just_approved && run.unattended.is_none()));
        let plan = if run.plan.is_some() && run.status.has_ended() { "finished" } else { plan };
        let ends = run.trail.first().zip(run.trail.last());
        let is_news = ends.is_some_and(|(first, last)| last.at > first.at + TEN_READS && now < last.at + LOG_LEAD);
        let [plan, apply] = [plan, apply].map(|status| {
            if is_news && matches!(status, "finished" | "errored" | "canceled") { "running" } else { status }
        });
        Self { run: run_status, plan, apply, has_changes, is_confirmable, actions, obstacle }
    }
}

#[cfg(test)]
mod tests {
    use furrow_shared::model::{Hold, Mode, Order, RunId, Step, Unattended};
    use serde_json::json;

    use super::*;
    use Status::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    fn run(status: Status, is_unattended: bool) -> (Run, Workspace) {
        let mut workspace = Workspace::new("w".parse().unwrap());
        let (id, order) = (RunId::new(&workspace.name, START, "a"), Order { at: START, key: String::new() });
        let mut run = Run::new(id, "a".parse().unwrap(), Mode::Deploy, order, Step { status, at: START, by: None });
        let plan = json!({
            "fence": 1, "has_changes": true, "changes_sha256": "a", "state_version": 0, "state_home": "managed",
            "instances": furrow_shared::model::PlannedFleet::default(), "directory": "",
            "engine": {"name": "opentofu", "version": "1.11.5", "sha256": ""},
        });
        run.plan = (!matches!(status, Queued | Planning)).then(|| serde_json::from_value(plan).unwrap());
        run.unattended = is_unattended.then_some(Unattended { approver: None });
        run.trail.extend((status == Applying).then_some(Step { status: Approved, at: START, by: None }));
        workspace.open_runs.extend((!status.has_ended()).then(|| run.clone()));
        (run, workspace)
    }

    fn fails(standing: &Standing) -> bool {
        matches!(standing.run, "errored" | "canceled")
    }

    #[test]
    fn each_end_but_an_apply_fails_the_engine() {
        for status in [Failed, Aborted, Cancelled, Expired, Superseded, Stale, Interrupted, Lost] {
            let (run, workspace) = run(status, false);
            let standing = Standing::of(&run, &workspace, START);
            assert!(fails(&standing) && !standing.is_confirmable && standing.apply != "finished", "{status}");
        }
    }

    #[test]
    fn no_engine_leaves_while_a_run_is_open_unless_it_fails() {
        for status in [Queued, Planning, Planned, Approved, Applying] {
            for (is_unattended, is_held, seconds) in (0..8).map(|bits| (bits & 1 > 0, bits & 2 > 0, bits / 4 * 60)) {
                let (run, mut workspace) = run(status, is_unattended);
                let hold = Hold { run: run.id.clone(), reason: String::new(), since: START, settled_by: None };
                workspace.hold = is_held.then_some(hold);
                let standing = Standing::of(&run, &workspace, START + Duration::from_secs(seconds));
                let stays = standing.plan != "finished" || standing.is_confirmable || is_unattended;
                assert!(stays || fails(&standing), "{status} {is_unattended} {is_held}");
                // With -auto-approve it would wait for ever.
                assert!(!(is_unattended && status == Planned) || fails(&standing));
            }
        }
    }

    #[test]
    fn a_long_plans_log_ends_before_its_status() {
        let ((mut run, workspace), at) = (run(Planned, false), |seconds| START + Duration::from_secs(seconds));
        assert_eq!(Standing::of(&run, &workspace, START).plan, "finished");
        run.trail.push(Step { status: Planned, at: at(20), by: None });
        assert_eq!([21, 30].map(|seconds| Standing::of(&run, &workspace, at(seconds)).plan), ["running", "finished"]);
    }

    #[test]
    fn an_approval_just_after_the_plan_ended_does_not_let_the_engine_go() {
        let (run, workspace) = run(Applying, false);
        let confirmable = |seconds| Standing::of(&run, &workspace, START + Duration::from_secs(seconds)).is_confirmable;
        assert_eq!([1, 60].map(confirmable), [true, false]);
    }
}
