//! Tags as a map, and as a list of `key:value`.

use serde_json::Value;

use crate::engine::tfstate::{Tags, split_list_tag};
use crate::refusal::Refusal;

/// They are in the instance's record, which must stay small.
const TAG_BYTES: usize = 32 << 10;

pub fn check_tags(tags: &Tags) -> Result<(), Refusal> {
    if tags.contains_key("") {
        return Err(Refusal::invalid("a tag has an empty key; name it"));
    }
    if tags.iter().map(|(key, value)| key.len() + value.len() + 6).sum::<usize>() > TAG_BYTES {
        return Err(Refusal::invalid(format!("the tags pass the limit of {} KiB; remove some", TAG_BYTES >> 10)));
    }
    Ok(())
}

/// The tags in a map or a list. Anything else has none.
pub(super) fn read(value: &Value) -> Tags {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match value {
        Value::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key.clone(), text(value))).collect()
        }
        Value::Array(entries) => entries.iter().map(text).map(split_unless_computed).collect(),
        _ => Tags::new(),
    }
}

/// A colon after `${` may be part of an expression.
fn split_unless_computed(entry: String) -> (String, String) {
    Some(split_list_tag(&entry)).filter(|(key, _)| !key.contains("${")).unwrap_or((entry, String::new()))
}

pub(super) fn to_list(tags: Tags) -> Value {
    tags.into_iter().map(|(key, value)| if value.is_empty() { key } else { format!("{key}:{value}") }).collect()
}
