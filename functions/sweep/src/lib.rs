//! Repairs what crashes and lost messages leave behind. It is safe to run at any time, and several times at once.

use std::time::Duration;

use furrow_ledger::{Ledger, Repaired, Result};
use furrow_shared::digest::sha256;
use furrow_shared::model::{Delivery, Malformed, Phase, WorkspaceName};
use furrow_store::{Queue, Received};
use futures::{StreamExt, stream};
use serde::Serialize;

/// Bounds one sweep's work on each dead-letter queue. The next sweep goes on.
const MAX_BATCHES: usize = 50;
/// The function is killed after 55 seconds.
const TIME: Duration = Duration::from_secs(45);

#[derive(Debug, Serialize)]
pub struct Swept {
    pub workspaces: usize,
    pub dead_letters: usize,
    pub held: usize,
}

/// One workspace's or one queue's fault keeps none of the others from being repaired.
pub async fn sweep(ledger: &Ledger) -> Result<Swept> {
    let deadline = tokio::time::Instant::now() + TIME;
    let mut dead_letters = Vec::new();
    for queue in [Queue::DeadLetters(Phase::Plan), Queue::DeadLetters(Phase::Apply), Queue::DeadUploads] {
        dead_letters.push(drain(ledger, queue).await);
    }
    let names = ledger.workspaces().all_names().await?;
    let repairs: Vec<_> = stream::iter(&names).map(|name| repair(ledger, name)).buffer_unordered(16).collect().await;
    let swept = Swept {
        workspaces: names.len(),
        dead_letters: dead_letters.iter().flatten().sum(),
        held: repairs.iter().flatten().filter(|(_, repaired)| repaired.is_held).count(),
    };
    // The stack's alarms read this line, so it comes before anything that may fail or take long.
    tracing::info!(dead_letters = swept.dead_letters, held = swept.held, "swept");
    let mut chores = Vec::new();
    let mut results = Vec::from_iter(repairs.into_iter().map(|result| result.map(|chore| chores.push(chore))));
    results.extend(dead_letters.into_iter().map(|result| result.map(drop)));
    results.push(ledger.speculative().repair().await);
    let rollouts = ledger.rollouts().open().await;
    for id in rollouts.iter().flatten() {
        ledger.rollouts().wake(id).await;
    }
    results.push(rollouts.map(drop));
    results.push(ledger.repositories().poll_all().await);
    let littered = ledger.upkeep().workspaces_with_snapshots().await;
    for name in littered.iter().flatten() {
        results.push(ledger.upkeep().clear_snapshots(name).await);
    }
    results.push(littered.map(drop));
    results.push(ledger.tokens().forget_expired().await);
    results.push(ledger.sign_ins().forget_unused().await);
    results.push(ledger.upkeep().send_late_events().await);
    // Last, because it may take long. Queries are right without it, and the next sweep goes on from where this stops.
    let tidied = tokio::time::timeout_at(deadline, tidy(ledger, chores)).await;
    results.push(tidied.unwrap_or(Ok(())));
    results.into_iter().collect::<Result<()>>().map(|()| swept)
}

async fn tidy(ledger: &Ledger, mut chores: Vec<(&WorkspaceName, Repaired)>) -> Result<()> {
    // In any order, so that one large workspace does not hold up the same others each time.
    let mut unindexed = ledger.index().unindexed().await?;
    fastrand::shuffle(&mut unindexed);
    fastrand::shuffle(&mut chores);
    for name in &unindexed {
        ledger.index().update(name).await.unwrap_or_else(|error| report(name, &error, "could not index"));
    }
    for (name, Repaired { has_unlisted_runs, is_due_for_pruning, .. }) in chores {
        if has_unlisted_runs && let Err(error) = ledger.runs().list_earlier(name).await {
            report(name, &error, "could not list the earlier runs");
        }
        if is_due_for_pruning && let Err(error) = ledger.upkeep().obey_retention(name).await {
            report(name, &error, "could not prune");
        }
    }
    ledger.runs().list_all_earlier().await
}

async fn repair<'a>(ledger: &Ledger, name: &'a WorkspaceName) -> Result<(&'a WorkspaceName, Repaired)> {
    Ok((name, ledger.upkeep().repair(name).await.inspect_err(|error| report(name, error, "could not sweep"))?))
}

fn report(name: &WorkspaceName, error: &furrow_ledger::Error, what: &str) {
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
                Queue::DeadLetters(phase) => ledger.inbox().receive_dead_letter(phase, &delivery).await?,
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
    let Ok(notices) = furrow_lambda::events::notices_in(delivery) else {
        let rejected = Malformed { id: None, workspace: None, reason: "the uploads queue takes only S3 events".into() };
        return ledger.inbox().reject(delivery, rejected, sha256(delivery.body.as_bytes())).await;
    };
    for notice in notices {
        match notice.upload() {
            Ok(Some(upload)) if ledger.workspaces().find(&upload.workspace).await?.is_some() => {
                ledger.inbox().fail_upload(&notice, &upload, WHY).await?;
            }
            _ => ledger.inbox().reject_upload(&notice, WHY).await?,
        }
    }
    Ok(())
}
