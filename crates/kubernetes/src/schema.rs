//! The provider's schema, and how its names answer to the API's.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

pub(crate) const MANIFEST: &str = "kubernetes_manifest";

/// Fields that the provider calls something else altogether.
const RENAMED: &[(&str, &str)] = &[
    ("diskURI", "data_disk_uri"),
    ("image", "rbd_image"),
    ("monitors", "ceph_monitors"),
    ("pool", "rbd_pool"),
    ("provisioner", "storage_provisioner"),
    ("updateStrategy", "strategy"),
    ("user", "rados_user"),
];

#[derive(Default, Deserialize)]
pub(crate) struct Schema {
    resource_schemas: BTreeMap<String, Nested>,
}

#[derive(Deserialize)]
pub(crate) struct Nested {
    pub block: Block,
    #[serde(default)]
    pub min_items: u32,
}

#[derive(Deserialize)]
pub(crate) struct Block {
    #[serde(default)]
    pub attributes: BTreeMap<String, Attribute>,
    #[serde(default)]
    pub block_types: BTreeMap<String, Nested>,
}

#[derive(Deserialize)]
pub(crate) struct Attribute {
    /// Null when the attribute has attributes of its own.
    #[serde(default)]
    pub r#type: Value,
}

impl Schema {
    pub fn of(&self, resource_type: &str) -> Option<&Block> {
        self.resource_schemas.get(resource_type).map(|nested| &nested.block)
    }
}

impl Block {
    /// The attribute or block that holds the API's field `key`.
    pub fn name_for(&self, key: &str) -> Option<&str> {
        let names = || self.attributes.keys().chain(self.block_types.keys());
        let found = names().find(|name| spells(key, name)).or_else(|| names().find(|name| corresponds(key, name)));
        found.map(String::as_str)
    }
}

/// Whether `name` is the provider's word for the API's `key`. A list of blocks is named in the singular.
pub(crate) fn corresponds(key: &str, name: &str) -> bool {
    let is_singular = |(plural, singular): &(&str, &str)| {
        key.strip_suffix(plural).zip(name.strip_suffix(singular)).is_some_and(|(key, name)| spells(key, name))
    };
    [("", ""), ("s", ""), ("es", ""), ("ies", "y")].iter().any(is_singular) || RENAMED.contains(&(key, name))
}

fn spells(camel: &str, snake: &str) -> bool {
    camel.bytes().map(|letter| letter.to_ascii_lowercase()).eq(snake.bytes().filter(|letter| *letter != b'_'))
}
