//! YAML 1.1, as OPA reads it: with merge keys, with `yes` for true, and with text for every key.

use std::collections::BTreeMap;

use furrow_shared::formats::document::{self, DocumentError, Node};
use regorus::Value;

pub fn parse(text: &str) -> Result<Value, DocumentError> {
    document::parse(text.as_bytes()).map(|root| resolve(&root))
}

fn resolve(node: &Node) -> Value {
    match &node.value {
        document::Value::Null => Value::Null,
        document::Value::Scalar { text, quoted } => {
            Some(text).filter(|_| !quoted).and_then(|text| typed(text)).unwrap_or_else(|| text.as_str().into())
        }
        document::Value::List(items) => Vec::from_iter(items.iter().map(resolve)).into(),
        document::Value::Map(entries) => {
            BTreeMap::from_iter(entries.iter().map(|(key, item)| (Value::from(key.as_str()), resolve(item)))).into()
        }
    }
}

fn typed(text: &str) -> Option<Value> {
    for (words, value) in
        [("y Y yes Yes YES true True TRUE on On ON", true), ("n N no No NO false False FALSE off Off OFF", false)]
    {
        if words.split(' ').any(|word| word == text) {
            return Some(value.into());
        }
    }
    let digits = Some(text.replace('_', "")).filter(|_| !text.starts_with('_'))?;
    let prefixes = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let whole = prefixes.iter().find_map(|(prefix, radix)| {
        i64::from_str_radix(
            digits.strip_prefix(prefix).filter(|it| prefix.is_empty() || !it.starts_with(['-', '+']))?,
            *radix,
        )
        .ok()
    });
    whole.map(Value::from).or_else(|| digits.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::from))
}
