//! `furrow work`: what a stack's schedule and triggers do, for the embedded home.

use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail};
use furrow_shared::model::WorkspaceName;
use futures::FutureExt;
use futures::future::FusedFuture;
use serde_json::json;

use super::run::print_result;
use crate::global::Global;
use crate::home::{Home, is_not_found};
use crate::terminal::print_json;
use crate::{follow, interrupts};

const IDLE_PAUSE: Duration = Duration::from_secs(1);

pub async fn run(global: &Global, watch: bool) -> Result<()> {
    if let Some(stack) = global.stack() {
        bail!("the stack `{stack}` does its own work; leave out --stack and FURROW_STACK to work the embedded home");
    }
    let home = Home::open_to_change(global).await?;
    if let Home::Door(door) = &home {
        bail!(
            "{} does its own work; run `furrow logout`, and leave out FURROW_URL, to work the embedded home",
            door.login.url
        );
    }
    work(global, &home, watch, global.workspace.as_ref()).await
}

/// With `only`, the runs of other workspaces are left waiting.
pub async fn work(global: &Global, home: &Home, watch: bool, only: Option<&WorkspaceName>) -> Result<()> {
    let Home::Embedded(embedded) = home else { return Ok(()) };
    let (worker, mut worked) = (embedded.worker()?, Vec::new());
    let mut interrupt = pin!(interrupts::catch_next()?.fuse());
    'work: loop {
        // Another command may have taken the wake-ups, so each round starts from the table.
        furrow_sweep::sweep(&embedded.ledger).await?;
        let mut wake_ups = embedded.take_wake_ups().await?;
        wake_ups.retain(|(_, run)| only.is_none_or(|name| run.workspace() == *name));
        if wake_ups.is_empty() && (!watch || tokio::time::timeout(IDLE_PAUSE, &mut interrupt).await.is_ok()) {
            break;
        }
        for (phase, run) in wake_ups {
            let before = match home.run(&run).await {
                // It has been purged since.
                Err(error) if is_not_found(&error) => continue,
                found => found?.status,
            };
            follow::work_until(&mut interrupt, home, &run, embedded.work(&worker, phase, &run)).await?;
            let view = home.run(&run).await?;
            match global.json {
                _ if view.status == before => {}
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
