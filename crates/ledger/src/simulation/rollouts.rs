//! Schedules in which rollouts and lone deploys race over four workspaces that read each other's outputs.
//!
//! A workspace's one output is made of its release and of what it has read, so it tells which values it was applied on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use furrow_shared::engine::plan::Changes;
use furrow_shared::engine::plan::upstreams::PlannedOutputs;
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{
    Contents, Edit, Mode, Options, Phase, Recovery, ReleaseName, Rollout, RolloutId, RunId, Signer, Status,
    StepRequest, Upstream, WorkspaceName,
};
use furrow_shared::rules::{Intent, Outcome, RunAction, Signal, Verdict};
use serde_json::{Value, json};

use super::jobs::{Engine, early_end, failed, saved_plan};
use super::people::caller;
use super::process::Process;
use super::schedule::{self, PATIENCE, TROUBLED_TIME, is_at_rest, start};
use super::worker::Session;
use super::world::{chance, count, elapsed, number, pause, world};
use super::{policies, post, schedules};
use crate::tests::anyone;
use crate::transaction::Item;
use crate::{Decision, Ledger, Result, Wanted, layout};

const EDGES: [(&str, &[&str]); 4] = [("net", &[]), ("data", &["net"]), ("app", &["net", "data"]), ("logs", &[])];

/// What the engines and the people have done, apart from anything that the ledger says.
#[derive(Default)]
pub struct Repository {
    /// What each plan has read, and the output that it is to make.
    plans: BTreeMap<(RunId, u64), (Vec<Value>, String)>,
    /// The outputs of the plans that someone saw and approved.
    approved: BTreeSet<String>,
    approved_unseen: BTreeSet<RolloutId>,
}

fn repository<T>(visit: impl FnOnce(&mut Repository) -> T) -> T {
    world(|world| visit(world.repository.as_mut().unwrap()))
}

fn names() -> [WorkspaceName; 4] {
    EDGES.map(|(name, _)| name.parse().unwrap())
}

fn upstreams(name: &WorkspaceName) -> Vec<WorkspaceName> {
    EDGES.iter().find(|(own, _)| *own == name.as_str()).unwrap().1.iter().map(|it| it.parse().unwrap()).collect()
}

/// It looks straight at the store, where no fault reaches.
fn output(name: &WorkspaceName) -> Value {
    world(|world| {
        let item: Item = layout::decode("", world.records[&layout::workspace(name)].body.as_bytes()).unwrap();
        let key = item.workspace.state.map(|state| layout::state(name, &state.sha256));
        let state = world.objects.iter().find(|((_, stored), _)| Some(stored) == key.as_ref());
        state.map_or(Value::Null, |(_, body)| {
            serde_json::from_slice::<Value>(body).unwrap()["outputs"]["out"]["value"].clone()
        })
    })
}

fn as_outputs(text: &str) -> Outputs {
    serde_json::from_value(json!({"out": {"value": text, "type": "string"}})).unwrap()
}

pub async fn job(session: &Session, phase: Phase) -> Result<Outcome> {
    match phase {
        Phase::Plan => plan(session).await,
        Phase::Apply if session.lease.run.awaits_repair => Ok(Outcome::Repaired("the worker died".into())),
        Phase::Apply => apply(session).await,
    }
}

async fn plan(session: &Session) -> Result<Outcome> {
    let (lease, run, mut read) = (&session.lease, &session.lease.run, Vec::new());
    for name in upstreams(&run.workspace) {
        let found = lease.port.upstream(&name, Wanted::Named(["out".to_owned()].into())).await?.unwrap();
        let Some(output) = found.outputs.get("out") else { return Ok(failed(false)) };
        read.push(output.value.clone());
    }
    let inputs = Vec::from_iter(read.iter().map(|value| value.as_str().unwrap())).join(",");
    let wanted = format!("{} {}({inputs})", run.workspace, run.release.as_ref().unwrap());
    pause(1..12_000).await;
    if let Some(outcome) = early_end(session) {
        return Ok(outcome);
    }
    let planned = match chance(75) {
        true => PlannedOutputs { known: as_outputs(&wanted), unknown: BTreeSet::new() },
        false => PlannedOutputs { known: Outputs::new(), unknown: ["out".to_owned()].into() },
    };
    lease.store_planned_outputs(&planned).await?;
    policies::store_json(session).await?;
    let mut plan = saved_plan(session, if output(&run.workspace) == wanted { "" } else { &wanted });
    plan.snapshot_sha256 = (plan.has_changes || lease.is_approved_already(&plan).await?).then(String::new);
    repository(|all| all.plans.insert((run.id.clone(), plan.fence), (read, wanted)));
    Ok(Outcome::Planned { plan, changes: Changes::default() })
}

async fn apply(session: &Session) -> Result<Outcome> {
    let (lease, run) = (&session.lease, &session.lease.run);
    let (read, wanted) = repository(|all| all.plans[&(run.id.clone(), run.plan.as_ref().unwrap().fence)].clone());
    let is_outdated = || Vec::from_iter(upstreams(&run.workspace).iter().map(output)) != read;
    pause(1..8000).await;
    let (was_outdated, policies) = (is_outdated(), policies::in_force());
    if lease.begin_apply(true).await? != Signal::GoOn {
        count(if was_outdated { "outputs that changed after the approval" } else { "apply called off" });
        return Ok(Outcome::Stopped);
    }
    policies::check_apply(run, &policies);
    assert!(!(was_outdated && is_outdated()), "{} was applied on outputs that had changed", run.id);
    let is_approved = repository(|all| {
        all.approved.contains(&wanted) || run.rollout.as_ref().is_some_and(|id| all.approved_unseen.contains(id))
    });
    assert!(is_approved || run.has_empty_plan(), "{} applied {wanted}, which nobody approved", run.id);
    let Some(_engine) = Engine::start(session) else { return Ok(failed(true)) };
    pause(1..8000).await;
    if let Some(outcome) = early_end(session) {
        return Ok(outcome);
    }
    let state =
        json!({"version": 4, "serial": number(), "lineage": "one", "resources": [], "outputs": as_outputs(&wanted)});
    lease.publish_state(state.to_string().into_bytes()).await.map(|()| Outcome::Applied)
}

async fn release(ledger: &Ledger, name: &WorkspaceName, is_new: bool) -> Result<ReleaseName> {
    let release = format!("v{}", if is_new { number() } else { 0 }).parse()?;
    let contents =
        Contents { upstreams: upstreams(name).into_iter().map(Upstream::named).collect(), ..Contents::default() };
    post::publish_as(ledger, name, &release, &contents).await.map(|()| release)
}

async fn roll_out(ledger: Ledger) -> Result<()> {
    let mut steps = Vec::new();
    for workspace in names() {
        let (release, after) = (Some(release(&ledger, &workspace, chance(50)).await?), upstreams(&workspace));
        steps.push(StepRequest { workspace, release, folder: None, directory: None, after });
    }
    let (caller, mode) = (caller(), if chance(15) { Mode::Preview } else { Mode::Deploy });
    let id = (RolloutId::new(ledger.now(), caller.job.as_str()), ledger.now());
    let rollout =
        Rollout::new(id, (mode, Options::default()), (Signer::new(&caller.who, false), anyone().reach()), steps)?;
    let id = ledger.rollouts().start(rollout, &caller.job).await?;
    if chance(25) {
        repository(|all| all.approved_unseen.insert(id.clone()));
        ledger
            .rollouts()
            .decide(&id, &Decision::Approve { seen: None, unseen: true }, &anyone(), &self::caller().job)
            .await?;
    }
    Ok(())
}

async fn deploy_alone(ledger: Ledger) -> Result<()> {
    let name = &names()[0];
    let intent = Intent { release: Some(release(&ledger, name, true).await?), ..Intent::default() };
    ledger.runs().submit(name, &intent, &caller()).await.map(drop)
}

async fn attend(ledger: Ledger, meddles: bool) -> Result<()> {
    for name in names() {
        let found = ledger.workspaces().get(&name).await?;
        if found.hold.is_some() && !found.open_runs.iter().any(|run| run.mode == Mode::State) {
            ledger.runs().submit_edit(&name, &Edit::Recover(Recovery::default()), Intent::default(), &caller()).await?;
        }
        for run in &found.open_runs {
            policies::attend(&ledger, run).await;
        }
        for run in found.open_runs.iter().filter(|run| run.rollout.is_none() && run.status == Status::Planned) {
            repository(|all| all.approved.insert(run.plan.as_ref().unwrap().changes_sha256.clone()));
            let _ = ledger.runs().decide(&run.id, Verdict::Approve, &caller()).await;
        }
    }
    for rollout in ledger.rollouts().page(&anyone(), None, 10).await?.0 {
        let (actions, progress) = (rollout.actions(), rollout.progress());
        progress.iter().filter(|it| it.to_string() == "differs").for_each(|_| count("plan that differs"));
        progress.iter().filter(|it| it.to_string() == "deferred").for_each(|_| count("deferred step"));
        let decision = match fastrand::u32(..100) {
            0..4 if meddles && actions.contains(&RunAction::Cancel) => Decision::Cancel,
            4..40 if meddles && actions.contains(&RunAction::Retry) => Decision::Retry,
            40.. if actions.contains(&RunAction::Approve) => {
                let seen = rollout.steps.iter().filter_map(|step| step.shown()?.changes_sha256.clone());
                repository(|all| all.approved.extend(seen));
                Decision::Approve { seen: Some(rollout.plans_sha256()), unseen: false }
            }
            _ => continue,
        };
        let _ = ledger.rollouts().decide(&rollout.id, &decision, &anyone(), &caller().job).await;
    }
    Ok(())
}

/// Returns how each rollout ended.
async fn play(_: &[WorkspaceName]) -> Vec<String> {
    world(|world| world.repository = Some(Repository::default()));
    let (ledger, names) = (Process::new("observer").ledger(Duration::ZERO), names());
    for name in &names {
        let settings = [("output_readers".to_owned(), "*".to_owned())].into();
        ledger.workspaces().configure(name, &settings, &anyone()).await.unwrap();
    }
    world(|world| world.fault_rate = [1, 5, 20][fastrand::usize(..3)]);
    start(&names[0], "submitter", 100, roll_out);
    (0..fastrand::u32(..3)).for_each(|_| start(&names[0], "submitter", 400_000, roll_out));
    (0..fastrand::u32(..3)).for_each(|_| start(&names[0], "submitter", 400_000, deploy_alone));
    (0..fastrand::u32(..5).saturating_sub(2))
        .for_each(|_| start(&names[0], "administrator", 100_000, policies::change));
    for tick in 0.. {
        let is_troubled = elapsed() < 3 * TROUBLED_TIME;
        start(&names[0], "person", 15_000, async move |ledger| attend(ledger, is_troubled).await);
        if tick % 3 == 2 {
            start(&names[0], "sweep", 15_000, post::sweep);
        }
        tokio::time::sleep(Duration::from_secs(20)).await;
        if !is_troubled {
            world(|world| (world.fault_rate, world.outage_until) = (0, Duration::ZERO));
        }
        if world(|world| world.violation.is_some()) {
            return Vec::new();
        }
        let is_open = world(|world| world.records.keys().any(|key| key.partition == layout::OPEN_ROLLOUTS));
        if !is_open && names.iter().all(is_at_rest) {
            break;
        }
        assert!(elapsed() < PATIENCE, "a rollout, or a run of one, never ended");
    }
    world(|world| (world.fault_rate, world.outage_until) = (0, Duration::ZERO));
    let all = ledger.rollouts().page(&anyone(), None, 10).await.unwrap().0;
    assert!(
        all.iter().all(|rollout| rollout.status().has_ended()),
        "an open rollout is not listed, so no sweep finds it"
    );
    all.iter().map(|rollout| format!("rollout {}", rollout.status())).collect()
}

#[test]
fn every_rollout_ends_and_none_applies_on_outputs_that_have_changed() {
    let only = std::env::var("FURROW_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let play_all = move || {
        let mut tally = BTreeSet::new();
        for seed in only.map_or(0..schedules() / 10, |seed| seed..seed + 1) {
            let report = schedule::run_with(seed, only.is_some(), play);
            assert_eq!(report.violation, None, "FURROW_SEED={seed} plays this schedule again");
            tally.extend(report.tally.into_keys());
        }
        tally
    };
    let tally = super::spawn(play_all).join().unwrap();
    let endings =
        ["applied", "failed", "cancelled", "superseded", "previewed"].map(|status| format!("rollout {status}"));
    let events =
        ["plan that differs", "deferred step", "outputs that changed after the approval", "late call", "denied plan"];
    for what in
        endings.iter().map(String::as_str).chain(events).filter(|_| only.is_none() && schedules() >= super::THOROUGH)
    {
        assert!(tally.contains(what), "no schedule reached: {what}");
    }
}
