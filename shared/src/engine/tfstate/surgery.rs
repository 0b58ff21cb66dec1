//! The edits of a state that the engine has no command for: making room to import a replacement.

use serde_json::Value;

use super::{StateError, address};
use crate::digest::sha256;

/// The engine imports to no address that has an object, even a deposed one. So those wait under a name with this
/// ending, where a crash leaves them known, and the next apply destroys them all the same.
const PARKED: &str = "_replaced_in_recovery";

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
    edit(state, |blocks| {
        let (block, mut objects) = blocks.iter_mut().find_map(|block| {
            let all = block["instances"].as_array()?.clone();
            let (found, rest): (Vec<_>, Vec<_>) =
                all.into_iter().partition(|object| address_of(block, object) == wanted);
            block["instances"] = rest.into();
            (!found.is_empty()).then(|| (block.clone(), found))
        })?;
        let is_deposed = |object: &Value| object["deposed"].as_str().is_some_and(|key| !key.is_empty());
        objects.retain(|object| old == OldObject::Deposed || is_deposed(object));
        for object in objects.iter_mut().filter(|object| !is_deposed(object)).filter_map(Value::as_object_mut) {
            object.insert("deposed".into(), sha256(state)[..8].into());
        }
        let name = format!("{}{PARKED}", block["name"].as_str()?);
        add(blocks, block, name, objects)
    })
}

/// Returns what [`vacate`] moved aside to its own address. Returns nothing when there is none.
pub fn restore_deposed(state: &[u8]) -> Result<Option<Vec<u8>>, StateError> {
    edit(state, |blocks| {
        let own_name = |block: &Value| Some(block["name"].as_str()?.strip_suffix(PARKED)?.to_owned());
        let parked = Vec::from_iter(blocks.extract_if(.., |block| own_name(block).is_some()));
        parked.first()?;
        parked
            .iter()
            .try_for_each(|block| add(blocks, block.clone(), own_name(block)?, block["instances"].as_array()?.clone()))
    })
}

fn edit(state: &[u8], change: impl FnOnce(&mut Vec<Value>) -> Option<()>) -> Result<Option<Vec<u8>>, StateError> {
    let mut file: Value = serde_json::from_slice(state)?;
    let serial = file["serial"].as_u64().ok_or(StateError::Missing("serial"))?;
    if file["resources"].as_array_mut().and_then(change).is_none() {
        return Ok(None);
    }
    file["serial"] = serial.saturating_add(1).into();
    Ok(Some(format!("{file:#}\n").into_bytes()))
}

fn address_of(block: &Value, object: &Value) -> String {
    let field = |name: &str| block[name].as_str().unwrap_or_default();
    address::instance(field("module"), field("mode") == "data", field("type"), field("name"), &object["index_key"])
}

/// Puts `objects` in the block that is like `model` but for its name.
fn add(blocks: &mut Vec<Value>, mut model: Value, name: String, objects: Vec<Value>) -> Option<()> {
    (model["name"], model["instances"]) = (name.into(), Value::Array(Vec::new()));
    let is_same = |block: &Value| address_of(block, &Value::Null) == address_of(&model, &Value::Null);
    let position = blocks.iter().position(is_same).unwrap_or(blocks.len());
    if position == blocks.len() {
        blocks.push(model);
    }
    blocks[position]["instances"].as_array_mut()?.extend(objects);
    blocks.retain(|block| block["instances"].as_array().is_some_and(|objects| !objects.is_empty()));
    Some(())
}
