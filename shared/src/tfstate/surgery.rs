//! The one edit of a state that the engine has no command for.

use serde_json::Value;

use super::{StateError, address};
use crate::digest::sha256;

/// What became of the object that a killed apply was replacing.
#[derive(Clone, Copy, PartialEq)]
pub enum OldObject {
    /// It was destroyed before its replacement was made.
    Gone,
    /// It may still exist, so it stays in the state for the next apply to destroy.
    Deposed,
}

/// Frees `wanted` for an import. Returns nothing when the address is free already.
pub fn vacate(state: &[u8], wanted: &str, old: OldObject) -> Result<Option<Vec<u8>>, StateError> {
    let mut file: Value = serde_json::from_slice(state)?;
    let serial = file["serial"].as_u64().ok_or(StateError::Missing("serial"))?;
    for block in file["resources"].as_array_mut().into_iter().flatten() {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        let is_wanted = |instance: &Value| {
            let is_data = field("mode") == "data";
            let key = &instance["index_key"];
            instance["deposed"].as_str().is_none_or(str::is_empty)
                && address::instance(Some(field("module")), is_data, field("type"), field("name"), key) == wanted
        };
        let Some(position) = block["instances"].as_array().and_then(|all| all.iter().position(is_wanted)) else {
            continue;
        };
        let Some(instances) = block["instances"].as_array_mut() else { continue };
        match (old, instances[position].as_object_mut()) {
            (OldObject::Deposed, Some(instance)) => drop(instance.insert("deposed".into(), sha256(state)[..8].into())),
            _ => drop(instances.remove(position)),
        }
        file["serial"] = serial.saturating_add(1).into();
        return Ok(Some(format!("{file:#}\n").into_bytes()));
    }
    Ok(None)
}
