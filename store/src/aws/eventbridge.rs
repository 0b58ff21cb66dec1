//! Events on an EventBridge bus.

use async_trait::async_trait;
use furrow_shared::event::{Event, SOURCE};
use serde_json::{Value, json};

use super::{Aws, Resources};
use crate::{Events, Result, StoreError};

const ENTRIES_PER_CALL: usize = 10;

pub struct Bus {
    aws: Aws,
    name: String,
    stack: String,
}

impl Bus {
    pub fn new(aws: &Aws, resources: &Resources) -> Self {
        Self { aws: aws.clone(), name: resources.event_bus.clone(), stack: resources.stack.clone() }
    }

    fn entry(&self, event: &Event) -> Value {
        let mut detail = json!(event.detail);
        // Several stacks may share a bus.
        detail["stack"] = self.stack.as_str().into();
        json!({"EventBusName": self.name, "Source": SOURCE, "DetailType": event.kind, "Detail": detail.to_string()})
    }
}

#[async_trait]
impl Events for Bus {
    async fn publish(&self, events: &[Event]) -> Result<()> {
        let action = format!("put events on the bus `{}`", self.name);
        for batch in events.chunks(ENTRIES_PER_CALL) {
            let request = json!({"Entries": Vec::from_iter(batch.iter().map(|event| self.entry(event)))});
            let answer = self.aws.call_json("events", "AWSEvents.PutEvents", &request).await?.success(&action)?;
            let answer: Value =
                serde_json::from_slice(&answer).map_err(|error| StoreError::unavailable(&action, error))?;
            // The call succeeds even when its entries do not.
            if answer["FailedEntryCount"].as_u64() != Some(0) {
                return Err(StoreError::Unavailable { action, cause: answer["Entries"].to_string() });
            }
        }
        Ok(())
    }
}
