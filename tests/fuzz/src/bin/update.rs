//! Whatever a preview's runner reports, the workspace stays as it was but for that run and its lease.

#![no_main]

use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::model::{Contents, JobId, Mode, Phase, Principal, Workspace};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::{Caller, Change, Claimant, Intent, Update};

const LEASE: Duration = Duration::from_secs(60);

fn report(updates: Vec<Update>) -> Result<(), Refusal> {
    let mut change = Change::new(Workspace::new("w".parse()?), Timestamp::UNIX_EPOCH);
    change.configure(&[("auto_approve".to_owned(), "true".to_owned())].into())?;
    let intent = Intent { mode: Mode::Preview, release: Some("v1".parse()?), ..Intent::default() };
    let caller =
        Caller { who: Principal::named("a"), job: JobId::internal("a", "a"), digest: String::new(), order: None };
    let run = change.submit(&intent, &caller, &Contents::default())?;
    let mut change = Change::speculating(change.workspace, &change.speculative[0], change.now);
    let claimant =
        Claimant { phase: Phase::Plan, holder: String::new(), lease_time: LEASE, token: None, key: "k".into() };
    assert!(change.claim(&run, &claimant)?.is_some());
    for (number, update) in (1..).zip(updates) {
        let _ = change.update(&run, LEASE, number, update);
    }
    assert!(change.workspace.open_runs.iter().all(|run| run.mode == Mode::Preview && run.plan.is_none()));
    assert_eq!(change.findings(), None);
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(updates) = serde_json::from_slice(bytes) {
        assert_eq!(report(updates), Ok(()));
    }
});
