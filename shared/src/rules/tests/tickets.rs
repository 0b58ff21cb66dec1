use super::*;

fn state(sha256: &str) -> Update {
    Update::State { sha256: sha256.into(), serial: 1, lineage: "l".into(), engine_version: None, resources: Some(1) }
}

fn end(outcome: Outcome) -> Update {
    Update::Finish { outcome, warning: None, measured: Default::default() }
}

#[test]
fn no_plan_can_report_what_only_an_apply_may() {
    for mode in [Mode::Preview, Mode::Deploy] {
        let (id, mut bench) = Bench::new("auto_approve=true").start(&intent(mode));
        bench.lease(&id, Phase::Plan);
        let before = bench.change.workspace.clone();
        let mut updates = vec![
            Update::BeginApply { writes_ahead: false },
            state("a"),
            Update::Files { written: Vec::new(), carried: Some("a".into()) },
            Update::Tasks(Some("a".into())),
            Update::InstanceBase(Some("a".into())),
            end(Outcome::Applied),
            end(Outcome::Lost(String::new())),
            end(Outcome::Edited(Edited::Recovered { completely: true })),
            end(Outcome::Planned { plan: SavedPlan { fence: 7, ..saved(true) }, changes: Changes::default() }),
        ];
        let unchanged = Outcome::HookFailed { error: String::new(), unchanged: Some(saved(false)) };
        updates.extend((mode == Mode::Preview).then(|| end(unchanged)));
        for update in updates {
            assert_eq!(bench.try_update(&id, update.clone()).unwrap_err().code, Code::Forbidden, "{update:?}");
        }
        assert_eq!(bench.change.workspace, before);
    }
}

#[test]
fn of_two_runners_with_one_ticket_only_the_first_gets_the_lease_however_often_it_asks() {
    let mut bench = Bench::new("");
    let id = bench.submit(Mode::Deploy);
    bench.hand_over(&id, Phase::Plan);
    assert!(!bench.claim(&id, Phase::Apply, "first"));
    assert_eq!(["first", "second", "first"].map(|key| bench.claim(&id, Phase::Plan, key)), [true, false, true]);
    assert_eq!(bench.change.workspace.fence, 1);
}

#[test]
fn a_repeated_or_late_call_undoes_nothing() {
    let mut bench = Bench::new("");
    let id = bench.applying(true);
    assert_eq!(bench.update(&id, Update::BeginApply { writes_ahead: true }), Signal::GoOn);
    for (number, sha256) in [(20, "second"), (19, "first"), (20, "second")] {
        bench.change.update(&id, LEASE, number, state(sha256)).unwrap();
    }
    assert_eq!(Vec::from_iter(bench.change.versions.iter().map(|state| &*state.sha256)), ["second"]);
}

#[test]
fn a_preview_cannot_keep_its_slot_once_it_is_cancelled_or_its_runner_must_be_gone() {
    for (is_cancelled, longest) in [(true, 3), (false, 32)] {
        let (id, mut bench) = Bench::new("").start(&intent(Mode::Preview));
        bench.lease(&id, Phase::Plan);
        if is_cancelled {
            bench.decide(&id, Verdict::Cancel, "bob").unwrap();
        }
        for _ in 0..2 * longest {
            bench.try_update(&id, Update::Renew).unwrap();
            bench.wait(30);
        }
        assert_eq!(bench.change.workspace.lease, None);
    }
}

#[test]
fn a_runner_that_never_starts_is_replaced_twice_and_frees_its_slot() {
    let mut bench = Bench::new("");
    let id = bench.submit(Mode::Deploy);
    assert_eq!(bench.change.hand_over(&id, Phase::Plan, None, "token", LEASE), Handed::NoSlot);
    for _ in 0..3 {
        assert!(matches!(bench.hand_over(&id, Phase::Plan), Handed::ToLambda { .. }));
        bench.wait(299);
        assert!(bench.change.workspace.slot().is_some());
        bench.wait(1);
        assert!(bench.change.workspace.slot().is_none() && !bench.claim(&id, Phase::Plan, "late"));
    }
    assert!(bench.run(&id).error.unwrap().contains("never started"));
}

#[test]
fn a_start_that_a_quota_refuses_is_tried_for_half_an_hour() {
    let mut bench = Bench::new("");
    let id = bench.submit(Mode::Deploy);
    for _ in 0..30 {
        assert_ne!(bench.hand_over(&id, Phase::Plan), Handed::Nothing);
        bench.change.take_back("token", &Unstarted { why: "the quota".into(), may_pass: true });
        assert_eq!(bench.hand_over(&id, Phase::Plan), Handed::Nothing);
        bench.wait(60);
    }
    assert_eq!(bench.run(&id).error.as_deref(), Some("the quota"));
}

#[test]
fn only_runs_with_the_same_rights_share_a_tenant() {
    let mut bench = Bench::new("");
    let mut kind = |who, mode, phase| {
        let id = bench.submit_as(who, &intent(mode)).unwrap();
        bench.run(&id).kind_of_work(phase)
    };
    let preview = kind("ada", Mode::Preview, Phase::Plan);
    assert_eq!(preview, kind("ada", Mode::Preview, Phase::Plan));
    let others =
        [("bob", Mode::Preview, Phase::Plan), ("ada", Mode::Deploy, Phase::Plan), ("ada", Mode::Deploy, Phase::Apply)];
    let all = others.into_iter().map(|(who, mode, phase)| kind(who, mode, phase)).chain([preview]);
    assert_eq!(std::collections::BTreeSet::from_iter(all).len(), 4);
}
