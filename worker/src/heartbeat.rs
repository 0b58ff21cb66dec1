//! Keeps the lease, and pulls the engine's leash when the lease, the deadline or a person says so.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use furrow_engine::{Leash, Stop};
use furrow_runs::{Error, Signal, Tenure};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Shares of the lease's time, counted from the start of the last renewal that succeeded. The engine is gone before
/// the lease can pass to another worker, with a margin for clocks that differ.
const RENEW_AFTER: f64 = 0.15;
const INTERRUPT_AFTER: f64 = 0.7;
const ABANDON_AFTER: f64 = 0.8;
const KILL_AFTER: f64 = 0.9;

const LISTEN_EVERY: Duration = Duration::from_millis(500);
/// How long an engine has to save its state once a person has cancelled twice.
const LAST_GRACE: Duration = Duration::from_secs(10);
const LONGEST_MARGIN: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Asked,
    Deadline,
    Lease,
    Journal,
}

/// Lets another task interrupt the engine.
pub struct Brake(Arc<Shared>);

impl Brake {
    pub fn pull(&self, reason: Reason) {
        self.0.pull(Stop::Interrupt, reason);
    }
}

pub struct Heartbeat {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    leash: watch::Sender<Leash>,
    reason: OnceLock<Reason>,
}

/// The part of a deadline that is kept for the engine to stop and save its state.
pub fn margin(time_left: Duration) -> Duration {
    LONGEST_MARGIN.min(time_left / 3)
}

impl Heartbeat {
    /// `asked_at` is a moment no later than the one from which the lease runs, by the ledger's clock.
    pub fn start(tenure: Tenure, lease_time: Duration, asked_at: SystemTime, deadline: Option<SystemTime>) -> Self {
        let leash = watch::Sender::new(Leash {
            clock: tenure.ledger().clock(),
            live_until: asked_at + lease_time.mul_f64(KILL_AFTER),
            stop: None,
        });
        let shared = Arc::new(Shared { leash, reason: OnceLock::new() });
        let mut tasks = JoinSet::new();
        tasks.spawn(renew(shared.clone(), tenure, lease_time, asked_at));
        // Apart from the renewals, because a store that hangs must not delay it.
        tasks.spawn(watch_the_time(shared.clone(), lease_time, deadline));
        Self { shared, _tasks: tasks }
    }

    pub fn brake(&self) -> Brake {
        Brake(self.shared.clone())
    }

    pub fn leash(&self) -> watch::Receiver<Leash> {
        self.shared.leash.subscribe()
    }

    /// The first reason for which the leash was pulled.
    pub fn reason(&self) -> Option<Reason> {
        self.shared.reason.get().copied()
    }

    pub fn lease_may_hold(&self) -> bool {
        !self.shared.lease_left().is_zero()
    }
}

impl Shared {
    fn lease_left(&self) -> Duration {
        let Leash { clock, live_until, .. } = *self.leash.borrow();
        live_until.duration_since(clock.now()).unwrap_or_default()
    }

    fn pull(&self, stop: Stop, reason: Reason) {
        let _ = self.reason.set(reason);
        self.leash.send_if_modified(|leash| Some(stop) > leash.stop && leash.stop.replace(stop) != Some(stop));
    }
}

async fn renew(shared: Arc<Shared>, tenure: Tenure, lease_time: Duration, mut renewed_at: SystemTime) {
    let period = lease_time.mul_f64(RENEW_AFTER);
    let mut abandoned_at = None;
    loop {
        tokio::time::sleep(LISTEN_EVERY.min(period)).await;
        let now = tenure.ledger().clock().now();
        let is_due = now >= renewed_at + period;
        match if is_due { tenure.renew().await } else { tenure.signal().await } {
            Ok(signal) => {
                if is_due {
                    renewed_at = now;
                    shared.leash.send_modify(|leash| leash.live_until = now + lease_time.mul_f64(KILL_AFTER));
                }
                match signal {
                    Signal::GoOn => {}
                    Signal::Stop => shared.pull(Stop::Interrupt, Reason::Asked),
                    Signal::StopAtOnce if now < *abandoned_at.get_or_insert(now) + LAST_GRACE => {
                        shared.pull(Stop::Abandon, Reason::Asked)
                    }
                    Signal::StopAtOnce => shared.pull(Stop::Kill, Reason::Asked),
                }
            }
            Err(Error::LeaseLost) => return shared.pull(Stop::Kill, Reason::Lease),
            // Only the fence says that the lease is lost. Anything else is tried again while time remains.
            Err(error) => tracing::warn!(%error, "could not renew the lease"),
        }
    }
}

async fn watch_the_time(shared: Arc<Shared>, lease_time: Duration, deadline: Option<SystemTime>) {
    let time_left = |until: SystemTime| until.duration_since(SystemTime::now()).unwrap_or_default();
    let margin = deadline.map(time_left).map(margin).unwrap_or_default();
    loop {
        for (stop, share) in [(Stop::Interrupt, INTERRUPT_AFTER), (Stop::Abandon, ABANDON_AFTER)] {
            if shared.lease_left() <= lease_time.mul_f64(KILL_AFTER - share) {
                shared.pull(stop, Reason::Lease);
            }
        }
        match deadline.map(time_left) {
            // Being killed by furrow leaves time to record that; being killed by Lambda does not.
            Some(left) if left <= margin / 4 => shared.pull(Stop::Kill, Reason::Deadline),
            Some(left) if left <= margin / 2 => shared.pull(Stop::Abandon, Reason::Deadline),
            Some(left) if left <= margin => shared.pull(Stop::Interrupt, Reason::Deadline),
            _ => {}
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
