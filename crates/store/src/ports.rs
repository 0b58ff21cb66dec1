//! What furrow asks of a store: records, objects, queues, secrets and events.

use std::path::Path;

use async_trait::async_trait;
use furrow_shared::model::{Delivery, Event, Phase};
use serde::{Deserialize, Serialize};

use crate::{Result, StoreError};

/// DynamoDB's limits.
const ITEM_BYTES: usize = 400 << 10;
const TRANSACTION_BYTES: usize = 4 << 20;
const TRANSACTION_WRITES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub partition: String,
    pub sort: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub key: Key,
    /// Chosen by the writer, and different for every write.
    pub revision: String,
    pub body: String,
}

#[derive(Clone, Debug)]
pub enum Expect {
    Anything,
    Absent,
    Revision(String),
}

#[derive(Clone, Debug)]
pub enum Write {
    Put(Record, Expect),
    Delete(Key),
    /// Writes nothing, and fails the transaction unless the record has this revision.
    Check(Key, String),
}

/// Part of one partition, in the byte order of its sort keys.
#[derive(Clone, Debug)]
pub struct Range {
    pub partition: String,
    /// The sort key to go on from. It is not included.
    pub after: Option<String>,
    pub descending: bool,
    pub limit: usize,
}

/// Every store keeps to them, so that what works on one works on a stack too.
pub fn check_limits(writes: &[Write]) -> Result<()> {
    let sizes = Vec::from_iter(writes.iter().map(|write| match write {
        // The names of the four attributes count too.
        Write::Put(Record { key, revision, body }, _) => {
            16 + key.partition.len() + key.sort.len() + revision.len() + body.len()
        }
        Write::Delete(_) | Write::Check(..) => 0,
    }));
    let problem = match sizes.iter().max() {
        Some(largest) if *largest > ITEM_BYTES => format!("a record of {largest} bytes"),
        _ if sizes.iter().sum::<usize>() > TRANSACTION_BYTES => "over 4 MiB at once".to_owned(),
        _ if writes.len() > TRANSACTION_WRITES => format!("{} records at once", writes.len()),
        _ => return Ok(()),
    };
    Err(StoreError::TooLarge(format!("the table cannot take {problem}; let some runs end, and try again")))
}

/// Small documents with consistent reads and conditional transactions.
#[async_trait]
pub trait Records: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Record>>;

    /// Returns fewer than `range.limit` records only at the end of the partition.
    async fn query(&self, range: &Range) -> Result<Vec<Record>>;

    /// Makes all of at most 100 writes, or none.
    async fn transact(&self, writes: &[Write]) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bucket {
    Uploads,
    Artifacts,
    /// Private: states, saved plans, and their redacted views.
    State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transfer {
    Get,
    Put,
}

#[derive(Clone, Copy, Debug)]
pub struct Download<'a> {
    pub bucket: Bucket,
    pub key: &'a str,
    pub version: Option<&'a str>,
    /// Only this many bytes are fetched, so ask for one more than a limit to see that it was passed.
    pub at_most: u64,
}

/// Large bodies. A write is atomic, and a read says "absent" only when the object certainly is.
#[async_trait]
pub trait Objects: Send + Sync {
    async fn get(&self, bucket: Bucket, key: &str) -> Result<Option<Vec<u8>>>;

    /// At most `length` bytes from `start`, and none if that is past the end.
    async fn get_range(&self, bucket: Bucket, key: &str, start: u64, length: u64) -> Result<Option<Vec<u8>>>;

    async fn put(&self, bucket: Bucket, key: &str, body: Vec<u8>) -> Result<()>;

    /// False when there is no such object.
    async fn download(&self, what: Download<'_>, to: &Path) -> Result<bool>;

    async fn upload(&self, bucket: Bucket, key: &str, from: &Path) -> Result<()>;

    async fn size(&self, bucket: Bucket, key: &str) -> Result<Option<u64>>;

    /// The keys below a prefix that ends in `/`, in byte order, past `after`, each with its object's size.
    async fn sizes(
        &self,
        bucket: Bucket,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, u64)>>;

    /// The same keys alone.
    async fn list(&self, bucket: Bucket, prefix: &str, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        Ok(self.sizes(bucket, prefix, after, limit).await?.into_iter().map(|(key, _)| key).collect())
    }

    /// Deleting what is absent succeeds.
    async fn delete(&self, bucket: Bucket, key: &str) -> Result<()>;

    /// A URL that lets its bearer make one kind of transfer for a few minutes.
    async fn link(&self, bucket: Bucket, key: &str, transfer: Transfer) -> Result<String>;

    /// How a person names the object.
    fn address(&self, bucket: Bucket, key: &str) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Work(Phase),
    DeadLetters(Phase),
    DeadUploads,
    /// One message of a group is delivered at a time, which gives its function a repository to itself.
    Sync,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub delivery: Delivery,
    pub receipt: String,
}

/// How long a received message stays hidden unless it is acknowledged.
pub(crate) const HIDDEN_SECONDS: i32 = 60;

/// Messages that arrive at least once, in no order that furrow relies on.
#[async_trait]
pub trait Queues: Send + Sync {
    /// Never deduplicates: a message that is sent twice arrives twice.
    async fn send(&self, queue: Queue, group: &str, body: &str) -> Result<()>;

    /// Takes a few messages without waiting for any.
    async fn receive(&self, queue: Queue) -> Result<Vec<Received>>;

    async fn acknowledge(&self, queue: Queue, receipt: &str) -> Result<()>;
}

/// Values that only workers may read. A path is made of letters, digits and `_.-/`.
#[async_trait]
pub trait Secrets: Send + Sync {
    async fn get(&self, path: &str) -> Result<Option<String>>;

    /// In the order of `paths`.
    async fn get_all(&self, paths: &[String]) -> Result<Vec<Option<String>>> {
        let mut values = Vec::new();
        for path in paths {
            values.push(self.get(path).await?);
        }
        Ok(values)
    }

    /// `value` is not empty, and has no `{{`, which SSM would take for a reference.
    async fn put(&self, path: &str, value: &str) -> Result<()>;

    /// Deleting what is absent succeeds.
    async fn delete(&self, path: &str) -> Result<()>;
}

/// Events for whoever listens outside furrow.
#[async_trait]
pub trait Events: Send + Sync {
    /// After an error, some of them may have gone out.
    async fn publish(&self, events: &[Event]) -> Result<()>;
}
