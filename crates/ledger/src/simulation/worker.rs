//! A worker's frame: claim, heartbeat, job, finish. It makes its calls in the order that the real one does.

use std::cell::Cell;
use std::time::Duration;

use furrow_shared::model::{Delivery, Phase, RunId, Ticket};
use furrow_shared::rules::{Handed, Outcome, Signal, Unstarted, Update};

use super::jobs;
use super::process::Process;
use super::world::{count, elapsed, mishap, pause, spawn, trace, witness};
use crate::{Broker, Error, HeldLease, Ledger, Remote, Result};

pub const SLOTS: u32 = 1;
pub const LEASE_TIME: Duration = Duration::from_secs(60);
const RENEW_AFTER: Duration = Duration::from_secs(9);
const KILL_AFTER: Duration = Duration::from_secs(54);
/// Just within the margin that the two leave.
const CLOCK_SKEW_MILLISECONDS: u64 = 5000;

pub struct Session {
    pub process: Process,
    pub lease: HeldLease,
    pub in_codebuild: bool,
    pub is_asked_to_stop: Cell<bool>,
}

pub fn start(role: &'static str) -> (Process, Ledger) {
    let process = Process::new(role);
    (process, process.ledger(Duration::from_millis(fastrand::u64(..CLOCK_SKEW_MILLISECONDS))))
}

/// Nothing if the worker crashed.
pub async fn handle(phase: Phase, delivery: &Delivery) -> Option<Result<()>> {
    let (process, ledger) = start("worker");
    let handling = async {
        let Some(run) = ledger.inbox().receive(phase, delivery).await? else { return Ok(()) };
        // The older release has no runners on Lambda, and so no slots.
        match ledger.runs().hand_over(&run, phase, if process.is_older() { 0 } else { SLOTS }, LEASE_TIME).await? {
            (Handed::Nothing, _) => {}
            (Handed::NoSlot, _) if process.is_older() => return work(process, &ledger, &run, phase, None).await,
            (Handed::NoSlot, _) => count("wait for a slot"),
            (handed, ticket) => return launch(&ledger, ticket, handed == Handed::ToCodebuild).await,
        }
        Ok(())
    };
    process.live(handling).await
}

async fn work(process: Process, ledger: &Ledger, run: &RunId, phase: Phase, token: Option<String>) -> Result<()> {
    let (holder, asked_at) = (process.1.to_string(), elapsed());
    let lease = match token {
        Some(token) if !process.is_older() => {
            Remote::claim(process, Ticket { run: run.clone(), phase, token }, holder, None).await?
        }
        token => Broker::new(ledger.clone(), LEASE_TIME).claim(run, phase, holder, token).await?,
    };
    let Some(lease) = lease else { return Ok(()) };
    let in_codebuild = lease.in_codebuild();
    trace(process, format!("holds the lease to {phase} {run}"));
    if in_codebuild {
        count("claim by a build");
    }
    witness(|witness| witness.leash(process, asked_at + KILL_AFTER));
    let session = Session { process, lease, in_codebuild, is_asked_to_stop: Cell::new(false) };
    tokio::select! {
        biased;
        () = session.heartbeat() => unreachable!("it lasts as long as the session"),
        result = async { session.finish(&jobs::run(&session, phase).await).await } => result,
    }
}

async fn launch(ledger: &Ledger, ticket: Ticket, is_build: bool) -> Result<()> {
    let is_lost = mishap("runner that never starts", if is_build { 8 } else { 3 });
    let runners = if is_lost { 0 } else { 1 + u32::from(mishap("duplicated runner", 15)) };
    for _ in 0..runners {
        let Ticket { run, phase, token } = ticket.clone();
        spawn(async move {
            pause(if is_build { 1..60_000 } else { 1..1000 }).await;
            let (process, ledger) = start("runner");
            process.live(work(process, &ledger, &run, phase, Some(token))).await
        });
    }
    // The call can time out although the runner has started.
    if is_lost && fastrand::u32(..4) > 0 || mishap("refused runner that starts", 4) {
        pause(1..30_000).await;
        let unstarted = Unstarted { why: "it was refused".into(), may_pass: fastrand::bool() };
        return ledger.runs().take_back(&ticket, &unstarted).await;
    }
    Ok(())
}

impl Session {
    /// Past its leash an engine is killed by its guardian, whatever has become of the worker.
    pub fn lease_may_hold(&self) -> bool {
        let now = elapsed();
        witness(|witness| witness.is_on_leash(self.process, now))
    }

    async fn heartbeat(&self) {
        loop {
            tokio::time::sleep(RENEW_AFTER).await;
            let now = elapsed();
            match self.lease.renew().await {
                Ok(signal) => {
                    witness(|witness| witness.leash(self.process, now + KILL_AFTER));
                    self.is_asked_to_stop.set(self.is_asked_to_stop.get() || signal != Signal::GoOn);
                }
                Err(Error::LeaseLost) => {
                    witness(|witness| witness.leash(self.process, Duration::ZERO));
                    return std::future::pending().await;
                }
                Err(_) => {}
            }
        }
    }

    async fn finish(&self, outcome: &Outcome) -> Result<()> {
        loop {
            let finish = Update::Finish { outcome: outcome.clone(), warning: None, measured: Default::default() };
            match self.lease.port.update(finish).await.map(drop) {
                Err(Error::Store(_)) if self.lease_may_hold() => pause(3000..3001).await,
                Err(Error::LeaseLost) => {
                    count("result refused by the fence");
                    return Ok(());
                }
                Err(Error::Refused(refusal)) => panic!("the ledger refused the outcome {outcome:?}: {refusal}"),
                result => return result,
            }
        }
    }
}
