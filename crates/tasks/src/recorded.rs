//! What the workspace's state says of the objects that tasks may describe.

use std::collections::BTreeMap;

use furrow_shared::engine::tfstate::{Resource, State, StateError};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::kinds::KINDS;

#[derive(Default)]
pub struct Recorded {
    pub objects: Vec<Resource>,
    /// Of the root module's resources that a task could be, by address.
    attributes: BTreeMap<String, Value>,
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
            instances: Box<RawValue>,
        }

        let could_be_task = |block: &Block| {
            let is_of_a_kind = KINDS.iter().any(|kind| kind.resource == Some(&block.r#type));
            is_of_a_kind && block.module.is_none() && block.mode == "managed"
        };
        let read = |block: Block| {
            let mut instances: Value = serde_json::from_str(block.instances.get()).ok()?;
            Some((format!("{}.{}", block.r#type, block.name), instances.pointer_mut("/0/attributes")?.take()))
        };
        let blocks = serde_json::from_slice::<File>(state).unwrap_or_default().resources.into_iter();
        let attributes = blocks.filter(could_be_task).filter_map(read).collect();
        Ok(Self { objects: State::parse(state)?.contents.unwrap_or_default().resources, attributes })
    }

    pub fn object(&self, address: &str) -> Option<&Resource> {
        self.objects.iter().find(|object| object.address == address && object.deposed.is_none())
    }

    pub(crate) fn attributes(&self, address: &str) -> Option<&Value> {
        self.attributes.get(address)
    }

    /// Whether the tag came from the provider's `default_tags`.
    pub(crate) fn is_default_tag(&self, address: &str, key: &str) -> bool {
        self.attributes(address).is_some_and(|found| found["tags"][key].is_null() && !found["tags_all"][key].is_null())
    }
}
