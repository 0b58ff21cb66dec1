//! The narrow ports that all of furrow's logic stands on, each with an AWS and an embedded implementation.

pub mod aws;
#[cfg(test)]
mod contract;
pub mod embedded;
mod events;
mod objects;
mod queues;
mod records;
mod secrets;

use std::sync::Arc;

use furrow_shared::Timestamp;

pub use crate::events::Events;
pub use crate::objects::{Bucket, Download, Objects, Transfer};
pub use crate::queues::{Queue, Queues, Received};
pub use crate::records::{Expect, Key, Range, Record, Records, Write, check_limits};
pub use crate::secrets::Secrets;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// A condition did not hold, or another transaction was in the way. Nothing was written.
    #[error("another writer changed the record first")]
    Conflict,
    /// A write that ends this way may or may not have happened.
    #[error("cannot {action}: {cause}")]
    Unavailable { action: String, cause: String },
    #[error("{0}")]
    Misconfigured(String),
}

impl StoreError {
    pub fn unavailable(action: impl Into<String>, cause: impl std::error::Error) -> Self {
        let mut causes = vec![cause.to_string()];
        causes.extend(std::iter::successors(cause.source(), |error| error.source()).map(ToString::to_string));
        causes.iter_mut().for_each(|cause| *cause = message_in(cause).to_owned());
        causes.dedup();
        Self::Unavailable { action: action.into(), cause: causes.join(": ") }
    }
}

/// The SDK shows an error that it has no type for as `Error { code: "…", message: "…", … }`, after one that has the code.
fn message_in(cause: &str) -> &str {
    let rest = cause.strip_prefix("Error { ").and_then(|fields| Some(fields.split_once("message: \"")?.1));
    rest.and_then(|rest| rest.split_once("\", ").or_else(|| rest.rsplit_once('"')))
        .map_or(cause, |(message, _)| message)
}

pub type Result<T> = std::result::Result<T, StoreError>;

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

#[cfg(test)]
mod tests {
    #[test]
    fn the_sdks_dump_of_an_error_becomes_its_message() {
        let dump = r#"Error { code: "AccessDenied", message: "not allowed", aws_request_id: "1" }"#;
        assert_eq!([dump, "plain"].map(super::message_in), ["not allowed", "plain"]);
    }
}
