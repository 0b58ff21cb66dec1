//! Small documents with consistent reads and conditional transactions.

use async_trait::async_trait;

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

#[async_trait]
pub trait Records: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Record>>;

    /// Returns fewer than `range.limit` records only at the end of the partition.
    async fn query(&self, range: &Range) -> Result<Vec<Record>>;

    /// Makes all of at most 100 writes, or none.
    async fn transact(&self, writes: &[Write]) -> Result<()>;
}
