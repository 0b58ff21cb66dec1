//! Stores a run's log as it is spoken. A line is durable within a fraction of a second, and so tells of what no proxy sees.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use furrow_ledger::{Error, HeldLease};
use furrow_shared::Timestamp;
use furrow_shared::model::{Calls, Entry, Line, LineKind, Measured, Phase};
use furrow_shared::text::shorten;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::heartbeat::{Interrupter, Reason};
use crate::retry::until_stored;

const PAUSE: Duration = Duration::from_millis(200);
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
    lease: Arc<HeldLease>,
    /// `None` closes the log.
    entries: mpsc::UnboundedSender<Option<Entry>>,
    closing: Arc<Notify>,
    /// The engine's lines that wait until their secrets are known.
    held: Arc<Mutex<Option<Vec<Line>>>>,
}

pub struct Writer {
    pub log: Log,
    task: JoinHandle<Measured>,
}

impl Log {
    pub fn write(&self, mut line: Line) {
        // Before it is cut, which could leave half a secret.
        self.lease.redact_line(&mut line);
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

    pub(crate) fn held(&self) -> MutexGuard<'_, Option<Vec<Line>>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn say(&self, kind: LineKind, message: impl Into<String>) {
        self.write(Line::new(kind, message));
    }
}

impl Writer {
    pub fn start(lease: HeldLease, phase: Phase, interrupter: Interrupter) -> Self {
        let (entries, inbox) = mpsc::unbounded_channel();
        let log =
            Log { phase, lease: lease.clone().into(), entries, closing: Default::default(), held: Default::default() };
        let interrupter = (phase == Phase::Apply).then_some(interrupter);
        let task = tokio::spawn(store(lease, inbox, log.closing.clone(), interrupter));
        Self { log, task }
    }

    /// Returns what the changes of each type took, or nothing if part of the log could not be stored.
    pub async fn close(mut self) -> Option<Measured> {
        let _ = self.log.entries.send(None);
        self.log.closing.notify_one();
        let stored = timeout(PATIENCE, &mut self.task).await;
        self.task.abort();
        stored.ok()?.ok()
    }
}

async fn store(
    lease: HeldLease,
    mut inbox: mpsc::UnboundedReceiver<Option<Entry>>,
    closing: Arc<Notify>,
    interrupter: Option<Interrupter>,
) -> Measured {
    let mut measured = Measured::default();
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
        for (kind, subject) in chunk.iter().filter_map(|entry| Some((entry.line.kind, entry.line.resource.as_ref()?))) {
            if let (Some(seconds), true) = (subject.seconds, subject.action != "read") {
                let longest = measured.longest_seconds.entry(subject.r#type.clone()).or_default();
                *longest = seconds.max(*longest);
                if kind == LineKind::ApplyComplete {
                    let call = Calls { count: 1, milliseconds: seconds.saturating_mul(1000) };
                    measured.calls.entry(subject.r#type.clone()).or_default().add(call);
                }
            }
        }
        store_chunk(&lease, number, &chunk, interrupter.as_ref()).await;
        number += 1;
        if is_open && bytes < CHUNK_BYTES {
            let _ = timeout(PAUSE, closing.notified()).await;
        }
    }
    measured
}

/// An apply has an `interrupter`: it must not go on making objects that no journal would name.
async fn store_chunk(lease: &HeldLease, number: u64, chunk: &[Entry], interrupter: Option<&Interrupter>) {
    // The heartbeat kills the engine once the lease is gone, and nothing would take the log any more.
    let store = || async {
        let result = lease.store_log_chunk(number, chunk).await;
        if matches!(result, Err(Error::LeaseLost)) { Ok(()) } else { result }
    };
    let stored = until_stored("the log", store);
    let mut is_behind = false;
    let alarm = async {
        if let Some(interrupter) = interrupter {
            sleep(BEHIND_AFTER).await;
            is_behind = true;
            let _ = tokio::join!(lease.set_log_behind(true), async {
                sleep(STOP_AFTER).await;
                interrupter.interrupt(Reason::Journal);
            });
        }
        std::future::pending().await
    };
    tokio::select! { () = stored => {}, () = alarm => {} }
    if is_behind {
        let _ = lease.set_log_behind(false).await;
    }
}

/// Near enough for ordinary text. Control characters take six bytes each in JSON.
fn stored_size(entry: &Entry) -> usize {
    let escapes = entry.line.message.bytes().filter(|byte| *byte < b' ' || b"\"\\".contains(byte)).count();
    200 + entry.line.message.len()
        + 5 * escapes
        + entry.line.resource.as_ref().map_or(0, |subject| subject.address.len())
}
