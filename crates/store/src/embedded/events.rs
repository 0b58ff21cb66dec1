//! Events as lines of a file, in the envelope that EventBridge would give them.

use std::io::Write;
use std::path::PathBuf;

use async_trait::async_trait;
use furrow_shared::model::{EVENT_SOURCE, Event};
use serde_json::json;

use super::blocking;
use crate::{Events, Result};

pub struct EventFile(pub PathBuf);

#[async_trait]
impl Events for EventFile {
    async fn publish(&self, events: &[Event]) -> Result<()> {
        let line = |event: &Event| {
            format!("{}\n", json!({"source": EVENT_SOURCE, "detail-type": event.kind, "detail": event.detail}))
        };
        let (path, lines) = (self.0.clone(), String::from_iter(events.iter().map(line)));
        blocking("write events".to_owned(), move || {
            // One appending write, so that the lines of two processes never mix.
            let mut file = fs_err::OpenOptions::new().create(true).append(true).open(path)?;
            file.write_all(lines.as_bytes()).and_then(|()| file.sync_data())
        })
        .await
    }
}
