//! What engines with a `cloud` block do: lock a state, and approve without asking.

use super::*;
use crate::model::Actor;

fn ada() -> Principal {
    Principal::named("ada")
}

impl Bench {
    fn unattended(&mut self, mode: Mode, is_approver: bool) -> Result<Status, Refusal> {
        let role = if is_approver { Ok(()) } else { Err(Refusal::forbidden("ada lacks the role")) };
        let id = self.submit_as("ada", &Intent { unattended: Some(role), ..intent(mode) })?;
        Ok(self.plan_as(&id, saved(true)))
    }
}

#[test]
fn auto_approve_is_an_approval_by_its_sender_or_else_by_a_setting() {
    for (settings, mode, is_approver, is_approved) in [
        ("", Mode::Deploy, true, true),
        ("", Mode::Deploy, false, false),
        ("allow_self_approval=false", Mode::Deploy, true, false),
        ("approvers=bob", Mode::Deploy, true, false),
        ("approvers=bob auto_approve=true", Mode::Deploy, false, true),
        ("auto_approve=true", Mode::Destroy, false, false),
    ] {
        let expected = if is_approved { Ok(Status::Approved) } else { Err(Code::Forbidden) };
        let found = Bench::new(settings).unattended(mode, is_approver).map_err(|refusal| refusal.code);
        assert_eq!(found, expected, "{settings}");
    }
}

#[test]
fn a_submitters_yes_counts_only_where_a_setting_would_have_approved() {
    for (settings, who, is_approved) in
        [("", "ada", false), ("auto_approve=true", "bob", false), ("auto_approve=true", "ada", true)]
    {
        let mut bench = Bench::new(settings);
        let id = bench.submit_as("ada", &Intent { manual: true, ..intent(Mode::Deploy) }).unwrap();
        assert_eq!(bench.plan_as(&id, saved(true)), Status::Planned);
        assert_eq!(bench.decide(&id, Verdict::Confirm, who).is_ok(), is_approved);
        let by = bench.run(&id).step(Status::Approved).and_then(|step| step.by.clone());
        assert_eq!(by, is_approved.then(|| Actor::Setting("auto_approve".into())));
    }
}

#[test]
fn a_lock_keeps_all_others_out_until_it_is_ended() {
    let (mut bench, bob) = (Bench::new("plan_expiry=300d"), Principal::named("bob"));
    let waiting = bench.planned(Mode::Deploy);
    bench.change.lock(&ada()).unwrap();
    bench.wait(200 * 24 * 60 * 60);
    assert!(bench.refusal(&waiting).contains("the state lock of ada"));
    assert!(bench.submit_as("ada", &intent(Mode::Deploy)).is_err());
    assert!(bench.submit_as("bob", &intent(Mode::State)).is_err());
    assert!(bench.change.delete().is_err() && bench.change.reserve("pull request 7", &bob).is_err());
    assert_eq!(bench.change.lock(&ada()).unwrap_err().code, Code::Conflict);
    assert!(bench.change.unlock(&bob, false).is_err());
    bench.change.unlock(&bob, true).unwrap();
    bench.decide(&waiting, Verdict::Approve, "bob").unwrap();
    assert!(bench.change.lock(&ada()).unwrap_err().message.contains(waiting.as_str()));
}

#[test]
fn no_force_ends_a_pull_requests_reservation() {
    let mut bench = Bench::new("");
    bench.change.reserve("pull request 7", &ada()).unwrap();
    assert!(bench.change.lock(&ada()).is_err() && bench.change.unlock(&ada(), true).is_err());
}

#[test]
fn a_cloud_block_adds_tags_and_takes_no_state_of_ones_own() {
    let mut bench = Bench::new("tags=app,env=dev");
    bench.change.adopt("W", &["app".into(), "env=prod".into()]).unwrap();
    let settings = &bench.change.workspace.settings;
    assert_eq!((settings.tags.join(" "), settings.engine_workspace.as_deref()), ("app env=prod".into(), Some("W")));
    assert!(bench.change.adopt("w", &["a,b".into()]).is_err());
    assert!(Bench::new("state=own").change.adopt("w", &[]).unwrap_err().message.contains("state migrate"));
}
