//! Records and queues in SQLite.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use furrow_shared::Timestamp;
use furrow_shared::model::Delivery;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row, params};

use super::blocking;
use crate::ports::HIDDEN_SECONDS;
use crate::{Expect, Key, Queue, Queues, Range, Received, Record, Records, Result, StoreError, Write};

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS records (
        pk TEXT NOT NULL, sk TEXT NOT NULL, revision TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (pk, sk));
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, body TEXT NOT NULL,
        sent_at INTEGER NOT NULL, hidden_until INTEGER NOT NULL DEFAULT 0);";

pub struct Database(Arc<Mutex<Connection>>);

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("furrow.db");
        let action = || format!("open {}", path.display());
        // SQLite does not wait for a rival that is switching a new database to WAL.
        let _turn = std::fs::File::open(folder)
            .and_then(|folder| folder.lock().map(|()| folder))
            .map_err(|error| StoreError::unavailable(action(), error))?;
        let connect = || {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(10))?;
            connection.execute_batch(SCHEMA)?;
            Ok(connection)
        };
        let connection = connect().or_else(|error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => open_to_read(&path),
            _ => Err(error),
        });
        let connection = connection.map_err(|error| StoreError::unavailable(action(), error))?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn has_records(&self) -> Result<bool> {
        let connection = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = connection.query_row("SELECT EXISTS (SELECT 1 FROM records)", [], |row| row.get(0));
        found.map_err(|error| StoreError::unavailable("read the home's database", error))
    }

    async fn call<T: Send + 'static>(
        &self,
        action: &str,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let connection = self.0.clone();
        blocking(action.to_owned(), move || work(&mut connection.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

/// For a home on a read-only disk, such as a backup, where SQLite cannot make its file of locks.
fn open_to_read(path: &Path) -> rusqlite::Result<Connection> {
    let name = path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    // An immutable database is read without its write-ahead log, which may hold the latest records.
    let has_log = path.with_extension("db-wal").metadata().is_ok_and(|log| log.len() > 0);
    let address = format!("file:{name}?immutable={}", u8::from(!has_log));
    Connection::open_with_flags(address, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)
}

fn record(row: &Row) -> rusqlite::Result<Record> {
    Ok(Record { key: Key { partition: row.get(0)?, sort: row.get(1)? }, revision: row.get(2)?, body: row.get(3)? })
}

fn find(connection: &Connection, key: &Key) -> rusqlite::Result<Option<Record>> {
    let sql = "SELECT pk, sk, revision, body FROM records WHERE pk = ? AND sk = ?";
    connection.query_row(sql, [&key.partition, &key.sort], record).optional()
}

/// False when the write's condition does not hold.
fn write(connection: &Connection, write: &Write) -> rusqlite::Result<bool> {
    match write {
        Write::Check(key, revision) => return Ok(find(connection, key)?.is_some_and(|old| old.revision == *revision)),
        Write::Delete(key) => {
            connection.execute("DELETE FROM records WHERE pk = ? AND sk = ?", [&key.partition, &key.sort])
        }
        Write::Put(Record { key, revision, body }, expect) => {
            let holds = match expect {
                Expect::Anything => true,
                Expect::Absent => find(connection, key)?.is_none(),
                Expect::Revision(expected) => find(connection, key)?.is_some_and(|old| old.revision == *expected),
            };
            if !holds {
                return Ok(false);
            }
            connection.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", [&key.partition, &key.sort, revision, body])
        }
    }?;
    Ok(true)
}

#[async_trait]
impl Records for Database {
    async fn get(&self, key: &Key) -> Result<Option<Record>> {
        let key = key.clone();
        self.call("read a record", move |connection| find(connection, &key)).await
    }

    async fn query(&self, range: &Range) -> Result<Vec<Record>> {
        let Range { partition, after, descending, limit } = range.clone();
        let (past, direction) = if descending { ("<", "DESC") } else { (">", "ASC") };
        let sql = format!(
            "SELECT pk, sk, revision, body FROM records WHERE pk = ?1 AND (?2 IS NULL OR sk {past} ?2)
             ORDER BY sk {direction} LIMIT {limit}"
        );
        self.call("list records", move |connection| {
            connection.prepare(&sql)?.query_map(params![partition, after], record)?.collect()
        })
        .await
    }

    async fn transact(&self, writes: &[Write]) -> Result<()> {
        crate::check_limits(writes)?;
        let writes = writes.to_vec();
        let commit = move |connection: &mut Connection| {
            if connection.is_readonly(rusqlite::MAIN_DB)? {
                let (action, cause) = ("write records".into(), "the home is read-only".into());
                return Ok(Err(StoreError::Denied { action, cause }));
            }
            let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            for each in &writes {
                if !write(&transaction, each)? {
                    return Ok(Err(StoreError::Conflict));
                }
            }
            transaction.commit().map(Ok)
        };
        self.call("write records", commit).await?
    }
}

#[async_trait]
impl Queues for Database {
    async fn send(&self, queue: Queue, _group: &str, body: &str) -> Result<()> {
        // `furrow serve` reads what is due from the table.
        let Queue::Work(phase) = queue else { return Ok(()) };
        let row = (phase.to_string(), body.to_owned(), Timestamp::now().as_millisecond());
        let sql = "INSERT INTO messages (queue, body, sent_at) VALUES (?, ?, ?)";
        self.call("send a message", move |connection| connection.execute(sql, row).map(drop)).await
    }

    async fn receive(&self, queue: Queue) -> Result<Vec<Received>> {
        // Only furrow's own wake-ups travel here, and the sweep replaces one that is lost, so none is ever set aside.
        let Queue::Work(phase) = queue else { return Ok(Vec::new()) };
        let now = Timestamp::now().as_millisecond();
        let arguments = (now + i64::from(HIDDEN_SECONDS) * 1000, phase.to_string(), now);
        let sql = "UPDATE messages SET hidden_until = ?
            WHERE id = (SELECT min(id) FROM messages WHERE queue = ? AND hidden_until <= ?) RETURNING id, body, sent_at";
        let received = |row: &Row| {
            let receipt = row.get::<_, i64>(0)?.to_string();
            let sent_at = Timestamp::from_millisecond(row.get(2)?).unwrap_or_default();
            let delivery =
                Delivery { message_id: receipt.clone(), body: row.get(1)?, sender: "furrow".into(), sent_at };
            Ok(Received { delivery, receipt })
        };
        self.call("receive a message", move |connection| {
            connection.prepare(sql)?.query_map(arguments, received)?.collect()
        })
        .await
    }

    async fn acknowledge(&self, _queue: Queue, receipt: &str) -> Result<()> {
        let receipt = receipt.to_owned();
        let delete =
            move |connection: &mut Connection| connection.execute("DELETE FROM messages WHERE id = ?", [receipt]);
        self.call("acknowledge a message", delete).await.map(drop)
    }
}
