//! Queues that delay, repeat and lose messages, and the functions that they start.

use std::collections::BTreeMap;
use std::time::Duration;

use furrow_shared::model::{
    ARCHIVE_FILE, Contents, Delivery, Message, Notice, Phase, ReleaseName, Site, WorkspaceName,
};
use furrow_shared::rules::Intent;
use furrow_store::Bucket;

use super::process::Process;
use super::worker;
use super::world::{about, count, elapsed, mishap, number, pause, spawn, timestamp, witness, workspace, world};
use crate::{Ledger, Result, layout};

const RECEIVES: u32 = 5;
const HIDDEN: Duration = Duration::from_secs(30);
/// Lets older processes go on for a while after the upgrade.
const LONGEST_SWEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Post {
    newest_delivered: u64,
    pub dead_letters: BTreeMap<u64, Letter>,
}

#[derive(Clone)]
pub enum Letter {
    Message(Phase, Delivery),
    Upload(Notice),
}

pub fn message(phase: Phase, body: String) -> Letter {
    let sent_at = timestamp(elapsed());
    Letter::Message(phase, Delivery { message_id: number().to_string(), body, sender: "someone".into(), sent_at })
}

/// Only wake-ups are dropped: nobody could know of a job that never arrived.
pub fn wake(phase: Phase, body: &str) {
    if !mishap("dropped message", 8) {
        // The sweep sends one for every workspace.
        let name = match Message::parse(body, phase) {
            Message::WakeUp(run) => run.workspace(),
            Message::Rollout(_) => workspace(),
            _ => unreachable!("furrow sends only wake-ups"),
        };
        let letter = message(phase, body.to_owned());
        spawn(about(name, async { send(letter) }));
    }
}

pub fn send(letter: Letter) {
    let serial = number();
    if mishap("duplicated message", 15) {
        spawn(deliver(serial, letter.clone()));
    }
    spawn(deliver(serial, letter));
}

async fn deliver(serial: u64, letter: Letter) {
    pause(if mishap("delayed message", 15) { 1..90_000 } else { 1..200 }).await;
    if world(|world| std::mem::replace(&mut world.post.newest_delivered, serial) > serial) {
        count("reordered message");
    }
    for _ in 0..RECEIVES {
        let handled = match &letter {
            Letter::Message(phase, delivery) => worker::handle(*phase, delivery).await,
            Letter::Upload(notice) => {
                let process = Process::new("render");
                process.live(render(&process.ledger(Duration::ZERO), notice)).await
            }
        };
        if matches!(handled, Some(Ok(()))) {
            return;
        }
        tokio::time::sleep(HIDDEN).await;
    }
    count("dead letter");
    world(|world| world.post.dead_letters.insert(serial, letter));
}

pub async fn publish(ledger: &Ledger, name: &ReleaseName) -> Result<()> {
    publish_as(ledger, &workspace(), name, &Contents::default()).await
}

pub async fn publish_as(
    ledger: &Ledger,
    workspace: &WorkspaceName,
    name: &ReleaseName,
    contents: &Contents,
) -> Result<()> {
    let release = ledger.releases().claim(workspace, name, contents).await?;
    if !release.published {
        let key = layout::artifact(&release.workspace, name, ARCHIVE_FILE);
        ledger.objects().put(Bucket::Artifacts, &key, Vec::new()).await?;
        ledger.releases().publish(&release, &Site { account: "1".into(), region: "here".into() }).await?;
    }
    Ok(())
}

async fn render(ledger: &Ledger, notice: &Notice) -> Result<()> {
    let upload = notice.upload()?.unwrap();
    publish(ledger, &upload.release).await?;
    ledger.inbox().submit_upload(notice, &upload.workspace, &upload.release, Intent::default()).await?;
    witness(|witness| witness.accepted(&upload.release));
    Ok(())
}

pub async fn sweep(ledger: Ledger) -> Result<()> {
    for (serial, letter) in world(|world| world.post.dead_letters.clone()) {
        match letter {
            Letter::Message(phase, delivery) => ledger.inbox().receive_dead_letter(phase, &delivery).await?,
            Letter::Upload(notice) => {
                drop(ledger.inbox().fail_upload(&notice, &notice.upload()?.unwrap(), "gave up").await?)
            }
        }
        world(|world| world.post.dead_letters.remove(&serial));
    }
    for name in ledger.workspaces().all_names().await? {
        let repaired = ledger.upkeep().repair(&name).await;
        ledger.upkeep().clear_snapshots(&name).await?;
        if repaired?.has_unlisted_runs && elapsed() > world(|world| world.upgrade_at) + LONGEST_SWEEP {
            ledger.runs().list_earlier(&name).await?;
        }
    }
    ledger.speculative().repair().await?;
    for id in ledger.rollouts().open().await? {
        ledger.rollouts().wake(&id).await;
    }
    ledger.upkeep().send_late_events().await
}
