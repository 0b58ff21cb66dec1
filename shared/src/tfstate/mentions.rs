//! What a state in format 4 mentions, beyond what is shown of it. One that cannot be read mentions nothing.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::variables::leaves;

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

/// Visits every string, number and key of any JSON, without holding more than one of them.
pub fn each_text(state: &[u8], visit: &mut dyn FnMut(&str)) {
    let _ = Texts(visit).deserialize(&mut serde_json::Deserializer::from_slice(state));
}

struct Texts<'a>(&'a mut dyn FnMut(&str));

impl<'de> DeserializeSeed<'de> for Texts<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Texts<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        (self.0)(text);
        Ok(())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Texts(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(Texts(self.0))?.is_some() {
            entries.next_value_seed(Texts(self.0))?;
        }
        Ok(())
    }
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
