//! State format 3, written by Terraform 0.7 to 0.11.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Contents, Outputs, Resource, StateError, address, describe_flat};

#[derive(Deserialize)]
struct File {
    modules: Option<Vec<Module>>,
}

#[derive(Deserialize)]
struct Module {
    path: Vec<String>,
    outputs: Option<Outputs>,
    resources: Option<BTreeMap<String, Block>>,
}

#[derive(Deserialize)]
struct Block {
    primary: Option<Object>,
    deposed: Option<Vec<Object>>,
}

#[derive(Deserialize)]
struct Object {
    id: Option<String>,
    attributes: Option<BTreeMap<String, String>>,
    #[serde(default)]
    tainted: bool,
}

pub fn read(bytes: &[u8]) -> Result<Contents, StateError> {
    // The engine's `.terraform/terraform.tfstate` also says version 3, and has no modules.
    let modules = serde_json::from_slice::<File>(bytes)?.modules.ok_or(StateError::Missing("modules"))?;
    let mut contents = Contents::default();
    for module in modules {
        let path = module.path.iter().skip(1).map(|name| format!("module.{name}")).collect::<Vec<_>>().join(".");
        if path.is_empty() {
            contents.outputs = module.outputs.unwrap_or_default();
        }
        for (key, block) in module.resources.into_iter().flatten() {
            let (is_data, kind, name, index) = split_key(&key).ok_or_else(|| StateError::BadAddress(key.clone()))?;
            if is_data {
                continue;
            }
            let address = address::instance(&path, false, kind, name, &index);
            // The engine numbers deposed objects the same way when it upgrades the state.
            let deposed = block.deposed.into_iter().flatten().zip(1..).map(|(old, n)| (old, Some(format!("{n:08x}"))));
            for (object, deposed) in block.primary.map(|object| (object, None)).into_iter().chain(deposed) {
                let mut resource = Resource {
                    address: address.clone(),
                    r#type: kind.to_owned(),
                    id: object.id,
                    tainted: object.tainted,
                    deposed,
                    ..Resource::default()
                };
                describe_flat(&object.attributes.unwrap_or_default(), &mut resource);
                contents.resources.push(resource);
            }
        }
    }
    Ok(contents)
}

/// `[data.]TYPE.NAME[.INDEX]`
fn split_key(key: &str) -> Option<(bool, &str, &str, Value)> {
    let rest = key.strip_prefix("data.");
    match rest.unwrap_or(key).split('.').collect::<Vec<_>>()[..] {
        [kind, name] => Some((rest.is_some(), kind, name, Value::Null)),
        [kind, name, index] => Some((rest.is_some(), kind, name, index.parse::<u64>().ok()?.into())),
        _ => None,
    }
}
