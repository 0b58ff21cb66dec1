//! One schedule: a few minutes of work under faults, then calm until everything has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;
use std::time::Duration;

use furrow_shared::model::{Mode, Status, WorkspaceName};
use tokio::runtime::Builder;
use tokio::task::LocalSet;
use tokio::time::Instant;

use super::process::Process;
use super::world::{World, about, chance, elapsed, pause, spawn, watch, witness, workspace, world};
use super::{people, policies, post};
use crate::transaction::Item;
use crate::{Ledger, Result, layout};

pub const TROUBLED_TIME: Duration = Duration::from_secs(200);
/// Several times the longest that anything should wait, which is a hand-over to a build that never starts.
pub const PATIENCE: Duration = Duration::from_secs(3 * 60 * 60);

#[derive(Debug, PartialEq)]
pub struct Report {
    pub tally: BTreeMap<String, u64>,
    pub fingerprint: u64,
    pub violation: Option<String>,
}

/// The seed decides everything.
pub fn run(seed: u64, is_narrated: bool) -> Report {
    run_with(seed, is_narrated, play)
}

pub fn run_with(seed: u64, is_narrated: bool, play: impl AsyncFnOnce(&[WorkspaceName]) -> Vec<String>) -> Report {
    fastrand::seed(seed);
    let runtime = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let endings = LocalSet::new().block_on(&runtime, async {
        world(|world| *world = World { started: Some(Instant::now()), is_narrated, ..World::default() });
        let names = ["prod", "staging", "test"].map(|name| name.parse::<WorkspaceName>().unwrap());
        let names = &names[..[1, 1, 1, 1, 1, 1, 2, 3][fastrand::usize(..8)]];
        watch(about(names[0].clone(), play(names))).await
    });
    let world = world(std::mem::take);
    let mut tally: BTreeMap<_, _> = world.tally.into_iter().map(|(what, count)| (what.to_owned(), count)).collect();
    endings.into_iter().flatten().for_each(|ending| *tally.entry(ending).or_default() += 1);
    Report { tally, fingerprint: world.fingerprint.finish(), violation: world.violation }
}

/// Starts a process at some moment `within` so many milliseconds. Whoever gets an error gives up.
pub fn start(
    name: &WorkspaceName,
    role: &'static str,
    within: u64,
    act: impl AsyncFnOnce(Ledger) -> Result<()> + 'static,
) {
    spawn(about(name.clone(), async move {
        pause(0..within).await;
        let process = Process::new(role);
        process.live(act(process.ledger(Duration::ZERO))).await.map(drop)
    }));
}

/// Returns whether its plans expire.
async fn set_up(ledger: &Ledger) -> bool {
    // Where plans expire, their expiry could hide one that is stuck. So mostly they do not.
    let plans_expire = chance(20);
    let (deploys, destroys) = (chance(50), chance(30));
    let settings: [(&str, &dyn ToString); 4] = [
        ("auto_approve", &deploys),
        ("auto_approve_destroy", &destroys),
        ("plan_expiry", &if plans_expire { fastrand::u32(5..120) } else { 86_400 }),
        ("runner", &if chance(10) { "codebuild" } else { "auto" }),
    ];
    people::configure(ledger, &settings).await.unwrap();
    let automatic = [deploys.then_some(Mode::Deploy), destroys.then_some(Mode::Destroy)];
    witness(|witness| witness.automatic = automatic.into_iter().flatten().collect());
    plans_expire
}

/// Returns how each run ended.
async fn play(names: &[WorkspaceName]) -> Vec<String> {
    let upgrade_at = Duration::from_secs(if chance(15) { fastrand::u64(5..60) } else { 0 });
    world(|world| world.upgrade_at = upgrade_at);
    let (founder, ledger) =
        (Process::new("founder").ledger(Duration::ZERO), Process::new("observer").ledger(Duration::ZERO));
    let mut plans_expire = Vec::new();
    for name in names {
        plans_expire.push(about(name.clone(), set_up(&founder)).await);
    }

    let is_flooded = fastrand::u32(..200) == 0;
    world(|world| world.fault_rate = if is_flooded { 1 } else { [5, 20, 50, 100][fastrand::usize(..4)] });
    let spread = [100, 30_000, 120_000][fastrand::usize(..3)];
    for name in names {
        (0..fastrand::u32(2..5)).for_each(|_| start(name, "submitter", spread, people::submit));
        for _ in 0..if chance(40) { fastrand::u32(2..8) } else { 0 } {
            let name = name.clone();
            spawn(async move {
                tokio::time::sleep(upgrade_at).await;
                start(&name, "administrator", spread.max(20_000), people::administer);
            });
        }
    }
    // A stack's functions are upgraded together, so no older one meets a policy.
    for _ in 0..if upgrade_at.is_zero() && chance(35) { fastrand::u32(1..6) } else { 0 } {
        start(&names[0], "administrator", [100, spread + 60_000][fastrand::usize(..2)], policies::change);
    }
    if is_flooded {
        start(&names[0], "submitter", spread, people::flood);
    }
    for tick in 0.. {
        let is_troubled = elapsed() < TROUBLED_TIME;
        for (name, plans_expire) in names.iter().zip(&plans_expire) {
            let is_diligent = !plans_expire || chance(30);
            start(name, "person", 15_000, async move |ledger| people::attend(ledger, is_troubled, is_diligent).await);
        }
        if tick % 3 == 2 {
            start(&names[0], "sweep", 15_000, post::sweep);
        }
        tokio::time::sleep(Duration::from_secs(20)).await;
        if elapsed() >= TROUBLED_TIME {
            world(|world| (world.fault_rate, world.outage_until) = (0, Duration::ZERO));
        }
        if world(|world| world.violation.is_some()) {
            return Vec::new();
        }
        if names.iter().all(is_at_rest) {
            break;
        }
        assert!(elapsed() < PATIENCE, "a run never ended in {:?}", names.iter().find(|name| !is_at_rest(name)));
    }
    world(|world| (world.fault_rate, world.outage_until) = (0, Duration::ZERO));
    let mut endings = Vec::new();
    for name in names {
        endings.extend(about(name.clone(), audit(&ledger)).await.unwrap());
    }
    audit_list_of_all_runs(&ledger).await.unwrap();
    assert!(
        world(|world| world.records.keys().all(|key| !key.partition.starts_with("slots#"))),
        "a slot was never freed"
    );
    endings
}

async fn audit_list_of_all_runs(ledger: &Ledger) -> Result<()> {
    let ids = async || {
        Result::Ok(BTreeSet::from_iter(
            ledger.runs().page(None, &crate::tests::anyone(), None, 1000).await?.0.into_iter().map(|run| run.id),
        ))
    };
    let from_each_workspace = ids().await?;
    ledger.runs().list_all_earlier().await?;
    assert_eq!(ids().await?, from_each_workspace, "the list of all runs is not whole");
    Ok(())
}

/// It looks straight at the records, where no fault reaches.
pub fn is_at_rest(name: &WorkspaceName) -> bool {
    world(|world| {
        let is_speculating = world.records.keys().any(|key| key.partition == layout::SPECULATIVE_RUNS);
        !is_speculating && world.busy == 0 && world.post.dead_letters.is_empty() && {
            let body = &world.records[&layout::workspace(name)].body;
            let item: Item = layout::decode("the workspace", body.as_bytes()).unwrap();
            let found = item.workspace;
            found.open_runs.is_empty() && found.lease.is_none() && found.handover.is_none() && found.hold.is_none()
        }
    })
}

async fn audit(ledger: &Ledger) -> Result<Vec<String>> {
    let runs = ledger.runs().of(&workspace(), None, usize::MAX).await?;
    for job in witness(|witness| witness.jobs.clone()) {
        assert!(ledger.inbox().job(&workspace(), &job).await?.is_some(), "the job {job} left no record");
    }
    ledger.upkeep().send_late_events().await?;
    let steps = runs
        .iter()
        .flat_map(|run| run.trail.iter().enumerate().map(|(at, step)| (run.id.clone(), at, step.status.to_string())));
    assert_eq!(witness(|witness| witness.announced.clone()), steps.collect(), "the events are not the runs' steps");
    let mut releases = BTreeSet::new();
    for run in &runs {
        witness(|witness| witness.check_ending(run));
        policies::count_late_denial(run);
        let is_submission = run.parent.is_none()
            && matches!(run.mode, Mode::Deploy | Mode::Destroy | Mode::Preview)
            && run.trail[0].status != Status::Failed;
        assert!(!is_submission || releases.insert(&run.release), "one submission became two runs, one is {}", run.id);
    }
    assert!(!witness(|witness| witness.has_unsaved_objects), "the state lacks objects, and nothing says so");
    Ok(runs.iter().filter(|run| run.mode != Mode::State).map(|run| format!("run {}", run.status)).collect())
}
