//! What a state in format 4 mentions, beyond what is shown of it. One that cannot be read mentions nothing.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::variables::leaves;

fn blocks<Block: DeserializeOwned>(state: &[u8]) -> Vec<Block> {
    #[derive(Deserialize)]
    struct File<Block> {
        resources: Vec<Block>,
    }
    serde_json::from_slice::<File<Block>>(state).map(|file| file.resources).unwrap_or_default()
}

#[derive(Deserialize)]
struct Block {
    r#type: String,
    name: String,
    #[serde(default)]
    instances: Vec<Value>,
}

/// The hosts in the addresses of its providers.
pub fn registries(state: &[u8]) -> BTreeSet<String> {
    #[derive(Deserialize)]
    struct Block {
        provider: Option<String>,
    }
    let host = |block: Block| Some(block.provider?.split_once("provider[\"")?.1.split_once('/')?.0.to_owned());
    blocks(state).into_iter().filter_map(host).collect()
}

/// Every text in the attributes of its resources and data sources.
pub fn texts(state: &[u8]) -> impl Iterator<Item = String> {
    let objects = blocks::<Block>(state).into_iter().flat_map(|block| block.instances);
    objects.flat_map(|object| leaves::of_json(&object["attributes"]))
}

/// The texts that are marked sensitive in the resources that `address` may name, or in all.
pub fn marked_texts(state: &[u8], address: Option<&str>) -> Vec<String> {
    let mut blocks = blocks::<Block>(state);
    blocks.retain(|block| address.is_none_or(|address| address.contains(&format!("{}.{}", block.r#type, block.name))));
    let mut texts = Vec::new();
    for object in blocks.iter().flat_map(|block| &block.instances) {
        for path in object["sensitive_attributes"].as_array().into_iter().flatten() {
            let marked = path.as_array().into_iter().flatten().fold(&object["attributes"], step_into);
            texts.extend(leaves::of_json(without_type(marked)));
        }
    }
    texts
}

/// A step that leads nowhere, as one into a set does, stays at the value around it.
fn step_into<'a>(value: &'a Value, step: &Value) -> &'a Value {
    let (value, key) = (without_type(value), without_type(&step["value"]));
    let inner = key.as_u64().map_or_else(|| value.get(key.as_str()?), |index| value.get(index as usize));
    inner.unwrap_or(value)
}

/// A value of no fixed type is stored beside its type.
fn without_type(value: &Value) -> &Value {
    let is_wrapped = value.as_object().is_some_and(|object| object.len() == 2 && object.contains_key("type"));
    value.get("value").filter(|_| is_wrapped).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_lead_through_typed_values_and_providers_give_their_hosts() {
        let input = json!({"value": {"user": "open", "keys": ["plain", "hidden"]}, "type": ["object", {}]});
        let path = json!([{"value": "input"}, {"value": "keys"}, {"value": {"value": 1, "type": "number"}}]);
        let state = json!({"resources": [{
            "type": "t", "name": "a", "provider": "module.m.provider[\"example.com/a/t\"].alias",
            "instances": [{"attributes": {"input": input}, "sensitive_attributes": [path]}],
        }]});
        let state = state.to_string().into_bytes();
        assert_eq!(marked_texts(&state, Some("module.m.t.a[0]")), ["hidden"]);
        assert_eq!(marked_texts(&state, Some("t.b")), [""; 0]);
        assert_eq!(Vec::from_iter(registries(&state)), ["example.com"]);
        assert!(texts(&state).any(|text| text == "open"));
    }
}
