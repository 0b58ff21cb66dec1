use super::*;
use crate::model::{Grant, Judgement, PolicyLevel, PolicyResult, PolicySet, PolicyStatus, Rights, Role};

fn judgement(version: u64, found: &[(PolicyLevel, &str)]) -> Option<Judgement> {
    let set: PolicySet = serde_json::from_value(json!({
        "name": "base", "version": version, "on": "*", "advisory": false, "input": "conftest", "sha256": "", "rules": 1,
        "pushed_by": "admin", "pushed_at": Timestamp::UNIX_EPOCH,
    }))
    .unwrap();
    let result = |(level, message): &(PolicyLevel, &str)| PolicyResult {
        level: *level,
        set: set.name.clone(),
        rule: "main.rule".into(),
        message: (*message).into(),
        address: None,
    };
    let mut results = Vec::from_iter(found.iter().map(result));
    Some(Judgement::new(&[set], &mut results))
}

impl Bench {
    fn judged(settings: &str, has_changes: bool, found: &[(PolicyLevel, &str)]) -> (RunId, Self) {
        let (id, mut bench) = Self::new(settings).start(&intent(Mode::Deploy));
        bench.change.record_judgement(&id, judgement(1, found));
        bench.plan_as(&id, saved(has_changes));
        (id, bench)
    }

    fn approval(&mut self, id: &RunId, verdict: Verdict) -> Result<RunId, Refusal> {
        let run = self.run(id);
        self.change.decide(&run, verdict, &Principal::named("bob"))
    }

    fn overriding(&mut self, id: &RunId, on: &str, reason: &str) -> Result<(), Refusal> {
        let grant = Grant { role: Role::Administrator, principal: "AIDAME".into(), on: on.parse().unwrap() };
        let run = self.run(id);
        self.change.override_policies(&run, reason, &Rights::granted(Principal::named("AIDAME"), vec![grant]))
    }
}

#[test]
fn a_warning_stops_nothing_a_review_needs_a_reader_and_a_denial_stops_all() {
    use PolicyLevel::*;
    for (level, allowed) in [(Warn, [true; 3]), (Review, [false, false, true]), (Deny, [false; 3]), (Error, [false; 3])]
    {
        for has_changes in [true, false] {
            let (id, mut bench) = Bench::judged("auto_approve=true", has_changes, &[(level, "no")]);
            assert_eq!(bench.status(&id), if allowed[0] { Status::Approved } else { Status::Planned }, "{level}");
        }
        let approves = |verdict| {
            let (id, mut bench) = Bench::judged("", true, &[(level, "no")]);
            bench.approval(&id, verdict).is_ok()
        };
        assert_eq!([approves(Verdict::ApproveUnseen), approves(Verdict::Approve)], allowed[1..], "{level}");
    }
}

#[test]
fn an_override_needs_a_reason_and_the_sets_administrator_and_holds_only_for_the_same_denials() {
    let (id, mut bench) = Bench::judged("", true, &[(PolicyLevel::Deny, "one")]);
    assert_eq!(bench.overriding(&id, "*", " ").unwrap_err().code, Code::Invalid);
    assert_eq!(bench.overriding(&id, "w", "why").unwrap_err().code, Code::Forbidden);
    bench.overriding(&id, "*", "why").unwrap();
    let mut status_after = |found: &[_]| {
        bench.change.record_judgement(&id, judgement(2, found));
        bench.run(&id).policy.unwrap().status
    };
    assert_eq!(status_after(&[(PolicyLevel::Warn, "new"), (PolicyLevel::Deny, "one")]), PolicyStatus::Overridden);
    assert_eq!(status_after(&[(PolicyLevel::Deny, "one"), (PolicyLevel::Deny, "two")]), PolicyStatus::Denied);
    assert_eq!(status_after(&[(PolicyLevel::Deny, "one")]), PolicyStatus::Denied);
}

#[test]
fn an_approval_is_void_once_a_policy_objects_anew() {
    use PolicyLevel::*;
    for (first, later, expected) in [
        (Warn, Warn, Status::Approved),
        (Review, Review, Status::Approved),
        (Warn, Review, Status::Stale),
        (Review, Deny, Status::Stale),
    ] {
        let (id, mut bench) = Bench::judged("", true, &[(first, "one")]);
        bench.approval(&id, Verdict::Approve).unwrap();
        bench.change.record_judgement(&id, judgement(2, &[(later, "two")]));
        assert_eq!(bench.status(&id), expected, "{first} and then {later}");
    }
}
