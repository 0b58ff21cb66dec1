//! Renews the lease, and stops the engine when the lease, the deadline or a person says so.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use furrow_engine::{Permit, Stop};
use furrow_ledger::{Error, HeldLease};
use furrow_shared::rules::Signal;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// Shares of the lease's time, counted from the start of the last renewal that succeeded. The engine is gone before
/// the lease can pass to another worker, with a margin for clocks that differ.
const RENEW_AFTER: f64 = 0.15;
const INTERRUPT_AFTER: f64 = 0.7;
const ABANDON_AFTER: f64 = 0.8;
const KILL_AFTER: f64 = 0.9;

/// On a stack each look is an invocation of the broker.
const LISTEN_EVERY: Duration = Duration::from_secs(1);
/// How long an engine has to save its state once a person has cancelled twice.
const LAST_GRACE: Duration = Duration::from_secs(10);
/// A call that hangs gives way to the next, long before the lease is in danger.
const CALL_TIME: Duration = Duration::from_secs(6);
const LONGEST_MARGIN: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Asked,
    Deadline,
    Lease,
    Journal,
}

/// Lets another task interrupt the engine.
pub struct Interrupter(Arc<Shared>);

impl Interrupter {
    pub fn interrupt(&self, reason: Reason) {
        self.0.stop(Stop::Interrupt, reason);
    }
}

pub struct Heartbeat {
    shared: Arc<Shared>,
    _tasks: JoinSet<()>,
}

struct Shared {
    permit: watch::Sender<Permit>,
    reason: OnceLock<Reason>,
}

/// The part of a deadline that is kept for the engine to stop and save its state.
pub fn margin(time_left: Duration) -> Duration {
    LONGEST_MARGIN.min(time_left / 3)
}

impl Heartbeat {
    /// `asked_at` is a moment no later than the one from which the lease runs, by the ledger's clock.
    pub fn start(lease: HeldLease, lease_time: Duration, asked_at: SystemTime, deadline: Option<SystemTime>) -> Self {
        let permit = watch::Sender::new(Permit {
            clock: lease.clock,
            live_until: asked_at + lease_time.mul_f64(KILL_AFTER),
            stop: None,
        });
        let shared = Arc::new(Shared { permit, reason: OnceLock::new() });
        let mut tasks = JoinSet::new();
        tasks.spawn(renew(shared.clone(), lease, lease_time, asked_at));
        // Apart from the renewals, because a store that hangs must not delay it.
        tasks.spawn(watch_the_time(shared.clone(), lease_time, deadline));
        Self { shared, _tasks: tasks }
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(self.shared.clone())
    }

    pub fn permit(&self) -> watch::Receiver<Permit> {
        self.shared.permit.subscribe()
    }

    /// The first reason for which the engine was stopped.
    pub fn reason(&self) -> Option<Reason> {
        self.shared.reason.get().copied()
    }

    pub fn lease_may_hold(&self) -> bool {
        !self.shared.lease_left().is_zero()
    }
}

impl Shared {
    fn lease_left(&self) -> Duration {
        let Permit { clock, live_until, .. } = *self.permit.borrow();
        live_until.duration_since(clock.now()).unwrap_or_default()
    }

    fn stop(&self, stop: Stop, reason: Reason) {
        let _ = self.reason.set(reason);
        self.permit.send_if_modified(|permit| Some(stop) > permit.stop && permit.stop.replace(stop) != Some(stop));
    }
}

async fn renew(shared: Arc<Shared>, lease: HeldLease, lease_time: Duration, mut renewed_at: SystemTime) {
    let period = lease_time.mul_f64(RENEW_AFTER);
    let mut abandoned_at = None;
    loop {
        tokio::time::sleep(LISTEN_EVERY.min(period)).await;
        let now = lease.clock.now();
        let is_due = now >= renewed_at + period;
        let call = async { if is_due { lease.renew().await } else { lease.signal().await } };
        let Ok(answer) = tokio::time::timeout(CALL_TIME, call).await else { continue };
        match answer {
            Ok(signal) => {
                if is_due {
                    renewed_at = now;
                    shared.permit.send_modify(|permit| permit.live_until = now + lease_time.mul_f64(KILL_AFTER));
                }
                match signal {
                    Signal::GoOn => {}
                    Signal::Stop => shared.stop(Stop::Interrupt, Reason::Asked),
                    Signal::StopAtOnce if now < *abandoned_at.get_or_insert(now) + LAST_GRACE => {
                        shared.stop(Stop::Abandon, Reason::Asked)
                    }
                    Signal::StopAtOnce => shared.stop(Stop::Kill, Reason::Asked),
                }
            }
            Err(Error::LeaseLost) => return shared.stop(Stop::Kill, Reason::Lease),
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
                shared.stop(stop, Reason::Lease);
            }
        }
        match deadline.map(time_left) {
            // Being killed by furrow leaves time to record that; being killed by Lambda does not.
            Some(left) if left <= margin / 4 => shared.stop(Stop::Kill, Reason::Deadline),
            Some(left) if left <= margin / 2 => shared.stop(Stop::Abandon, Reason::Deadline),
            Some(left) if left <= margin => shared.stop(Stop::Interrupt, Reason::Deadline),
            _ => {}
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
