//! Events on an EventBridge bus.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_eventbridge::Client;
use aws_sdk_eventbridge::types::PutEventsRequestEntry;
use furrow_shared::model::{EVENT_SOURCE, Event};

use super::{Resources, failed};
use crate::{Events, Result, StoreError};

const ENTRIES_PER_CALL: usize = 10;

pub struct Bus {
    client: Client,
    name: String,
    stack: String,
}

impl Bus {
    pub fn new(config: &SdkConfig, resources: &Resources) -> Self {
        Self { client: Client::new(config), name: resources.event_bus.clone(), stack: resources.stack.clone() }
    }

    fn entry(&self, event: &Event) -> PutEventsRequestEntry {
        let mut detail = serde_json::json!(event.detail);
        // Several stacks may share a bus.
        detail["stack"] = self.stack.as_str().into();
        let entry = PutEventsRequestEntry::builder().event_bus_name(&self.name).source(EVENT_SOURCE);
        entry.detail_type(event.kind.to_string()).detail(detail.to_string()).build()
    }
}

#[async_trait]
impl Events for Bus {
    async fn publish(&self, events: &[Event]) -> Result<()> {
        let action = format!("put events on the bus `{}`", self.name);
        for batch in events.chunks(ENTRIES_PER_CALL) {
            let request =
                self.client.put_events().set_entries(Some(batch.iter().map(|each| self.entry(each)).collect()));
            let answer = request.send().await.map_err(failed(&action))?;
            // The call succeeds even when its entries do not.
            if let Some((code, entry)) = answer.entries().iter().find_map(|entry| Some((entry.error_code()?, entry))) {
                return Err(StoreError::of_code(action, code, entry.error_message().unwrap_or_default()));
            }
        }
        Ok(())
    }
}
