//! A worker's frame: claim, heartbeat, job, finish. It makes its calls in the order that the real one does.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use furrow_shared::model::{Delivery, Phase, RunId};
use furrow_shared::rules::{Claimant, Outcome, Signal, Update};

use super::jobs;
use super::process::Process;
use super::world::{count, elapsed, mishap, pause, spawn, trace, witness};
use crate::{Claim, Error, HeldLease, Ledger, Result};

const LEASE_TIME: Duration = Duration::from_secs(60);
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

fn start(role: &'static str) -> (Process, Ledger) {
    let process = Process::new(role);
    (process, process.ledger(Duration::from_millis(fastrand::u64(..CLOCK_SKEW_MILLISECONDS))))
}

/// Nothing if the worker crashed.
pub async fn handle(phase: Phase, delivery: &Delivery) -> Option<Result<()>> {
    let (process, ledger) = start("worker");
    let handling = async {
        match ledger.inbox().receive(phase, delivery).await? {
            Some(run) => work(process, &ledger, phase, &run, None).await,
            None => Ok(()),
        }
    };
    process.live(handling).await
}

async fn work(process: Process, ledger: &Ledger, phase: Phase, run: &RunId, token: Option<String>) -> Result<()> {
    let in_codebuild = token.is_some();
    let holder = process.1.to_string();
    let claimant = Claimant { phase, holder, lease_time: LEASE_TIME, can_hand_over: !in_codebuild, token };
    let asked_at = elapsed();
    let lease = match ledger.runs().claim(run, &claimant).await? {
        Claim::Nothing => return Ok(()),
        Claim::HandOver { token } => return hand_over(ledger, phase, run, token).await,
        Claim::Held(lease) => *lease,
    };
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

async fn hand_over(ledger: &Ledger, phase: Phase, run: &RunId, token: String) -> Result<()> {
    let builds = if mishap("build that never starts", 8) { 0 } else { 1 + u32::from(mishap("duplicated build", 25)) };
    for _ in 0..builds {
        let (run, token) = (run.clone(), token.clone());
        spawn(async move {
            pause(1..60_000).await;
            let (process, ledger) = start("build");
            process.live(work(process, &ledger, phase, &run, Some(token))).await
        });
    }
    // The call to CodeBuild can time out although the build has started.
    if builds == 0 && fastrand::u32(..4) > 0 || mishap("refused build that starts", 8) {
        pause(1..30_000).await;
        return ledger.runs().refuse_handover(run, &token, "CodeBuild refused").await;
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
            let finish = Update::Finish { outcome: outcome.clone(), warning: None, seconds_by_type: BTreeMap::new() };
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
