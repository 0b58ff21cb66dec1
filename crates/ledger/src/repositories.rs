//! Connected repositories. Only one process at a time follows each, so its tracking and its pull requests are written
//! without a condition.

use furrow_shared::Timestamp;
use furrow_shared::model::{
    Connection, ConnectionId, Detail, Event, EventType, Hidden, PullRecord, Rights, Role, SyncMessage, Topic, Tracking,
    WebAddress, check_secret_value,
};
use furrow_shared::refusal::Refusal;
use furrow_store::{Expect, Key, Queue, Write};

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Repositories;
use crate::outbox::EventBatch;
use crate::secrets::decode_value;
use crate::transaction::RECORDS_PER_CHANGE;
use crate::{Error, Result};

/// Word that something is to be looked at.
#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    key: Key,
    pub topic: Topic,
    pub since: Timestamp,
}

// What administrators do.
impl Repositories<'_> {
    pub async fn all(self) -> Result<Vec<Connection>> {
        self.ledger.read_values(&layout::ascending(layout::CONNECTIONS, None, NO_LIMIT)).await
    }

    pub async fn find(self, id: &ConnectionId) -> Result<Option<Connection>> {
        self.ledger.read(&layout::connection(id)).await
    }

    /// With what a write of it must expect.
    async fn to_change(self, id: &ConnectionId, rights: &Rights) -> Result<(Option<Connection>, Expect)> {
        let Some(record) = self.ledger.store.records.get(&layout::connection(id)).await? else {
            return Ok((None, Expect::Absent));
        };
        let stored: Connection = layout::decode(id.as_str(), record.body.as_bytes())?;
        if !rights.has(Role::Administrator, &stored.on) {
            let who = rights.who.actor();
            let why = format!("that repository is connected where {who} is no administrator; ask one who is");
            return Err(Refusal::forbidden(why).into());
        }
        Ok((Some(stored), Expect::Revision(record.revision)))
    }

    async fn write(self, connection: &Connection, expect: Expect, action: &str, rights: &Rights) -> Result<()> {
        let audit = self.ledger.audit();
        let entry = audit.entry(&rights.who, action, connection.on.clone(), &connection.address.url());
        audit
            .write(vec![put(layout::connection(&connection.id), connection, expect)?], entry, EventType::Repository)
            .await?;
        self.wake(&connection.id, true).await;
        Ok(())
    }

    /// Connecting again replaces the credential and the options, and goes on from where it was.
    pub async fn connect(self, mut new: Connection, credential: &Hidden, rights: &Rights) -> Result<Connection> {
        check_secret_value(&credential.0)?;
        let (secrets, (earlier, expect)) = (self.ledger.secrets(), self.to_change(&new.id, rights).await?);
        match earlier {
            Some(Connection { is_leaving: true, .. }) => {
                return Err(Refusal::conflict("that repository is being disconnected; try again in a minute").into());
            }
            Some(earlier) => (new.connected_at, new.unknown) = (earlier.connected_at, earlier.unknown),
            None => secrets.put_value(&layout::webhook_secret(&new.id), &layout::random_key()).await?,
        }
        secrets.put_value(&layout::forge_credential(&new.id), credential).await?;
        self.write(&new, expect, "connect-repository", rights).await.map(|()| new)
    }

    pub async fn disconnect(self, address: &WebAddress, rights: &Rights) -> Result<Connection> {
        let (Some(found), expect) = self.to_change(&ConnectionId::of(&address.repository()), rights).await? else {
            return Err(
                Refusal::not_found("that repository is not connected; `furrow repo list` shows which are").into()
            );
        };
        let leaving = Connection { is_leaving: true, ..found };
        self.write(&leaving, expect, "disconnect-repository", rights).await.map(|()| leaving)
    }
}

// What the gateway, the sweep and the sync function do.
impl Repositories<'_> {
    pub async fn credential(self, id: &ConnectionId) -> Result<Hidden> {
        self.secret(layout::forge_credential(id)).await
    }

    pub async fn webhook_secret(self, id: &ConnectionId) -> Result<Hidden> {
        self.secret(layout::webhook_secret(id)).await
    }

    async fn secret(self, path: String) -> Result<Hidden> {
        let gone =
            || Error::Damaged("a secret of the repository's is gone; disconnect it, and connect it again".into());
        decode_value(self.ledger.store.secrets.get_all(&[path]).await?.pop().flatten()).ok_or_else(gone)
    }

    /// Each has a key of its own, so that one which comes during a look outlasts that look.
    pub(crate) fn due_write(self, id: &ConnectionId, topic: Topic) -> Result<Write> {
        put(layout::key(layout::due(id), layout::random_id()), &(topic, self.ledger.now()), Expect::Anything)
    }

    pub async fn mark_due(self, id: &ConnectionId, topic: Topic) -> Result<()> {
        self.ledger.write(&[self.due_write(id, topic)?]).await
    }

    /// Pull requests first, and the oldest word of each first.
    pub async fn due(self, id: &ConnectionId) -> Result<Vec<Due>> {
        let found = self.ledger.read_range(&layout::ascending(layout::due(id), None, NO_LIMIT)).await?.into_iter();
        let mut due = Vec::from_iter(found.map(|(sort, (topic, since))| Due {
            key: layout::key(layout::due(id), sort),
            topic,
            since,
        }));
        due.sort_by_key(|due| (due.topic, due.since));
        Ok(due)
    }

    pub async fn clear(self, due: &[Due]) -> Result<()> {
        self.delete(Vec::from_iter(due.iter().map(|due| due.key.clone()))).await
    }

    async fn delete(self, keys: Vec<Key>) -> Result<()> {
        for some in keys.chunks(RECORDS_PER_CHANGE) {
            self.ledger.write(&Vec::from_iter(some.iter().cloned().map(Write::Delete))).await?;
        }
        Ok(())
    }

    /// The sweep replaces a message that is lost.
    pub async fn wake(self, id: &ConnectionId, poll: bool) {
        let message = serde_json::json!(SyncMessage { connection: id.clone(), poll }).to_string();
        if let Err(error) = self.ledger.store.queues.send(Queue::Sync, id.as_str(), &message).await {
            tracing::warn!(%error, connection = %id, "could not wake the sync function; the sweep will");
        }
    }

    pub async fn poll_all(self) -> Result<()> {
        for connection in self.all().await? {
            self.wake(&connection.id, true).await;
        }
        Ok(())
    }

    pub async fn tracking(self, id: &ConnectionId) -> Result<Tracking> {
        Ok(self.ledger.read(&layout::tracking(id)).await?.unwrap_or_default())
    }

    pub async fn track(self, id: &ConnectionId, tracking: &Tracking) -> Result<()> {
        self.ledger.write(&[put(layout::tracking(id), tracking, Expect::Anything)?]).await
    }

    pub async fn pull(self, id: &ConnectionId, number: u64) -> Result<Option<PullRecord>> {
        self.ledger.read(&layout::pull(id, number)).await
    }

    /// Both or neither.
    pub async fn track_pull(
        self,
        id: &ConnectionId,
        tracking: &Tracking,
        number: u64,
        record: &PullRecord,
    ) -> Result<()> {
        let pull = put(layout::pull(id, number), record, Expect::Anything)?;
        self.ledger.write(&[pull, put(layout::tracking(id), tracking, Expect::Anything)?]).await
    }

    /// For what only an administrator can mend, and the forge cannot be told.
    pub async fn raise_alarm(self, connection: &Connection, problem: &str) -> Result<()> {
        let (id, at, repository) = (layout::random_id(), self.ledger.now(), connection.address.repository());
        let detail =
            Detail::Failure { id: id.clone(), repository, problem: problem.to_owned(), at, needs_person: true };
        let batch = EventBatch::new(at, &id, vec![Event { kind: EventType::RepositoryFailing, detail }]);
        self.ledger.write(&[batch.write()?]).await?;
        self.ledger.announce(&batch).await;
        Ok(())
    }

    /// The connection goes last, so that the sweep has this repeated if it stops halfway.
    pub async fn erase(self, id: &ConnectionId) -> Result<()> {
        for path in [layout::forge_credential(id), layout::webhook_secret(id)] {
            self.ledger.store.secrets.delete(&path).await?;
        }
        for partition in [layout::pulls(id), layout::due(id)] {
            let records = self.ledger.store.records.query(&layout::ascending(partition, None, NO_LIMIT)).await?;
            self.delete(records.into_iter().map(|record| record.key).collect()).await?;
        }
        self.delete(vec![layout::tracking(id), layout::connection(id)]).await
    }
}
