//! A runner's calls to the broker, which are lost, repeated and late.

use async_trait::async_trait;
use furrow_store::aws::Aws;

use super::process::{Process, unavailable};
use super::worker::{LEASE_TIME, start};
use super::world::{count, pause, spawn, world};
use crate::{Broker, BrokerCall, Wire};

/// Each is served by a process of its own, which may crash or freeze like any other.
async fn invoke(runner: Process, call: BrokerCall) -> Option<Vec<u8>> {
    let (process, ledger) = start("broker");
    world(|world| world.callers.insert(process, runner));
    process.live(Broker::new(ledger, LEASE_TIME).answer(call)).await.map(|answer| answer.to_string().into_bytes())
}

fn invoke_later(runner: Process, call: BrokerCall) {
    spawn(async move {
        pause(if fastrand::bool() { 1..300 } else { 1..90_000 }).await;
        invoke(runner, call).await
    });
}

#[async_trait]
impl Wire for Process {
    async fn send(&self, call: &BrokerCall) -> furrow_store::Result<Vec<u8>> {
        let runner = *self;
        let is_faulty = fastrand::u32(..1000) < world(|world| world.fault_rate);
        let fault = is_faulty.then(|| ["lost call", "lost answer", "repeated call", "late call"][fastrand::usize(..4)]);
        fault.into_iter().for_each(count);
        if matches!(fault, Some("repeated call" | "late call")) {
            invoke_later(runner, call.clone());
        }
        let (sender, answer) = tokio::sync::oneshot::channel();
        if !matches!(fault, Some("lost call" | "late call")) {
            // Apart, because a broker goes on when its caller dies.
            let call = call.clone();
            spawn(async move { invoke(runner, call).await.map(|answer| sender.send(answer)) });
        } else {
            drop(sender);
        }
        // The runner itself may crash or freeze here too.
        let answer = tokio::time::timeout(std::time::Duration::from_secs(35), answer).await;
        runner.call("call the broker", || ()).await?;
        answer.ok().and_then(Result::ok).filter(|_| fault != Some("lost answer")).ok_or_else(|| unavailable("call"))
    }

    fn aws(&self) -> &Aws {
        unreachable!("every object of a schedule fits in a call")
    }
}
