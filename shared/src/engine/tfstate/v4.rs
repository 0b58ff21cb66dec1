//! State format 4, written since Terraform 0.12.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Contents, Outputs, Resource, StateError, Tags, address, describe_flat, split_list_tag};

#[derive(Deserialize)]
struct File {
    outputs: Option<Outputs>,
    resources: Option<Vec<Block>>,
}

#[derive(Deserialize)]
struct Block {
    module: Option<String>,
    mode: String,
    r#type: String,
    name: String,
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    #[serde(default)]
    index_key: Value,
    status: Option<String>,
    deposed: Option<String>,
    attributes: Option<Attributes>,
    attributes_flat: Option<BTreeMap<String, String>>,
    sensitive_attributes: Option<Vec<Vec<PathStep>>>,
}

/// The engine's sensitivity marks are incomplete, so only these attributes are ever shown.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Attributes {
    id: Value,
    arn: Value,
    tags: Value,
    tags_all: Value,
    labels: Value,
    effective_labels: Value,
    tag: Value,
}

#[derive(Deserialize)]
struct PathStep {
    value: Value,
}

pub fn read(bytes: &[u8]) -> Result<Contents, StateError> {
    let file: File = serde_json::from_slice(bytes)?;
    let mut contents = Contents { outputs: file.outputs.unwrap_or_default(), ..Contents::default() };
    for block in file.resources.into_iter().flatten().filter(|block| block.mode == "managed") {
        let module = block.module.unwrap_or_default();
        for instance in block.instances.iter().flatten() {
            let address = address::instance(&module, false, &block.r#type, &block.name, &instance.index_key);
            contents.resources.push(instance.describe(address, &block.r#type));
        }
    }
    Ok(contents)
}

impl Instance {
    fn describe(&self, address: String, kind: &str) -> Resource {
        let mut resource = Resource {
            address,
            r#type: kind.to_owned(),
            tainted: self.status.as_deref() == Some("tainted"),
            deposed: self.deposed.clone().filter(|key| !key.is_empty()),
            ..Resource::default()
        };
        if let Some(flat) = &self.attributes_flat {
            describe_flat(flat, &mut resource);
        }
        if let Some(attributes) = &self.attributes {
            resource.id = text(&attributes.id).filter(|_| !self.is_sensitive("id", None));
            resource.arn = text(&attributes.arn).filter(|_| !self.is_sensitive("arn", None));
            resource.tags = self.tags(attributes);
        }
        resource
    }

    fn tags(&self, attributes: &Attributes) -> Tags {
        const SOURCES: [&str; 5] = ["effective_labels", "labels", "tags_all", "tag", "tags"];
        let Attributes { effective_labels, labels, tags_all, tag, tags: own, .. } = attributes;
        let mut tags = BTreeMap::new();
        for (name, value) in SOURCES.into_iter().zip([effective_labels, labels, tags_all, tag, own]) {
            match value {
                Value::Object(map) => tags.extend(map.iter().filter_map(|(key, value)| {
                    // `tags_all` repeats `tags` without its marks.
                    let is_hidden = SOURCES.iter().any(|source| self.is_sensitive(source, Some(key)));
                    Some((key.clone(), if is_hidden { crate::mask::MASK.to_owned() } else { text(value)? }))
                })),
                Value::Array(list) if !self.is_sensitive(name, None) => {
                    let pair = |item: &Value| Some((text(&item["key"])?, text(&item["value"]).unwrap_or_default()));
                    let read = |item: &Value| item.as_str().map(split_list_tag).or_else(|| pair(item));
                    tags.extend(list.iter().filter_map(read));
                }
                _ => {}
            }
        }
        tags
    }

    /// Whether a mark covers that key of the attribute or, with no key, any part of it.
    fn is_sensitive(&self, attribute: &str, key: Option<&str>) -> bool {
        self.sensitive_attributes.iter().flatten().any(|path| match (&path[..], key) {
            ([], _) => true,
            ([first, second, ..], Some(key)) => {
                first.value == attribute && (second.value == key || second.value["value"] == key)
            }
            ([first, ..], _) => first.value == attribute,
        })
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
