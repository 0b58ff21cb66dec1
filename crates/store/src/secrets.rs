//! Values that only workers may read. A path is made of letters, digits and `_.-/`.

use async_trait::async_trait;

use crate::Result;

#[async_trait]
pub trait Secrets: Send + Sync {
    async fn get(&self, path: &str) -> Result<Option<String>>;

    /// `value` is not empty, and has no `{{`, which SSM would take for a reference.
    async fn put(&self, path: &str, value: &str) -> Result<()>;

    /// Deleting what is absent succeeds.
    async fn delete(&self, path: &str) -> Result<()>;
}
