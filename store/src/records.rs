//! Small documents with consistent reads and conditional transactions.

use async_trait::async_trait;

use crate::Result;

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

#[async_trait]
pub trait Records: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Record>>;

    /// Returns fewer than `range.limit` records only at the end of the partition.
    async fn query(&self, range: &Range) -> Result<Vec<Record>>;

    /// Makes all of at most 100 writes, or none.
    async fn transact(&self, writes: &[Write]) -> Result<()>;
}
