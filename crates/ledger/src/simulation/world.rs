//! What all the processes of one schedule share. A schedule has a thread to itself, and so has its world.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::future::poll_fn;
use std::hash::{DefaultHasher, Hash};
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::model::WorkspaceName;
use furrow_store::{Key, Record};
use futures::FutureExt;
use tokio::time::Instant;

use super::post::Post;
use super::process::{Blow, Process};
use super::witness::Witness;

#[derive(Default)]
pub struct World {
    pub started: Option<Instant>,
    /// How many store calls in a thousand go wrong.
    pub fault_rate: u32,
    pub outage_until: Duration,
    pub records: BTreeMap<Key, Record>,
    pub objects: BTreeMap<(u8, String), Vec<u8>>,
    pub post: Post,
    pub blows: BTreeMap<Process, Blow>,
    /// Tasks that may still do something.
    pub busy: usize,
    pub last_number: u64,
    pub witnesses: BTreeMap<WorkspaceName, Witness>,
    /// The one that the running task is about.
    pub current: Option<WorkspaceName>,
    /// Until then, each process that starts is of the release that knows only format 1.
    pub upgrade_at: Duration,
    pub older: BTreeSet<Process>,
    /// The runner that each invocation of the broker serves.
    pub callers: BTreeMap<Process, Process>,
    /// How often each noteworthy thing happened.
    pub tally: BTreeMap<&'static str, u64>,
    /// Of everything that happened and when, to tell whether two schedules were the same.
    pub fingerprint: DefaultHasher,
    pub is_narrated: bool,
    /// Set in a schedule of rollouts.
    pub repository: Option<super::rollouts::Repository>,
    pub policies: super::policies::Policies,
    /// The first check that failed.
    pub violation: Option<String>,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

pub fn world<T>(visit: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(visit)
}

pub fn witness<T>(visit: impl FnOnce(&mut Witness) -> T) -> T {
    let name = workspace();
    world(|world| visit(world.witness(name.as_str())))
}

impl World {
    pub fn witness(&mut self, name: &str) -> &mut Witness {
        self.witnesses.entry(name.parse().unwrap()).or_default()
    }
}

pub fn workspace() -> WorkspaceName {
    world(|world| world.current.clone().unwrap())
}

/// Makes `task`, and all that it starts, be about one workspace.
pub async fn about<T>(name: WorkspaceName, task: impl Future<Output = T>) -> T {
    let mut task = pin!(task);
    poll_fn(|context| {
        world(|world| world.current = Some(name.clone()));
        task.as_mut().poll(context)
    })
    .await
}

/// The true time since the schedule began.
pub fn elapsed() -> Duration {
    world(|world| world.started.unwrap().elapsed())
}

pub fn timestamp(elapsed: Duration) -> Timestamp {
    Timestamp::from_second(1_800_000_000).unwrap() + elapsed
}

/// A number that nothing else in this schedule has.
pub fn number() -> u64 {
    world(|world| {
        world.last_number += 1;
        world.last_number
    })
}

pub fn trace(process: Process, what: impl Hash + Display) {
    let now = elapsed();
    world(|world| {
        (now, process, &what).hash(&mut world.fingerprint);
        if world.is_narrated {
            println!("{:>9.3} {process:?}: {what}", now.as_secs_f64());
        }
    });
}

pub fn count(what: &'static str) {
    world(|world| *world.tally.entry(what).or_default() += 1);
}

pub fn chance(percent: u32) -> bool {
    fastrand::u32(..100) < percent
}

/// As [`chance`], but never once the faults have stopped. It counts what it lets happen.
pub fn mishap(what: &'static str, percent: u32) -> bool {
    let happens = world(|world| world.fault_rate > 0) && chance(percent);
    if happens {
        count(what);
    }
    happens
}

pub async fn pause(milliseconds: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(fastrand::u64(milliseconds))).await;
}

/// Starts a task that the schedule waits for.
pub fn spawn(task: impl Future + 'static) {
    world(|world| world.busy += 1);
    let task = about(workspace(), task);
    tokio::task::spawn_local(async {
        watch(task).await;
        world(|world| world.busy -= 1);
    });
}

/// Keeps a task's panic as the schedule's violation, where the runtime would swallow it.
pub async fn watch<T>(task: impl Future<Output = T>) -> Option<T> {
    let keep = |panic: Box<dyn std::any::Any + Send>| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        world(|world| world.violation = world.violation.take().or(Some(text.unwrap_or("a panic").to_owned())));
    };
    AssertUnwindSafe(task).catch_unwind().await.map_err(keep).ok()
}
