//! Delivers events at least once. They are stored in the transaction that causes them, and deleted once they are out.

use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::model::{AuditEntry, Detail, Event, EventType, Run, Workspace};
use furrow_shared::rules::Change;
use furrow_store::{Expect, Key, Write};

use crate::layout::{self, put};
use crate::ledger::Upkeep;
use crate::{Ledger, Result};

/// A bus that cannot be reached must not eat a worker's lease. The sweep has more patience.
const PATIENCE: Duration = Duration::from_secs(3);
const BATCHES_PER_SWEEP: usize = 500;

/// The events of one transaction, in one record, since a transaction has room for only so many.
pub(crate) struct EventBatch {
    key: Key,
    events: Vec<Event>,
}

impl EventBatch {
    pub fn new(at: Timestamp, unique: &str, events: Vec<Event>) -> Self {
        Self { key: layout::key(layout::OUTBOX, format!("{:015}-{unique}", at.as_millisecond())), events }
    }

    /// The steps that runs have taken, and `others`.
    pub fn of(before: &Workspace, change: &Change, revision: &str, others: &[Event]) -> Option<Self> {
        let steps_before = |run: &Run| before.open_run(&run.id).map_or(0, |earlier| earlier.trail.len());
        let runs = change.ended.iter().chain(&change.workspace.open_runs).chain(&change.speculative);
        let events = Vec::from_iter(runs.flat_map(|run| Event::of(run, steps_before(run))).chain(others.to_vec()));
        (!events.is_empty()).then(|| Self::new(change.now, revision, events))
    }

    pub fn write(&self) -> Result<Write> {
        put(self.key.clone(), &self.events, Expect::Anything)
    }
}

pub(crate) fn audit_record(entry: &AuditEntry) -> Result<Write> {
    put(layout::key(layout::AUDIT, &entry.id), entry, Expect::Anything)
}

pub(crate) fn audit_event(kind: EventType, entry: AuditEntry) -> Event {
    Event { kind, detail: Detail::Audit(entry) }
}

impl Ledger {
    /// Whatever goes wrong here, the change stands and the sweep sends its events.
    pub(crate) async fn announce(&self, batch: &EventBatch) {
        let sent = tokio::time::timeout(PATIENCE, self.send(batch)).await;
        let error = sent.map_or_else(|late| Some(late.to_string()), |sent| sent.err().map(|error| error.to_string()));
        for Event { kind, detail } in &batch.events {
            let Detail::Run(detail) = detail else { continue };
            let _span = tracing::info_span!("run", workspace = %detail.workspace, run = %detail.run).entered();
            match &error {
                None => {
                    tracing::info!(status = %detail.status, by = detail.by.clone().map(String::from), "{kind}")
                }
                Some(error) => {
                    tracing::warn!(status = %detail.status, error, "could not send the event; the sweep will")
                }
            }
        }
    }

    async fn send(&self, batch: &EventBatch) -> Result<()> {
        let mut events = batch.events.clone();
        for event in &mut events {
            if let Detail::Run(detail) = &mut event.detail {
                detail.url = self.page("runs", &detail.run);
            }
        }
        self.store.events.publish(&events).await?;
        self.write(&[Write::Delete(batch.key.clone())]).await
    }
}

impl Upkeep<'_> {
    /// Sends what was stored and never got out, oldest first.
    pub async fn send_late_events(self) -> Result<()> {
        let range = layout::ascending(layout::OUTBOX, None, BATCHES_PER_SWEEP);
        for (sort, events) in self.ledger.read_range(&range).await? {
            self.ledger.send(&EventBatch { key: layout::key(layout::OUTBOX, sort), events }).await?;
        }
        Ok(())
    }
}
