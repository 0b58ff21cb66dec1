//! Repairs what crashes and lost messages leave behind. It is safe to run at any time, and several times at once.

use furrow_runs::{Ledger, Result};
use furrow_shared::digest::sha256;
use furrow_shared::job::{Delivery, Malformed};
use furrow_shared::name::WorkspaceName;
use furrow_shared::run::Phase;
use furrow_store::{Queue, Received};
use futures::{StreamExt, stream};
use serde::Serialize;

/// Bounds one sweep's work on each dead-letter queue. The next sweep goes on.
const MAX_BATCHES: usize = 50;

#[derive(Debug, Serialize)]
pub struct Swept {
    pub workspaces: usize,
    pub dead_letters: usize,
    pub held: usize,
}

/// One workspace's or one queue's fault keeps none of the others from being repaired.
pub async fn sweep(ledger: &Ledger) -> Result<Swept> {
    let mut dead_letters = Vec::new();
    for queue in [Queue::DeadLetters(Phase::Plan), Queue::DeadLetters(Phase::Apply), Queue::DeadUploads] {
        dead_letters.push(drain(ledger, queue).await);
    }
    let names = ledger.all_workspace_names().await?;
    let repairs: Vec<_> = stream::iter(&names).map(|name| repair(ledger, name)).buffer_unordered(16).collect().await;
    let swept = Swept {
        workspaces: names.len(),
        dead_letters: dead_letters.iter().flatten().sum(),
        held: repairs.iter().flatten().filter(|is_held| **is_held).count(),
    };
    // The stack's alarms read this line, so it comes before anything that may fail or take long.
    tracing::info!(dead_letters = swept.dead_letters, held = swept.held, "swept");
    let mut results = Vec::from_iter(repairs.into_iter().map(|result| result.map(drop)));
    results.extend(dead_letters.into_iter().map(|result| result.map(drop)));
    let littered = ledger.workspaces_with_snapshots().await;
    for name in littered.iter().flatten() {
        results.push(ledger.clear_snapshots(name).await);
    }
    results.push(littered.map(drop));
    results.push(ledger.send_late_events().await);
    // Last, because it may take long and queries are right without it.
    for name in ledger.unindexed_workspaces().await? {
        if let Err(error) = ledger.index(&name).await {
            report(&name, &error, "could not index");
        }
    }
    results.into_iter().collect::<Result<()>>().map(|()| swept)
}

async fn repair(ledger: &Ledger, name: &WorkspaceName) -> Result<bool> {
    ledger.repair(name).await.inspect_err(|error| report(name, error, "could not sweep"))
}

fn report(name: &WorkspaceName, error: &furrow_runs::Error, what: &str) {
    tracing::info_span!("sweep", workspace = %name).in_scope(|| tracing::error!(%error, "{what}"));
}

async fn drain(ledger: &Ledger, queue: Queue) -> Result<usize> {
    let mut count = 0;
    for _ in 0..MAX_BATCHES {
        let batch = ledger.queues().receive(queue).await?;
        if batch.is_empty() {
            break;
        }
        for Received { delivery, receipt } in batch {
            match queue {
                Queue::DeadLetters(phase) => ledger.receive_dead_letter(phase, &delivery).await?,
                _ => give_up_on_uploads(ledger, &delivery).await?,
            }
            ledger.queues().acknowledge(queue, &receipt).await?;
            count += 1;
        }
    }
    Ok(count)
}

async fn give_up_on_uploads(ledger: &Ledger, delivery: &Delivery) -> Result<()> {
    const WHY: &str = "the render function kept failing on this upload; see its logs, then upload it again";
    let Ok(notices) = furrow_lambda::s3::notices_in(delivery) else {
        let rejected = Malformed { id: None, workspace: None, reason: "the uploads queue takes only S3 events".into() };
        return ledger.reject(delivery, rejected, sha256(delivery.body.as_bytes())).await;
    };
    for notice in notices {
        match notice.upload() {
            Ok(Some(upload)) if ledger.find_workspace(&upload.workspace).await?.is_some() => {
                ledger.fail_upload(&notice, &upload, WHY).await?;
            }
            _ => ledger.reject_upload(&notice, WHY).await?,
        }
    }
    Ok(())
}
