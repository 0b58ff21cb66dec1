//! Large bodies. A write is atomic, and a read says "absent" only when the object certainly is.

use std::path::Path;

use async_trait::async_trait;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bucket {
    Uploads,
    Artifacts,
    /// Private: states, saved plans, and their redacted views.
    State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
