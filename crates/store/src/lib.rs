//! The narrow ports that all of furrow's logic stands on, each with an AWS and an embedded implementation.

pub mod aws;
pub mod embedded;
mod error;
mod ports;

use std::sync::Arc;

use furrow_shared::Timestamp;

pub use crate::error::{Result, StoreError};
pub use crate::ports::*;

/// One home's ports.
#[derive(Clone)]
pub struct Store {
    pub records: Arc<dyn Records>,
    pub objects: Arc<dyn Objects>,
    pub queues: Arc<dyn Queues>,
    pub secrets: Arc<dyn Secrets>,
    pub events: Arc<dyn Events>,
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// Names this start of the machine, where all workers share one.
    pub boot: Option<String>,
}
