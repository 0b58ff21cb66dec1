//! What the workspace's state says of the objects that tasks may describe.

use std::collections::BTreeMap;

use furrow_shared::tfstate::{Resource, State, StateError};
use serde::Deserialize;
use serde_json::Value;

#[derive(Default)]
pub struct Recorded {
    pub objects: Vec<Resource>,
    /// The attributes of Google addresses by label, since only the provider can look one up.
    pub(crate) google_addresses: BTreeMap<String, Value>,
}

impl Recorded {
    pub fn parse(state: &[u8]) -> Result<Self, StateError> {
        #[derive(Default, Deserialize)]
        struct File {
            resources: Vec<Block>,
        }
        #[derive(Deserialize)]
        struct Block {
            module: Option<String>,
            mode: String,
            r#type: String,
            name: String,
            instances: Box<serde_json::value::RawValue>,
        }

        let blocks = serde_json::from_slice::<File>(state).unwrap_or_default().resources.into_iter();
        let google_addresses = blocks
            .filter(|block| {
                block.module.is_none() && block.mode == "managed" && block.r#type == "google_compute_address"
            })
            .filter_map(|block| {
                let instances: Value = serde_json::from_str(block.instances.get()).ok()?;
                Some((block.name, instances.get(0)?.get("attributes")?.clone()))
            })
            .collect();
        Ok(Self { objects: State::parse(state)?.contents.unwrap_or_default().resources, google_addresses })
    }

    pub fn object(&self, address: &str) -> Option<&Resource> {
        self.objects.iter().find(|object| object.address == address && object.deposed.is_none())
    }
}
