use super::*;
use crate::model::Measured;

/// The record of a speculative run whose runner has started.
fn started(bench: &mut Bench, mode: Mode) -> Run {
    let release = intent(mode).release.filter(|_| mode == Mode::Preview);
    let id = bench.submit_as("ada", &Intent { release, ..intent(mode) }).unwrap();
    let run = bench.run(&id);
    start(bench, &run)
}

fn start(bench: &Bench, run: &Run) -> Run {
    let mut beside = bench.beside(run);
    beside.lease(&run.id, Phase::Plan);
    beside.change.speculative_record(run, Vec::new())
}

/// Its record once its plan is handed in, and the workspace if that changes too.
fn planned(bench: &Bench, run: &Run) -> (Run, Option<Workspace>) {
    let mut beside = bench.beside(run);
    let plan = SavedPlan { fence: beside.change.workspace.fence, ..saved(true) };
    let measured = Measured { read_limits: [("aws_ssm".to_owned(), 7)].into(), ..Measured::default() };
    let outcome = Outcome::Planned { plan, changes: Changes::default() };
    beside.update(&run.id, Update::Finish { outcome, warning: None, measured });
    (beside.change.speculative_record(run, Vec::new()), beside.change.findings())
}

#[test]
fn a_preview_keeps_its_state_version_beside_an_apply_says_so_and_leaves_nothing() {
    let mut bench = Bench::new("");
    bench.deploy(1);
    let (calm, overtaken) = (started(&mut bench, Mode::Preview), started(&mut bench, Mode::Preview));
    assert!(bench.change.workspace.open_runs.is_empty() && bench.change.workspace.lease.is_none());
    let (calm, findings) = planned(&bench, &calm);
    assert!(calm.warning.is_none() && findings.is_none() && !calm.is_speculating());

    let apply = bench.applying(true);
    assert!(planned(&bench, &overtaken).0.warning.unwrap().contains("was applying"));
    bench.write_state(&apply, 2);
    assert_eq!(bench.change.workspace.seen_by(&overtaken).state_version(), 1);
    assert!(planned(&bench, &overtaken).0.warning.unwrap().contains("from version 1 to 2"));
}

#[test]
fn a_drift_run_that_overlaps_an_apply_reports_nothing_and_waits_to_be_repeated() {
    let mut bench = Bench::new("");
    bench.deploy(1);
    let drift = started(&mut bench, Mode::Drift);
    let apply = bench.applying(true);
    let (again, findings) = planned(&bench, &drift);
    assert!(again.status == Status::Queued && again.plan.is_none() && findings.unwrap().drift.is_none());
    assert!(bench.beside(&again).change.next_to_start().is_none());

    // The apply has left no new state, and may still have changed the cloud.
    bench.finish(&apply, failure(false));
    assert_eq!(planned(&bench, &drift).0.status, Status::Queued);
    let found = planned(&bench, &start(&bench, &again)).1.unwrap();
    assert!(found.drift.unwrap().drifted && found.read_limits["aws_ssm"] == 7);
}

#[test]
fn a_pause_stops_drift_runs_and_no_preview() {
    let mut bench = Bench::new("");
    bench.deploy(1);
    bench.set("paused=true").unwrap();
    assert_eq!(started(&mut bench, Mode::Preview).status, Status::Planning);
    let (_, drift) = bench.start(&Intent { mode: Mode::Drift, ..Intent::default() });
    assert!(drift.change.next_to_start().is_none());
}

#[test]
fn a_preview_ends_with_its_workspace_and_sees_nothing_of_a_namesake() {
    let mut bench = Bench::new("");
    let preview = started(&mut bench, Mode::Preview);
    bench.change.delete().unwrap();
    bench.set("env.A=b").unwrap();
    let beside = bench.beside(&preview);
    let ended = beside.change.speculative_record(&preview, Vec::new());
    assert!(ended.status == Status::Aborted && ended.is_speculating());
    assert!(beside.change.workspace.settings.env.is_empty() && beside.change.findings().is_none());
}
