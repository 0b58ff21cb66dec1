//! A process that can crash or freeze at any store call, and the faults of those calls.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use furrow_store::{Store, StoreError};

use super::world::{count, elapsed, number, pause, timestamp, trace, world};
use crate::Ledger;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Process(pub &'static str, pub u64);

#[derive(Clone, Copy)]
pub enum Blow {
    Crash,
    Freeze(Duration),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    CrashBefore,
    CrashAfter,
    FreezeBefore,
    FreezeAfter,
    TimeoutAfterSuccess,
    Throttle,
    Outage,
    /// Only for transactions, like the next.
    Conflict,
    LateWrite,
}

pub const FAULTS: [(Fault, &str); 9] = [
    (Fault::CrashBefore, "crash before a call"),
    (Fault::CrashAfter, "crash after a call"),
    (Fault::FreezeBefore, "freeze before a call"),
    (Fault::FreezeAfter, "freeze after a call"),
    (Fault::TimeoutAfterSuccess, "timeout after success"),
    (Fault::Throttle, "throttle"),
    (Fault::Outage, "outage"),
    (Fault::Conflict, "transaction conflict"),
    (Fault::LateWrite, "write that lands after its timeout"),
];

pub fn unavailable(call: &str) -> StoreError {
    StoreError::Unavailable { action: call.into(), cause: "a simulated fault".into() }
}

impl Process {
    pub fn new(role: &'static str) -> Self {
        let (process, now) = (Self(role, number()), elapsed());
        world(|world| {
            let is_older = now < world.upgrade_at && role != "observer";
            world.older.extend(is_older.then_some(process));
        });
        process
    }

    /// The real ledger, over this process's ports and a clock that is `ahead` of the true one.
    pub fn ledger(self, ahead: Duration) -> Ledger {
        let ports = Arc::new(self);
        let clock = Arc::new(move || timestamp(elapsed() + ahead));
        let mut ledger = Ledger::new(Store {
            records: ports.clone(),
            objects: ports.clone(),
            queues: ports.clone(),
            events: ports.clone(),
            secrets: ports,
            clock,
            boot: None,
        });
        ledger.evaluator = Arc::new(self);
        ledger
    }

    /// Nothing if the process crashed. While it is frozen no part of `work` moves.
    pub async fn live<T>(self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            let step = poll_fn(|context| match work.as_mut().poll(context) {
                Poll::Ready(value) => Poll::Ready(Ok(value)),
                Poll::Pending => {
                    world(|world| world.blows.remove(&self)).map_or(Poll::Pending, |b| Poll::Ready(Err(b)))
                }
            });
            match step.await {
                Ok(value) => return Some(value),
                Err(Blow::Crash) => return None,
                Err(Blow::Freeze(time)) => tokio::time::sleep(time).await,
            }
        }
    }

    pub fn draw_fault(self, is_transaction: bool) -> Option<Fault> {
        if fastrand::u32(..1000) >= world(|world| world.fault_rate) {
            return None;
        }
        let (fault, name) = FAULTS[fastrand::usize(..FAULTS.len() - if is_transaction { 0 } else { 2 })];
        // An outage hits every process for minutes, so many of them would leave nothing else to see.
        if fault == Fault::Outage && fastrand::u32(..4) > 0 {
            return None;
        }
        count(name);
        trace(self, name);
        Some(fault)
    }

    pub async fn call<T>(self, name: &'static str, effect: impl FnOnce() -> T) -> std::result::Result<T, StoreError> {
        self.call_with(self.draw_fault(false), name, effect).await
    }

    pub async fn call_with<T>(
        self,
        fault: Option<Fault>,
        name: &'static str,
        effect: impl FnOnce() -> T,
    ) -> std::result::Result<T, StoreError> {
        self.suffer(fault, Fault::CrashBefore, Fault::FreezeBefore);
        pause(1..40).await;
        let now = elapsed();
        if fault == Some(Fault::Outage) {
            world(|world| world.outage_until = now + Duration::from_secs(fastrand::u64(1..180)));
        }
        if fault == Some(Fault::Throttle) || world(|world| now < world.outage_until) {
            return Err(unavailable(name));
        }
        trace(self, name);
        let value = effect();
        if self.suffer(fault, Fault::CrashAfter, Fault::FreezeAfter) {
            pause(1..2).await;
        }
        if fault == Some(Fault::TimeoutAfterSuccess) {
            pause(1..10_000).await;
            return Err(unavailable(name));
        }
        Ok(value)
    }

    /// The blow falls when the process next waits. Most freezes outlast a lease.
    fn suffer(self, fault: Option<Fault>, crash: Fault, freeze: Fault) -> bool {
        let blow = match fault {
            Some(fault) if fault == crash => Blow::Crash,
            Some(fault) if fault == freeze => Blow::Freeze(Duration::from_millis(fastrand::u64(20_000..240_000))),
            _ => return false,
        };
        world(|world| world.blows.insert(self, blow));
        true
    }
}
