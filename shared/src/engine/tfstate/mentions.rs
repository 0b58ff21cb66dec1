//! What a state in format 4 mentions, beyond what is shown of it. One that cannot be read mentions nothing.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use crate::formats::leaves;

pub(super) fn blocks<'a, Block: Deserialize<'a>>(state: &'a [u8]) -> Vec<Block> {
    #[derive(Deserialize)]
    struct File<Block> {
        resources: Vec<Block>,
    }
    serde_json::from_slice::<File<Block>>(state).map(|file| file.resources).unwrap_or_default()
}

#[derive(Deserialize)]
struct Block {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn providers_give_their_hosts_and_attributes_their_texts() {
        let state = json!({"resources": [{
            "provider": "module.m.provider[\"example.com/a/t\"].alias",
            "instances": [{"attributes": {"input": ["open"]}}],
        }]});
        let state = state.to_string().into_bytes();
        assert_eq!(Vec::from_iter(registries(&state)), ["example.com"]);
        assert_eq!(Vec::from_iter(texts(&state)), ["open"]);
    }
}
