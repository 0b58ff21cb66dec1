//! Stores a run's log as it is spoken. A line is durable within a fraction of a second, and so tells of what no proxy sees.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use furrow_runs::Tenure;
use furrow_shared::Timestamp;
use furrow_shared::log::{Entry, Kind, Line};
use furrow_shared::refusal::shorten;
use furrow_shared::run::Phase;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::heartbeat::{Brake, Reason};

const PAUSE: Duration = Duration::from_millis(200);
const ATTEMPT: Duration = Duration::from_secs(5);
const BEHIND_AFTER: Duration = Duration::from_millis(700);
/// An interrupt taints what is being made, so a short outage is waited out.
const STOP_AFTER: Duration = Duration::from_secs(10);
const LINE_BYTES: usize = 16 << 10;
const CHUNK_BYTES: usize = 192 << 10;
/// How long a worker that is done waits for a store that does not take its log.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Log {
    phase: Phase,
    tenure: std::sync::Arc<Tenure>,
    /// `None` closes the log.
    entries: mpsc::UnboundedSender<Option<Entry>>,
    closing: std::sync::Arc<tokio::sync::Notify>,
    /// The engine's lines that wait until their secrets are known.
    held: std::sync::Arc<Mutex<Option<Vec<Line>>>>,
}

pub struct Writer {
    log: Log,
    task: JoinHandle<BTreeMap<String, u64>>,
}

impl Log {
    pub fn write(&self, mut line: Line) {
        // Before it is cut, which could leave half a secret.
        self.tenure.redact_line(&mut line);
        line.message = shorten(&line.message, LINE_BYTES);
        let _ = self.entries.send(Some(Entry { at: Timestamp::now(), phase: self.phase, line }));
    }

    /// Lines about an object's progress always pass, because a crash is read from them.
    pub fn write_engines(&self, line: Line) {
        match self.held().as_mut().filter(|_| line.resource.is_none()) {
            Some(held) => held.push(line),
            None => self.write(line),
        }
    }

    pub fn held(&self) -> MutexGuard<'_, Option<Vec<Line>>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, kind: Kind, message: impl Into<String>) {
        self.write(Line::new(kind, message));
    }
}

impl Writer {
    pub fn start(tenure: Tenure, phase: Phase, brake: Brake) -> Self {
        let (entries, inbox) = mpsc::unbounded_channel();
        let log = Log {
            phase,
            tenure: tenure.clone().into(),
            entries,
            closing: Default::default(),
            held: Default::default(),
        };
        Self {
            task: tokio::spawn(store(tenure, inbox, log.closing.clone(), (phase == Phase::Apply).then_some(brake))),
            log,
        }
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Returns the longest that each type of resource took, or nothing if part of the log could not be stored.
    pub async fn close(mut self) -> Option<BTreeMap<String, u64>> {
        let _ = self.log.entries.send(None);
        self.log.closing.notify_one();
        let stored = timeout(PATIENCE, &mut self.task).await;
        self.task.abort();
        stored.ok()?.ok()
    }
}

async fn store(
    tenure: Tenure,
    mut inbox: mpsc::UnboundedReceiver<Option<Entry>>,
    closing: std::sync::Arc<tokio::sync::Notify>,
    brake: Option<Brake>,
) -> BTreeMap<String, u64> {
    let mut seconds_by_type = BTreeMap::<String, u64>::new();
    let (mut number, mut is_open) = (0, true);
    while is_open && let Some(Some(first)) = inbox.recv().await {
        let (mut bytes, mut chunk) = (stored_size(&first), vec![first]);
        while is_open
            && bytes < CHUNK_BYTES
            && let Ok(next) = inbox.try_recv()
        {
            is_open = next.is_some();
            bytes += next.as_ref().map_or(0, stored_size);
            chunk.extend(next);
        }
        for subject in chunk.iter().filter_map(|entry| entry.line.resource.as_ref()) {
            if let (Some(seconds), true) = (subject.seconds, subject.action != "read") {
                let longest = seconds_by_type.entry(subject.r#type.clone()).or_default();
                *longest = seconds.max(*longest);
            }
        }
        store_chunk(&tenure, number, &chunk, brake.as_ref()).await;
        number += 1;
        if is_open && bytes < CHUNK_BYTES {
            let _ = timeout(PAUSE, closing.notified()).await;
        }
    }
    seconds_by_type
}

/// An apply has a `brake`: it must not go on making objects that no journal would name.
async fn store_chunk(tenure: &Tenure, number: u64, chunk: &[Entry], brake: Option<&Brake>) {
    let stored = async {
        while let failure @ (Err(_) | Ok(Err(_))) = timeout(ATTEMPT, tenure.store_log_chunk(number, chunk)).await {
            tracing::warn!(?failure, "could not store the log");
            sleep(PAUSE).await;
        }
    };
    let mut is_behind = false;
    let alarm = async {
        if let Some(brake) = brake {
            sleep(BEHIND_AFTER).await;
            is_behind = true;
            let _ = tokio::join!(tenure.set_journal_behind(true), async {
                sleep(STOP_AFTER).await;
                brake.pull(Reason::Journal);
            });
        }
        std::future::pending().await
    };
    tokio::select! { () = stored => {}, () = alarm => {} }
    if is_behind {
        let _ = tenure.set_journal_behind(false).await;
    }
}

/// Near enough for ordinary text. Control characters take six bytes each in JSON.
fn stored_size(entry: &Entry) -> usize {
    let escapes = entry.line.message.bytes().filter(|byte| *byte < b' ' || b"\"\\".contains(byte)).count();
    200 + entry.line.message.len()
        + 5 * escapes
        + entry.line.resource.as_ref().map_or(0, |subject| subject.address.len())
}
