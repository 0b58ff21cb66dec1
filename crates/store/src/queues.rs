//! Messages that arrive at least once, in no order that furrow relies on.

use async_trait::async_trait;
use furrow_shared::model::{Delivery, Phase};

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    Work(Phase),
    DeadLetters(Phase),
    DeadUploads,
}

#[derive(Clone, Debug)]
pub struct Received {
    pub delivery: Delivery,
    pub receipt: String,
}

/// How long a received message stays hidden unless it is acknowledged.
pub(crate) const HIDDEN_SECONDS: i32 = 60;

#[async_trait]
pub trait Queues: Send + Sync {
    /// Never deduplicates: ringing twice rings twice.
    async fn send(&self, phase: Phase, group: &str, body: &str) -> Result<()>;

    /// Takes a few messages without waiting for any.
    async fn receive(&self, queue: Queue) -> Result<Vec<Received>>;

    async fn acknowledge(&self, queue: Queue, receipt: &str) -> Result<()>;
}
