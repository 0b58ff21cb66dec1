//! Events for whoever listens outside furrow.

use async_trait::async_trait;
use furrow_shared::model::Event;

use crate::Result;

#[async_trait]
pub trait Events: Send + Sync {
    /// After an error, some of them may have gone out.
    async fn publish(&self, events: &[Event]) -> Result<()>;
}
