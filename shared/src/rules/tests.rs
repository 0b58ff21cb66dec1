mod door;
mod policies;
mod speculative;
mod tickets;

use std::time::Duration;

use serde_json::json;

use super::*;
use crate::Timestamp;
use crate::engine::plan::Changes;
use crate::model::{
    Contents, JobId, Mode, Order, Phase, PlannedFleet, Principal, Run, RunId, Runner, SavedPlan, Slot, Status,
    Workspace,
};
use crate::refusal::{Code, Refusal};

const LEASE: Duration = Duration::from_secs(60);

/// One workspace, with a worker that does as the test says.
struct Bench {
    change: Change,
    calls: u32,
}

fn saved(has_changes: bool) -> SavedPlan {
    let engine = json!({"name": "opentofu", "version": "1.11.5", "sha256": ""});
    serde_json::from_value(json!({
        "fence": 1, "has_changes": has_changes, "changes_sha256": if has_changes { "changes" } else { "" },
        "instances": PlannedFleet::default(), "state_version": 0, "state_home": "managed", "engine": engine,
        "snapshot_sha256": "snapshot", "directory": "",
    }))
    .unwrap()
}

fn intent(mode: Mode) -> Intent {
    Intent { mode, release: Some("v1".parse().unwrap()), ..Intent::default() }
}

fn failure(may_pass: bool) -> Outcome {
    Outcome::Failed { error: "no".into(), may_pass }
}

impl Bench {
    fn new(settings: &str) -> Self {
        let mut bench =
            Self { change: Change::new(Workspace::new("w".parse().unwrap()), Timestamp::UNIX_EPOCH), calls: 0 };
        bench.set(settings).unwrap();
        bench
    }

    fn set(&mut self, settings: &str) -> Result<(), Refusal> {
        let pairs = settings.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        self.change.configure(&pairs.map(|(key, text)| (key.to_owned(), text.to_owned())).collect())
    }

    fn wait(&mut self, seconds: u64) {
        self.change.now += Duration::from_secs(seconds);
        self.change.expire();
    }

    fn caller(&mut self, who: &str) -> Caller {
        self.calls += 1;
        let job = JobId::internal("call", &self.calls.to_string());
        Caller { who: Principal::named(who), job, digest: String::new(), order: None }
    }

    fn submit_as(&mut self, who: &str, intent: &Intent) -> Result<RunId, Refusal> {
        let caller = self.caller(who);
        self.change.submit(intent, &caller, &Contents::default())
    }

    fn submit(&mut self, mode: Mode) -> RunId {
        self.submit_as("ada", &intent(mode)).unwrap()
    }

    /// Where a speculative run is decided, as things stand here now.
    fn beside(&self, run: &Run) -> Self {
        let mut change = Change::speculating(self.change.workspace.clone(), run, self.change.now);
        change.expire();
        Self { change, calls: 0 }
    }

    /// A new run, and where it is decided.
    fn start(mut self, intent: &Intent) -> (RunId, Self) {
        let id = self.submit_as("ada", intent).unwrap();
        let run = self.run(&id);
        (id, if run.speculation.is_some() { self.beside(&run) } else { self })
    }

    fn hand_over(&mut self, id: &RunId, phase: Phase) -> Handed {
        self.change.hand_over(id, phase, Some(Slot { phase, number: 0 }), "token", LEASE)
    }

    fn claim(&mut self, id: &RunId, phase: Phase, key: &str) -> bool {
        let (token, key) = (Some("token".into()), key.into());
        let claimant = Claimant { phase, holder: String::new(), lease_time: LEASE, token, key };
        self.change.claim(id, &claimant).unwrap().is_some()
    }

    fn lease(&mut self, id: &RunId, phase: Phase) {
        assert!(matches!(self.hand_over(id, phase), Handed::ToLambda { .. }) && self.claim(id, phase, "key"));
    }

    fn try_update(&mut self, id: &RunId, update: Update) -> Result<Option<Signal>, Refusal> {
        self.calls += 1;
        self.change.update(id, LEASE, self.calls.into(), update)
    }

    fn update(&mut self, id: &RunId, update: Update) -> Signal {
        self.try_update(id, update).unwrap().unwrap()
    }

    fn finish(&mut self, id: &RunId, outcome: Outcome) {
        self.update(id, Update::Finish { outcome, warning: None, measured: Default::default() });
    }

    fn plan_as(&mut self, id: &RunId, plan: SavedPlan) -> Status {
        self.lease(id, Phase::Plan);
        let plan = SavedPlan { fence: self.change.workspace.fence, ..plan };
        self.finish(id, Outcome::Planned { plan, changes: Changes::default() });
        self.status(id)
    }

    fn planned(&mut self, mode: Mode) -> RunId {
        let id = self.submit(mode);
        self.plan_as(&id, saved(true));
        id
    }

    fn applying(&mut self, writes_ahead: bool) -> RunId {
        let id = self.planned(Mode::Deploy);
        self.decide(&id, Verdict::Approve, "bob").unwrap();
        self.lease(&id, Phase::Apply);
        assert_eq!(self.update(&id, Update::BeginApply { writes_ahead }), Signal::GoOn);
        id
    }

    fn write_state(&mut self, id: &RunId, resources: u64) {
        let (sha256, lineage) = (resources.to_string(), String::new());
        self.update(id, Update::State { sha256, serial: 1, lineage, engine_version: None, resources: Some(resources) });
    }

    fn deploy(&mut self, resources: u64) {
        let id = self.applying(true);
        self.write_state(&id, resources);
        self.finish(&id, Outcome::Applied);
    }

    fn decide(&mut self, id: &RunId, verdict: Verdict, who: &str) -> Result<RunId, Refusal> {
        let run = self.run(id);
        self.change.decide(&run, verdict, &Principal::named(who))
    }

    fn refusal(&mut self, id: &RunId) -> String {
        self.decide(id, Verdict::Approve, "bob").unwrap_err().message
    }

    fn run(&mut self, id: &RunId) -> Run {
        self.change.run(id).unwrap().clone()
    }

    fn status(&mut self, id: &RunId) -> Status {
        self.run(id).status
    }

    fn actions(&mut self, id: &RunId) -> Vec<RunAction> {
        allowed_actions(&self.run(id), &self.change.workspace, self.change.now)
    }
}

#[test]
fn only_the_newest_waiting_plan_can_be_approved_and_only_once() {
    let mut bench = Bench::new("");
    let (superseded, aborted) = (bench.planned(Mode::Deploy), bench.planned(Mode::Deploy));
    bench.decide(&aborted, Verdict::Abort, "bob").unwrap();
    let good = bench.planned(Mode::Deploy);
    let (preview, mut beside) = Bench::new("").start(&intent(Mode::Preview));
    beside.plan_as(&preview, saved(true));
    assert!(bench.refusal(&superseded).contains("superseded"));
    assert!(bench.refusal(&aborted).contains("aborted"));
    assert!(beside.refusal(&preview).contains("never be applied"));
    bench.decide(&good, Verdict::Approve, "bob").unwrap();
    assert!(bench.refusal(&good).contains("an approval is used once"));
}

#[test]
fn a_deploy_that_arrives_late_does_not_overtake_a_later_one() {
    let mut bench = Bench::new("");
    bench.wait(10);
    let later = bench.submit(Mode::Deploy);
    let caller = Caller { order: Some(Order { at: Timestamp::UNIX_EPOCH, key: String::new() }), ..bench.caller("ada") };
    let late = bench.change.submit(&intent(Mode::Deploy), &caller, &Contents::default()).unwrap();
    assert_eq!((bench.status(&late), bench.status(&later)), (Status::Superseded, Status::Queued));
}

#[test]
fn a_submission_that_yields_supersedes_only_its_own_senders_runs() {
    let mut bench = Bench::new("");
    bench.planned(Mode::Deploy);
    let yielding = Intent { yields: true, ..intent(Mode::Deploy) };
    assert_eq!(bench.submit_as("bob", &yielding).unwrap_err().code, Code::Taken);
    assert!(bench.submit_as("ada", &yielding).is_ok());
}

#[test]
fn each_approval_setting_stands_alone() {
    let (approved, waits) = (Status::Approved, Status::Planned);
    for (settings, mode, manual, is_wipe, expected) in [
        ("", Mode::Deploy, false, false, waits),
        ("auto_approve=true", Mode::Deploy, false, false, approved),
        ("auto_approve=true", Mode::Deploy, true, false, waits),
        ("auto_approve=true", Mode::Deploy, false, true, waits),
        ("auto_approve=true auto_approve_destroy=true", Mode::Deploy, false, true, approved),
        ("auto_approve=true", Mode::Destroy, false, false, waits),
        ("auto_approve=true", Mode::Preview, false, false, Status::Previewed),
        ("auto_approve_destroy=true", Mode::Deploy, false, false, waits),
        ("auto_approve_destroy=true", Mode::Destroy, false, false, approved),
    ] {
        let (id, mut bench) = Bench::new(settings).start(&Intent { manual, ..intent(mode) });
        assert_eq!(bench.plan_as(&id, SavedPlan { is_wipe, ..saved(true) }), expected, "{settings} {mode} {manual}");
    }
}

#[test]
fn only_an_approver_who_did_not_submit_may_approve_even_after_a_retry() {
    let mut bench = Bench::new("allow_self_approval=false approvers=ada,bob");
    let first = bench.planned(Mode::Deploy);
    for who in ["ada", "eve"] {
        assert_eq!(bench.decide(&first, Verdict::Approve, who).unwrap_err().code, Code::Forbidden);
    }
    bench.decide(&first, Verdict::Cancel, "eve").unwrap();
    let retry = Intent::retry(bench.run(&first), &bench.change.workspace).unwrap();
    let again = bench.submit_as("eve", &retry).unwrap();
    bench.plan_as(&again, saved(true));
    assert!(bench.decide(&again, Verdict::Approve, "ada").unwrap_err().message.contains("allow_self_approval=false"));
    assert!(bench.decide(&again, Verdict::Approve, "bob").is_ok());
}

#[test]
fn an_approver_that_anyone_could_pass_for_is_refused() {
    for entry in ["AROAREVIEW:ada", "arn:aws:iam::*:role/a"] {
        assert!(Bench::new("").set(&format!("approvers={entry}")).unwrap_err().message.contains("unique id or ARN"));
    }
}

#[test]
fn a_plan_expires() {
    let mut bench = Bench::new("plan_expiry=1h");
    let id = bench.planned(Mode::Deploy);
    bench.wait(3599);
    assert_eq!(bench.status(&id), Status::Planned);
    let later = bench.change.now + Duration::from_secs(1);
    assert_eq!(as_of(bench.run(&id), &bench.change.workspace, later).status, Status::Expired);
    bench.wait(1);
    assert_eq!(bench.status(&id), Status::Expired);
    assert!(bench.refusal(&id).contains("plan_expiry"));
}

#[test]
fn a_plan_goes_stale_with_what_it_was_made_from() {
    for settings in ["role=arn:aws:iam::123456789012:role/other", "env.A=b", "var.a=b", "engine_workspace=other"] {
        let mut bench = Bench::new("");
        let id = bench.planned(Mode::Deploy);
        bench.set("retries=1").unwrap();
        assert_eq!(bench.status(&id), Status::Planned);
        bench.set(settings).unwrap();
        assert_eq!(bench.status(&id), Status::Stale, "{settings}");
    }
    let mut bench = Bench::new("");
    let id = bench.planned(Mode::Deploy);
    let writer = bench.submit(Mode::State);
    bench.lease(&writer, Phase::Apply);
    bench.update(&writer, Update::BeginApply { writes_ahead: false });
    bench.write_state(&writer, 1);
    assert!(bench.refusal(&id).contains("the state changed"));
}

#[test]
fn only_passing_failures_are_retried_and_ever_more_slowly() {
    let mut bench = Bench::new("retries=2 retry_wait=10");
    let lasting = bench.submit(Mode::Deploy);
    bench.lease(&lasting, Phase::Plan);
    bench.finish(&lasting, failure(false));
    assert_eq!(bench.run(&lasting).follow_up, None);

    let mut id = bench.submit(Mode::Deploy);
    for seconds in [10, 20] {
        bench.lease(&id, Phase::Plan);
        bench.finish(&id, failure(true));
        id = bench.run(&id).follow_up.unwrap();
        bench.wait(seconds - 1);
        assert!(bench.change.next_to_start().is_none());
        bench.wait(1);
    }
    bench.lease(&id, Phase::Plan);
    bench.finish(&id, failure(true));
    assert_eq!((bench.run(&id).retries, bench.run(&id).follow_up), (2, None));
}

#[test]
fn the_retry_of_an_apply_needs_its_own_approval() {
    let mut bench = Bench::new("retry_wait=0");
    let first = bench.applying(true);
    bench.finish(&first, failure(true));
    let second = bench.run(&first).follow_up.unwrap();
    assert_eq!(bench.plan_as(&second, saved(true)), Status::Planned);
}

#[test]
fn a_paused_workspace_keeps_its_runs_for_later() {
    let mut bench = Bench::new("paused=true");
    let id = bench.submit(Mode::Deploy);
    assert_eq!(bench.hand_over(&id, Phase::Plan), Handed::Nothing);
    bench.set("paused=false").unwrap();
    assert_eq!(bench.change.next_to_start().unwrap().run, id);
}

#[test]
fn a_lease_shuts_out_other_workers_until_it_expires() {
    let mut bench = Bench::new("");
    let (first, second) = (bench.submit(Mode::Deploy), bench.submit(Mode::State));
    bench.lease(&first, Phase::Plan);
    bench.wait(59);
    bench.update(&first, Update::Renew);
    bench.wait(59);
    assert_eq!(bench.hand_over(&second, Phase::Apply), Handed::Nothing);
    bench.wait(1);
    assert_eq!(bench.status(&first), Status::Queued);
    bench.hand_over(&first, Phase::Plan);
    assert!(bench.claim(&first, Phase::Plan, "a later key"));
    assert_eq!(bench.change.terms(&first, "key"), None);
}

#[test]
fn a_run_that_kills_three_workers_fails() {
    let mut bench = Bench::new("");
    let id = bench.submit(Mode::Deploy);
    for expected in [Status::Queued, Status::Queued, Status::Failed] {
        bench.lease(&id, Phase::Plan);
        bench.wait(60);
        assert_eq!(bench.status(&id), expected);
    }
}

#[test]
fn a_dead_apply_is_repaired_if_it_wrote_ahead_and_holds_the_workspace_if_not() {
    let mut bench = Bench::new("");
    let id = bench.applying(true);
    bench.wait(60);
    assert!(bench.run(&id).awaits_repair && bench.change.workspace.hold.is_none());

    let mut bench = Bench::new("");
    let id = bench.applying(false);
    bench.wait(60);
    assert_eq!(bench.status(&id), Status::Lost);
    bench.set("auto_approve=true").unwrap();
    let next = bench.planned(Mode::Deploy);
    assert!(bench.refusal(&next).contains("furrow recover -w w"));
    assert!(bench.change.delete().unwrap_err().message.contains("held"));
}

#[test]
fn a_second_cancel_stops_an_apply_at_once() {
    let mut bench = Bench::new("");
    let id = bench.applying(true);
    assert!(bench.decide(&id, Verdict::Abort, "bob").is_err());
    for expected in [Signal::Stop, Signal::StopAtOnce] {
        bench.decide(&id, Verdict::Cancel, "bob").unwrap();
        assert_eq!(bench.update(&id, Update::Renew), expected);
    }
}

#[test]
fn an_approval_that_is_withdrawn_while_the_worker_gets_ready_applies_nothing() {
    let mut bench = Bench::new("auto_approve=true");
    let id = bench.planned(Mode::Deploy);
    bench.lease(&id, Phase::Apply);
    bench.decide(&id, Verdict::Abort, "bob").unwrap();
    assert_eq!(bench.update(&id, Update::BeginApply { writes_ahead: true }), Signal::Stop);
    assert_eq!(bench.change.workspace.base_release, None);
}

#[test]
fn a_slow_plan_goes_to_codebuild_unless_lambda_is_chosen_and_fails_if_no_build_comes() {
    for (settings, is_handed_over) in [("runner=auto", true), ("runner=lambda", false)] {
        let mut bench = Bench::new(&format!("auto_approve=true {settings}"));
        let id = bench.submit(Mode::Deploy);
        bench.plan_as(&id, SavedPlan { slow: Some("a slow type".into()), ..saved(true) });
        assert_eq!(bench.hand_over(&id, Phase::Apply) == Handed::ToCodebuild, is_handed_over);
        bench.wait(35 * 60);
        assert_eq!(bench.status(&id), if is_handed_over { Status::Failed } else { Status::Approved });
    }
}

#[test]
fn an_apply_that_runs_out_of_time_goes_on_in_codebuild() {
    let mut bench = Bench::new("");
    let id = bench.applying(true);
    bench.finish(&id, Outcome::OutOfTime { in_codebuild: false });
    let next = bench.run(&id).follow_up.unwrap();
    assert_eq!((bench.status(&id), bench.run(&next).runner), (Status::Interrupted, Runner::Codebuild));
}

#[test]
fn a_source_with_no_changes_becomes_the_base_only_once_it_is_approved() {
    let mut bench = Bench::new("");
    bench.deploy(1);
    let id = bench.submit_as("ada", &Intent { release: Some("v2".parse().unwrap()), ..Intent::default() }).unwrap();
    assert_eq!(bench.plan_as(&id, saved(false)), Status::NoChanges);
    assert_eq!(bench.change.workspace.base_release.as_ref().unwrap().as_str(), "v1");
    let saving = bench.decide(&id, Verdict::Approve, "bob").unwrap();
    // The approval was for no changes, so a plan that has some waits.
    assert_eq!(Bench { change: bench.change.clone(), calls: 9 }.plan_as(&saving, saved(true)), Status::Planned);
    assert_eq!(bench.plan_as(&saving, saved(false)), Status::Approved);
}

#[test]
fn drift_is_looked_for_on_schedule_once_something_is_deployed() {
    let mut bench = Bench::new("drift_every=1h");
    let look = |bench: &mut Bench| {
        bench.change.look_for_drift();
        bench.change.speculative.pop()
    };
    assert_eq!(look(&mut bench), None);
    bench.deploy(1);
    let run = look(&mut bench).unwrap();
    let mut beside = bench.beside(&run);
    assert_eq!(beside.plan_as(&run.id, saved(true)), Status::Previewed);
    assert!(beside.change.findings().unwrap().drift.unwrap().drifted);
    assert!(beside.refusal(&run.id).contains("never applied"));
    bench.wait(3599);
    assert_eq!(look(&mut bench), None);
    bench.wait(1);
    assert!(look(&mut bench).is_some());
}

#[test]
fn only_an_empty_workspace_is_deleted_and_its_runs_do_not_reach_a_namesake() {
    let mut bench = Bench::new("");
    bench.deploy(2);
    assert!(bench.change.delete().unwrap_err().message.contains("2 resources"));
    assert!(bench.set("state=own").unwrap_err().message.contains("state migrate"));

    let mut bench = Bench::new("");
    bench.deploy(0);
    let old = bench.planned(Mode::Deploy);
    bench.change.delete().unwrap();
    bench.set("").unwrap();
    assert!(bench.refusal(&old).contains("was deleted"));
    assert_eq!(bench.actions(&old), []);
}

#[test]
fn a_run_lists_the_actions_that_its_state_allows() {
    use RunAction::{Abort, Approve, Cancel, Retry};
    let mut bench = Bench::new("allow_self_approval=false");
    let id = bench.submit(Mode::Deploy);
    assert_eq!(bench.actions(&id), [Abort, Cancel]);
    bench.plan_as(&id, saved(true));
    assert_eq!(bench.actions(&id), [Approve, Abort, Cancel]);
    let id = bench.applying(true);
    assert_eq!(bench.actions(&id), [Cancel]);
    bench.finish(&id, Outcome::Applied);
    assert_eq!(bench.actions(&id), [Retry]);
}

#[test]
fn a_full_line_refuses_edits_but_never_a_deploy() {
    let mut bench = Bench::new("");
    let accepted = (0..100).take_while(|_| bench.submit_as("ada", &intent(Mode::State)).is_ok()).count();
    assert_eq!(accepted, 64);
    assert!(bench.submit_as("ada", &intent(Mode::Deploy)).is_ok());
}
