//! The calls that a saved plan will make.

use std::collections::HashMap;

use furrow_shared::model::is_built_in;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// The part of a plan's JSON that the journal needs. It holds secrets in clear.
#[derive(Default)]
pub struct Planned {
    pub(crate) changes: Vec<Change>,
    pub(crate) steps: Vec<Step>,
    configuration: Value,
}

#[derive(Serialize, Deserialize)]
struct File<Changes, Configuration> {
    #[serde(default)]
    resource_changes: Changes,
    configuration: Option<Configuration>,
}

#[derive(Deserialize)]
pub(crate) struct Change {
    pub address: String,
    #[serde(default)]
    pub module_address: String,
    pub r#type: String,
    pub name: String,
    pub index: Option<Value>,
    pub deposed: Option<String>,
    pub provider_name: String,
    pub change: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Values {
    pub actions: Vec<String>,
    pub before: Value,
    pub after: Value,
    pub after_sensitive: Value,
}

/// One call. A replacement is two.
pub(crate) struct Step {
    pub change: usize,
    pub verb: Verb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Verb {
    Create,
    Update,
    Delete,
}

impl Verb {
    pub fn named(word: &str) -> Option<Self> {
        match word {
            "create" => Some(Self::Create),
            "update" => Some(Self::Update),
            "delete" => Some(Self::Delete),
            _ => None,
        }
    }
}

impl Planned {
    /// Cuts the engine's `show -json` down to what [`Self::read`] needs.
    pub fn extract(json: &[u8]) -> serde_json::Result<Vec<u8>> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            mode: &'a str,
            change: Actions,
        }
        #[derive(Deserialize)]
        struct Actions {
            actions: Vec<String>,
        }
        let mut file: File<Vec<&RawValue>, &RawValue> = serde_json::from_slice(json)?;
        let acts = |found: Outline| found.mode == "managed" && found.change.actions != ["no-op"];
        file.resource_changes.retain(|entry| serde_json::from_str(entry.get()).is_ok_and(acts));
        serde_json::to_vec(&file)
    }

    pub fn read(extract: &[u8]) -> serde_json::Result<Self> {
        let File::<Vec<Change>, Value> { resource_changes: changes, configuration } = serde_json::from_slice(extract)?;
        let proxied = changes.iter().enumerate().filter(|(_, change)| !is_built_in(&change.r#type));
        let steps = proxied.flat_map(|(change, found)| {
            found.change.actions.iter().filter_map(move |word| Some(Step { change, verb: Verb::named(word)? }))
        });
        Ok(Self { steps: steps.collect(), changes, configuration: configuration.unwrap_or_default() })
    }

    pub fn has_calls(&self) -> bool {
        !self.steps.is_empty()
    }

    pub(crate) fn change(&self, step: usize) -> &Change {
        &self.changes[self.steps[step].change]
    }

    /// As a state names them, by the address of each resource in the configuration.
    pub(crate) fn providers(&self) -> HashMap<String, String> {
        let (mut found, mut modules) = (HashMap::new(), vec![(String::new(), &self.configuration["root_module"])]);
        while let Some((prefix, module)) = modules.pop() {
            for resource in module["resources"].as_array().into_iter().flatten() {
                let provider = &self.configuration["provider_config"]
                    [resource["provider_config_key"].as_str().unwrap_or_default()];
                let (Some(address), Some(name)) = (resource["address"].as_str(), provider["full_name"].as_str()) else {
                    continue;
                };
                // A module that merely requires a provider is listed too, and inherits its caller's.
                let owner = provider["module_address"].as_str().filter(|_| provider["expressions"].is_object());
                let owner = owner.map_or(String::new(), |owner| format!("{owner}."));
                let alias = provider["alias"].as_str().map_or(String::new(), |alias| format!(".{alias}"));
                found.insert(format!("{prefix}{address}"), format!("{owner}provider[\"{name}\"]{alias}"));
            }
            let calls = module["module_calls"].as_object().into_iter().flatten();
            modules.extend(calls.map(|(name, call)| (format!("{prefix}module.{name}."), &call["module"])));
        }
        found
    }
}

impl Change {
    /// The names of the module calls that lead to it, without their keys.
    pub fn module_path(&self) -> Vec<String> {
        // Every second part is an instance's key, once the quotes inside those are out of the way.
        let address = self.module_address.replace("\\\\", "").replace("\\\"", "");
        let outside: String = address.split('"').step_by(2).collect();
        let calls = outside.split('.').skip(1).step_by(2);
        calls.map(|call| call.split_once('[').map_or(call, |(name, _)| name).to_owned()).collect()
    }
}
