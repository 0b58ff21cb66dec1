//! `furrow work`: what a stack's schedule and triggers do, for the embedded home.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::FutureExt;
use futures::future::FusedFuture;
use serde_json::json;

use super::run::print_result;
use crate::args::Global;
use crate::home::Home;
use crate::terminal::print_json;
use crate::{follow, interrupts};

const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(global: &Global, watch: bool) -> Result<()> {
    if let Some(stack) = global.stack() {
        bail!("the stack `{stack}` does its own work; leave out --stack and FURROW_STACK to work the embedded home");
    }
    let home = Home::open_to_change(global).await?;
    let Home::Embedded(embedded) = &home else { return Ok(()) };
    let (worker, mut worked) = (embedded.worker()?, Vec::new());
    let mut interrupt = pin!(interrupts::catch_next()?.fuse());
    'work: loop {
        // Another command may have taken the rings, so each round starts from the table.
        furrow_sweep::sweep(&embedded.ledger).await?;
        let rings = embedded.take_rings().await?;
        if rings.is_empty() && (!watch || tokio::time::timeout(IDLE_PAUSE, &mut interrupt).await.is_ok()) {
            break;
        }
        for (phase, run) in rings {
            let before = home.run(&run).await?.run.status;
            let mut work = pin!(embedded.work(&worker, phase, &run));
            tokio::select! {
                result = &mut work => result?,
                _ = &mut interrupt => tokio::join!(follow::cancel(&home, &run), work).1?,
            }
            let view = home.run(&run).await?;
            match global.json {
                _ if view.run.status == before => {}
                true => worked.push(view),
                false => print_result(global, &view)?,
            }
            if interrupt.is_terminated() {
                break 'work;
            }
        }
    }
    if global.json { print_json(&json!({ "runs": worked })) } else { Ok(()) }
}
