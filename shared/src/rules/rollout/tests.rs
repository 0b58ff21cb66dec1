use super::*;
use crate::model::Principal;
use StepStatus::*;

fn ada() -> Signer {
    Signer::new(&Principal::named("ada"), false)
}

/// `net`, `app` after it, `dns` after that, and `logs` by itself.
fn rollout(mode: Mode) -> Rollout {
    let step = |(name, after): (&str, &[&str])| StepRequest {
        workspace: name.parse().unwrap(),
        release: None,
        folder: None,
        directory: None,
        after: after.iter().map(|name| name.parse().unwrap()).collect(),
    };
    let steps = [("net", &[][..]), ("app", &["net"]), ("dns", &["app"]), ("logs", &[])].map(step).to_vec();
    let id = (RolloutId::new(Timestamp::UNIX_EPOCH, ""), Timestamp::UNIX_EPOCH);
    let mut rollout = Rollout::new(id, (mode, Options::default()), (ada(), Vec::new()), steps).unwrap();
    rollout.settle();
    rollout
}

/// The step's run, or the one that it is starting, comes to that status with those changes.
fn reach(rollout: &mut Rollout, position: usize, status: Status, changes: &str) {
    let step = &mut rollout.steps[position];
    let run = Sighting {
        policy: None,
        id: RunId::new(&step.workspace, Timestamp::UNIX_EPOCH, &step.starts.to_string()),
        status,
        changes: None,
        changes_sha256: Some(changes.to_owned()),
        is_unsaved: false,
        is_deferred: status == Status::Aborted,
        remark: None,
    };
    assert!(step.starting.is_some() || step.run.is_some(), "step {position} has no run");
    step.started(Ok(run));
    rollout.settle();
}

fn previewed() -> Rollout {
    let mut rollout = rollout(Mode::Deploy);
    assert_eq!(rollout.progress(), [Planning, Waiting, Waiting, Planning]);
    reach(&mut rollout, 0, Status::Planned, "net");
    assert!(rollout.approvable(false).is_err());
    reach(&mut rollout, 1, Status::Previewed, "app");
    reach(&mut rollout, 2, Status::Previewed, "dns");
    reach(&mut rollout, 3, Status::Planned, "logs");
    assert_eq!((rollout.status(), rollout.progress()), (Status::Planned, vec![Planned, Previewed, Previewed, Planned]));
    rollout
}

fn approve(rollout: &mut Rollout) {
    let steps = rollout.approvable(false).unwrap().into_iter().map(|position| (position, Ok(())));
    rollout.approve(&Vec::from_iter(steps), &ada(), false);
    rollout.settle();
}

fn verdicts(rollout: &Rollout, wanted: Verdict) -> Vec<usize> {
    let moves = rollout.moves().into_iter();
    moves.filter(|(_, next)| matches!(next, Move::Decide(_, verdict, _) if *verdict == wanted)).map(|it| it.0).collect()
}

#[test]
fn a_dependant_is_previewed_against_its_upstreams_plan() {
    let mut rollout = rollout(Mode::Deploy);
    reach(&mut rollout, 0, Status::Planned, "net");
    let Some((1, Move::Submit(intent))) = rollout.moves().into_iter().next() else { panic!() };
    assert_eq!(intent.mode, Mode::Preview);
    assert_eq!(Vec::from_iter(intent.alongside.into_values()), [rollout.steps[0].run.clone().map(|run| run.id)]);
}

#[test]
fn one_approval_covers_each_plan_that_matches() {
    let mut rollout = previewed();
    approve(&mut rollout);
    assert_eq!(verdicts(&rollout, Verdict::ApproveUnseen), [0, 3]);
    reach(&mut rollout, 3, Status::Applied, "logs");
    for (position, changes) in [(0, "net"), (1, "app"), (2, "dns")] {
        reach(&mut rollout, position, Status::Planned, changes);
        assert_eq!(verdicts(&rollout, Verdict::ApproveUnseen), [position]);
        reach(&mut rollout, position, Status::Applied, changes);
    }
    assert_eq!(rollout.status(), Status::Applied);
}

#[test]
fn a_plan_that_differs_waits_and_what_follows_is_previewed_again() {
    let mut rollout = previewed();
    approve(&mut rollout);
    reach(&mut rollout, 0, Status::Applied, "net");
    reach(&mut rollout, 3, Status::Applied, "logs");
    reach(&mut rollout, 1, Status::Planned, "other");
    assert_eq!(rollout.progress(), [Applied, Differs, Planning, Applied]);
    reach(&mut rollout, 2, Status::Previewed, "new");
    assert_eq!((rollout.status(), rollout.approvable(false)), (Status::Planned, Ok(vec![1, 2])));
}

#[test]
fn a_failure_stops_only_its_dependants_and_a_retry_resumes() {
    let mut rollout = previewed();
    approve(&mut rollout);
    reach(&mut rollout, 0, Status::Failed, "net");
    assert_eq!(rollout.progress(), [Failed, Blocked, Blocked, Approved]);
    reach(&mut rollout, 3, Status::Applied, "logs");
    assert_eq!(rollout.status(), Status::Failed);
    rollout.retry().unwrap();
    rollout.settle();
    assert_eq!(rollout.progress(), [Planning, Approved, Approved, Applied]);
    reach(&mut rollout, 0, Status::Planned, "net");
    assert_eq!(verdicts(&rollout, Verdict::ApproveUnseen), [0]);
}

#[test]
fn no_approval_covers_a_deferred_step() {
    let mut rollout = rollout(Mode::Deploy);
    reach(&mut rollout, 0, Status::Planned, "net");
    reach(&mut rollout, 3, Status::NoChanges, "");
    reach(&mut rollout, 1, Status::Aborted, "");
    assert_eq!(rollout.progress(), [Planned, Deferred, Deferred, NoChanges]);
    approve(&mut rollout);
    reach(&mut rollout, 0, Status::Applied, "net");
    reach(&mut rollout, 1, Status::Planned, "app");
    assert_eq!(rollout.progress()[1], Differs);
}

#[test]
fn a_destroy_is_planned_at_once_and_applied_in_order_past_an_empty_workspace() {
    let mut rollout = rollout(Mode::Destroy);
    assert_eq!(rollout.progress(), [Planning; 4]);
    let is_manual = |(_, next): (usize, Move)| matches!(next, Move::Submit(intent) if intent.manual);
    assert_eq!(Vec::from_iter(rollout.moves().into_iter().map(is_manual)), [false, true, true, false]);
    for (position, status) in [Status::Planned, Status::NoChanges, Status::Planned, Status::Planned].iter().enumerate()
    {
        reach(&mut rollout, position, *status, "all");
    }
    let has_turn = |position: usize| rollout.require_turn(&rollout.steps[position].shown().unwrap().id).is_ok();
    assert_eq!([0, 2, 3].map(has_turn), [true, false, true]);
    approve(&mut rollout);
    assert_eq!(verdicts(&rollout, Verdict::ApproveUnseen), [0, 3]);
    reach(&mut rollout, 0, Status::Failed, "all");
    assert_eq!(verdicts(&rollout, Verdict::Cancel), [2]);
}

#[test]
fn a_cancel_ends_the_open_runs_and_starts_none() {
    let mut rollout = previewed();
    rollout.cancel(&ada()).unwrap();
    assert_eq!(verdicts(&rollout, Verdict::Cancel), [0, 3]);
    reach(&mut rollout, 0, Status::Cancelled, "net");
    reach(&mut rollout, 3, Status::Cancelled, "logs");
    assert_eq!((rollout.status(), rollout.actions()), (Status::Cancelled, vec![crate::rules::RunAction::Retry]));
}

#[test]
fn consent_to_a_preview_approves_only_the_same_source_with_the_same_changes() {
    let mut preview = rollout(Mode::Preview);
    for (position, changes) in ["net", "app", "dns"].into_iter().enumerate() {
        reach(&mut preview, position, Status::Previewed, changes);
    }
    reach(&mut preview, 3, Status::Failed, "");
    let mut merge = rollout(Mode::Deploy);
    merge.steps[2].release = Some("other".parse().unwrap());
    let consent = |step: &RolloutStep| Some((step.workspace.clone(), preview.consent_to(step).ok()?));
    let consents = std::collections::BTreeMap::from_iter(merge.steps.iter().filter_map(consent));
    assert_eq!(Vec::from_iter(consents.keys().map(|name| name.as_str())), ["app", "net"]);
    assert!(preview.clone().accept(&consents, &ada()).is_err());

    merge.accept(&consents, &ada()).unwrap();
    reach(&mut merge, 0, Status::Planned, "net");
    reach(&mut merge, 3, Status::Planned, "logs");
    let approved = |rollout: &Rollout| {
        let moves = rollout
            .moves()
            .into_iter()
            .filter(|(_, it)| matches!(it, Move::Decide(_, verdict, _) if verdict.approves()));
        Vec::from_iter(moves.map(|(position, _)| position))
    };
    assert_eq!(approved(&merge), [0]);
    reach(&mut merge, 0, Status::Applied, "net");
    reach(&mut merge, 1, Status::Planned, "another");
    assert!(approved(&merge).is_empty() && merge.progress()[1] == Differs);
}
