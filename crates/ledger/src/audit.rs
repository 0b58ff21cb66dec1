//! Stores who did what, in the transaction that does it.

use furrow_shared::Timestamp;
use furrow_shared::model::{AuditEntry, EventType, Pattern, Principal};
use furrow_store::{StoreError, Write};

use crate::layout;
use crate::ledger::Audit;
use crate::outbox::{EventBatch, audit_event, audit_record};
use crate::{Error, Result};

const ENTRIES_PER_PAGE: usize = 500;

impl Audit<'_> {
    pub(crate) fn entry(self, who: &Principal, action: &str, on: Pattern, subject: &str) -> AuditEntry {
        AuditEntry::new(self.ledger.now(), &layout::random_id(), who, action, on, subject)
    }

    /// For what writes no record of its own, such as reading a state.
    pub async fn note(self, who: &Principal, action: &str, on: Pattern, subject: &str) -> Result<()> {
        match self.ledger.write(&[audit_record(&self.entry(who, action, on, subject))?]).await {
            // A read-only home, such as a backup, whose files this user can read anyway.
            Err(Error::Store(StoreError::Denied { .. })) if matches!(who, Principal::Local(_)) => Ok(()),
            noted => noted,
        }
    }

    /// For a change that concerns no workspace's item.
    pub(crate) async fn write(self, mut writes: Vec<Write>, entry: AuditEntry, kind: EventType) -> Result<()> {
        writes.push(audit_record(&entry)?);
        let batch = EventBatch::new(entry.at, &layout::random_id(), vec![audit_event(kind, entry)]);
        writes.push(batch.write()?);
        self.ledger.write(&writes).await?;
        self.ledger.announce(&batch).await;
        Ok(())
    }

    /// Newest first, and where to go on from.
    pub async fn page(
        self,
        since: Option<Timestamp>,
        after: Option<String>,
    ) -> Result<(Vec<AuditEntry>, Option<String>)> {
        let range = layout::descending(layout::AUDIT, after, ENTRIES_PER_PAGE);
        let mut entries: Vec<AuditEntry> = self.ledger.read_values(&range).await?;
        entries.retain(|entry| since.is_none_or(|since| entry.at >= since));
        let next = entries.get(ENTRIES_PER_PAGE - 1).map(|last| last.id.clone());
        Ok((entries, next))
    }
}
