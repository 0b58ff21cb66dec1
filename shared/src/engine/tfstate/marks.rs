//! The values that a state in format 4 marks as sensitive.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::mentions::blocks;
use crate::mask::marks::{copies, is_distinctive};

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(default)]
    mode: String,
    r#type: String,
    name: String,
    #[serde(default, borrow)]
    instances: Vec<Instance<'a>>,
}

#[derive(Deserialize)]
struct Instance<'a> {
    index_key: Option<Value>,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
    sensitive_attributes: Option<Vec<Vec<Value>>>,
    dependencies: Option<Vec<String>>,
}

/// The strings and numbers of one object.
#[derive(Default)]
pub struct Texts {
    pub marked: Vec<String>,
    pub open: Vec<String>,
}

impl Texts {
    /// Each path has the names and indexes that lead to a marked value.
    pub fn of<'a>(attributes: &Value, paths: impl Iterator<Item = Vec<&'a Value>>) -> Self {
        let marked = paths.map(|path| std::ptr::from_ref(path.into_iter().fold(attributes, step_into)));
        let (marked, mut texts) = (HashSet::<_>::from_iter(marked), Self::default());
        let mut pending = vec![(attributes, false)];
        while let Some((value, is_inside)) = pending.pop() {
            let is_marked = is_inside || marked.contains(&std::ptr::from_ref(value));
            let list = if is_marked { &mut texts.marked } else { &mut texts.open };
            match value {
                _ if !std::ptr::eq(without_type(value), value) => pending.push((without_type(value), is_marked)),
                Value::String(text) => list.push(text.clone()),
                Value::Number(number) => list.push(number.to_string()),
                Value::Array(items) => pending.extend(items.iter().map(|item| (item, is_marked))),
                Value::Object(entries) => pending.extend(entries.values().map(|item| (item, is_marked))),
                _ => {}
            }
        }
        texts
    }
}

impl Instance<'_> {
    fn has_marks(&self) -> bool {
        self.sensitive_attributes.as_ref().is_some_and(|paths| !paths.is_empty())
    }

    fn texts(&self) -> Texts {
        let attributes = self.attributes.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
        let paths = self.sensitive_attributes.iter().flatten();
        Texts::of(&attributes, paths.map(|path| path.iter().map(|step| without_type(&step["value"])).collect()))
    }
}

impl Block<'_> {
    /// How `dependencies` end. The modules before it are spelt differently there.
    fn name(&self) -> String {
        format!("{}.{}", self.r#type, self.name)
    }
}

/// The texts that are marked in the resources that `address` may name, or in all.
pub fn marked_texts(state: &[u8], address: Option<&str>) -> Vec<String> {
    let mut blocks = blocks::<Block>(state);
    blocks.retain(|block| address.is_none_or(|address| address.contains(&block.name())));
    let objects = blocks.iter().flat_map(|block| &block.instances).filter(|object| object.has_marks());
    objects.flat_map(|object| object.texts().marked).collect()
}

/// The marked values that are to be masked wherever they turn up.
///
/// Providers mark every parameter's value, though many are just the id of a network. So a value is public if an object
/// holds it openly and cannot have got it from a marked one. Data sources count only where they copy a value themselves.
pub fn private_texts(state: &[u8]) -> Vec<String> {
    let blocks = blocks::<Block>(state);
    let objects = || blocks.iter().flat_map(|block| block.instances.iter().map(move |object| (block, object)));
    let mut holders = HashMap::<String, HashSet<String>>::new();
    for (block, object) in objects().filter(|(_, object)| object.has_marks()) {
        let Texts { marked, open } = object.texts();
        let copied = copies(&marked, &open);
        for text in marked.into_iter().filter(|text| block.mode != "data" && is_distinctive(text)).chain(copied) {
            holders.entry(text).or_default().insert(block.name());
        }
    }
    for (block, object) in objects().filter(|(block, _)| block.mode != "data") {
        if holders.is_empty() {
            break;
        }
        // The engine lets no sensitive value be a key.
        if let Some(Value::String(key)) = &object.index_key {
            holders.remove(key);
        }
        let is_related = |names: &HashSet<String>| {
            let mut dependencies = object.dependencies.iter().flatten();
            names.contains(&block.name()) || dependencies.any(|address| names.contains(type_and_name(address)))
        };
        for text in object.texts().open {
            if holders.get(&text).is_some_and(|names| !is_related(names)) {
                holders.remove(&text);
            }
        }
    }
    holders.into_keys().collect()
}

fn type_and_name(address: &str) -> &str {
    address.rmatch_indices('.').nth(1).map_or(address, |(dot, _)| &address[dot + 1..])
}

/// A step that leads nowhere, as one into a set does, stays at the value around it.
fn step_into<'a>(value: &'a Value, key: &Value) -> &'a Value {
    let value = without_type(value);
    let inner = key.as_u64().map_or_else(|| value.get(key.as_str()?), |index| value.get(index as usize));
    inner.unwrap_or(value)
}

/// A value of no fixed type is stored beside its type.
fn without_type(value: &Value) -> &Value {
    let is_type = |kind: &Value| kind.is_array() || ["string", "number", "bool"].iter().any(|name| kind == name);
    let is_wrapped = value.as_object().is_some_and(|object| object.len() == 2 && is_type(&value["type"]));
    value.get("value").filter(|_| is_wrapped).unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(objects: &[(&str, Value, &str, &[&str])]) -> Vec<u8> {
        let block = |(name, attributes, marked, dependencies): &(&str, Value, &str, &[&str])| {
            let marks = Vec::from_iter(marked.split_whitespace().map(|name| json!([{"value": name}])));
            let object = json!({"attributes": attributes, "sensitive_attributes": marks, "dependencies": dependencies});
            json!({"mode": "managed", "type": "t", "name": name, "instances": [object]})
        };
        json!({"resources": Vec::from_iter(objects.iter().map(block))}).to_string().into_bytes()
    }

    #[test]
    fn marks_lead_through_typed_values() {
        let input = json!({"value": {"user": "open", "keys": ["plain", "hidden"]}, "type": ["object", {}]});
        let path = json!([{"value": "input"}, {"value": "keys"}, {"value": {"value": 1, "type": "number"}}]);
        let state = json!({"resources": [{
            "type": "t", "name": "a", "instances": [{"attributes": {"input": input}, "sensitive_attributes": [path]}],
        }]});
        let state = state.to_string().into_bytes();
        assert_eq!(marked_texts(&state, Some("module.m.t.a[0]")), ["hidden"]);
        assert_eq!(marked_texts(&state, Some("t.b")), [""; 0]);
    }

    #[test]
    fn a_copy_stays_private_and_an_id_in_a_parameter_stays_public() {
        let mut private = private_texts(&state(&[
            ("network", json!({"id": "vpc-12345678"}), "", &[]),
            ("parameter", json!({"value": "vpc-12345678", "name": "/prod/vpc"}), "value", &["t.network"]),
            ("stage", json!({"value": "prod", "name": "/prod/stage"}), "value", &[]),
            ("password", json!({"result": "generated-one"}), "result", &[]),
            ("user", json!({"echo": "generated-one"}), "", &["module.m.t.password"]),
            ("pin", json!({"input": 4821, "output": 4821}), "input", &[]),
        ]));
        private.sort();
        assert_eq!(private, ["4821", "generated-one"]);
    }
}
