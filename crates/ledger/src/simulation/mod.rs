//! Drives the real ledger through seeded schedules of crashes, faults and races, on a simulated clock.
//!
//! `FURROW_SEED=17 cargo test --workspace --lib simulation::every` plays one schedule and tells each of its steps.

mod calls;
mod jobs;
mod older;
mod people;
mod policies;
mod ports;
mod post;
mod process;
mod rollouts;
mod schedule;
mod witness;
mod worker;
mod world;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::thread::JoinHandle;

/// Fewer schedules may miss the rarest events. `make test` plays this many.
const THOROUGH: u64 = 1_000;

fn schedules() -> u64 {
    std::env::var("FURROW_SCHEDULES").map_or(100, |count| count.parse().unwrap())
}

/// Besides each fault of a store call, what the schedules must reach to prove anything.
const EXPECTED: &[&str] = &[
    "dropped message",
    "duplicated message",
    "reordered message",
    "dead letter",
    "race between writers",
    "claim by a build",
    "runner that never starts",
    "duplicated runner",
    "refused runner that starts",
    "wait for a slot",
    "lost call",
    "lost answer",
    "repeated call",
    "late call",
    "approval withdrawn at the last moment",
    "state refused by the fence",
    "result refused by the fence",
    "recovery",
    "empty plan applied",
    "approval after no changes",
    "pause",
    "repair from the journal",
    "instances applied",
    "request that comes during a plan",
    "drift run",
    "deletion",
    "too many previews",
    "drift run beside an apply",
    "older process shut out",
    "change refused for an older worker",
    "denied plan",
    "overridden plan applied",
    "reviewed plan applied",
    "approval voided by a policy",
    "run applied",
    "run no_changes",
    "run previewed",
    "run failed",
    "run aborted",
    "run cancelled",
    "run expired",
    "run superseded",
    "run stale",
    "run interrupted",
    "run lost",
];

thread_local! {
    /// A change of a workspace then lands whatever has become of the lease that it was decided under.
    static FENCE_REMOVED: Cell<bool> = const { Cell::new(false) };
}

/// Unoptimised futures need more stack than a test's thread has.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    std::thread::Builder::new().stack_size(16 << 20).spawn(work).unwrap()
}

#[test]
fn every_schedule_keeps_the_guarantees() {
    if let Ok(seed) = std::env::var("FURROW_SEED") {
        let report = spawn(move || schedule::run(seed.parse().unwrap(), true)).join().unwrap();
        return assert_eq!(report.violation, None);
    }
    let threads = std::thread::available_parallelism().unwrap().get();
    let play_share = move |first| {
        let reports = (first..schedules()).step_by(threads).map(|seed| (seed, schedule::run(seed, false)));
        let tallies = reports.map(|(seed, report)| match report.violation {
            Some(violation) => panic!("{violation}\nFURROW_SEED={seed} plays this schedule again"),
            None => report.tally,
        });
        tallies.flatten().collect::<Vec<_>>()
    };
    let mut tally = BTreeMap::<String, u64>::new();
    let shares: Vec<_> = (0..threads as u64).map(|first| spawn(move || play_share(first))).collect();
    for (what, count) in shares.into_iter().flat_map(|share| share.join().unwrap()) {
        *tally.entry(what).or_default() += count;
    }
    println!("{tally:#?}");
    for what in process::FAULTS.iter().map(|(_, name)| name).chain(EXPECTED).filter(|_| schedules() >= THOROUGH) {
        assert!(
            tally.get(*what).is_some_and(|count| *count >= schedules() / THOROUGH),
            "too few schedules reached: {what}"
        );
    }
}

#[test]
fn without_the_fence_two_writers_overlap() {
    spawn(find_an_overlap).join().unwrap();
}

fn find_an_overlap() {
    let overlaps = |seed: &u64| schedule::run(*seed, false).violation.is_some_and(|why| why.contains("two writers"));
    FENCE_REMOVED.set(true);
    // The search starts near the first seed that is known to show it.
    let seed = (100..THOROUGH).find(overlaps).expect("no schedule noticed that the fence is gone");
    assert_eq!(schedule::run(seed, false), schedule::run(seed, false));
    FENCE_REMOVED.set(false);
    assert_eq!(schedule::run(seed, false).violation, None);
    println!("seed {seed} is the first to need the fence");
}

#[test]
fn a_seed_always_gives_the_same_schedule() {
    let play = || (0..schedules().clamp(100, THOROUGH) / 20).map(|seed| schedule::run(seed, false)).collect::<Vec<_>>();
    let reports = spawn(play).join().unwrap();
    assert_eq!(reports, spawn(play).join().unwrap());
    assert!(reports.windows(2).all(|pair| pair[0].fingerprint != pair[1].fingerprint));
}
