//! The engine allows values that are nested more deeply than a tree can be read, and they must not fail a plan.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Result, Value};

use crate::mask::MASK;

/// The parser stops at 128.
const MOST_LEVELS: usize = 100;

/// Masks whatever lies too deep. It reads a text once for each level above it, so try the whole first.
pub fn cut(json: &[u8]) -> Result<Value> {
    keep(serde_json::from_slice(json)?, MOST_LEVELS)
}

fn keep(raw: &RawValue, levels: usize) -> Result<Value> {
    let text = raw.get();
    match text.as_bytes().first() {
        Some(b'[' | b'{') if levels == 0 => Ok(MASK.into()),
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(|item| keep(item, levels - 1)).collect()
        }
        Some(b'{') => {
            let entries: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            entries.into_iter().map(|(key, item)| Ok((key, keep(item, levels - 1)?))).collect()
        }
        _ => serde_json::from_str(text),
    }
}
