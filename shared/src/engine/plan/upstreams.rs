//! What a plan gives to its dependants, and which other states it has read.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::shallow;
use crate::engine::place::Place;
use crate::engine::tfstate::{Output, Outputs};

/// The outputs as a plan will leave them.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedOutputs {
    pub known: Outputs,
    /// Those of which any part is known only after the apply.
    pub unknown: BTreeSet<String>,
}

/// One instance of a `terraform_remote_state`.
#[derive(Debug, PartialEq)]
pub struct RemoteRead {
    pub address: String,
    /// The backend's type, unless it is known only at the apply.
    pub kind: Option<String>,
    /// The same.
    pub place: Option<Place>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct File<'a> {
    planned_values: Values<'a>,
    prior_state: Prior<'a>,
    resource_changes: Vec<Resource<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Prior<'a> {
    values: Values<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Values<'a> {
    outputs: BTreeMap<String, &'a RawValue>,
    root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Module<'a> {
    resources: Vec<Resource<'a>>,
    child_modules: Vec<Module<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Resource<'a> {
    address: String,
    r#type: String,
    values: Option<&'a RawValue>,
    change: Option<&'a RawValue>,
}

fn remote_read(resource: &Resource) -> serde_json::Result<Option<RemoteRead>> {
    let Some(text) = resource.values.or(resource.change).filter(|_| resource.r#type == "terraform_remote_state") else {
        return Ok(None);
    };
    let found = serde_json::from_str(text.get()).or_else(|_| shallow::cut(text.get().as_bytes()))?;
    let values = if resource.change.is_some() { &found["after"] } else { &found };
    let is_known = |name: &str| !found["after_unknown"][name].to_string().contains("true");
    let kind = values["backend"].as_str().map(str::to_owned);
    let place = kind.as_deref().filter(|_| is_known("config") && is_known("workspace"));
    let place = place.map(|kind| Place::of(kind, &values["config"], values["workspace"].as_str().unwrap_or_default()));
    Ok((!values.is_null()).then(|| RemoteRead { address: resource.address.clone(), kind, place }))
}

/// From the engine's `show -json` of a plan.
pub fn read(json: &[u8]) -> serde_json::Result<(PlannedOutputs, Vec<RemoteRead>)> {
    let file: File = serde_json::from_slice(json)?;
    let mut outputs = PlannedOutputs::default();
    for (name, output) in file.planned_values.outputs {
        // One that is nested too deeply to read is passed on as unknown, and never in part.
        let output: Value = serde_json::from_str(output.get()).unwrap_or_default();
        match output.get("value") {
            None => drop(outputs.unknown.insert(name)),
            // No state keeps a null.
            Some(Value::Null) => {}
            Some(_) => drop(outputs.known.insert(name, Output::deserialize(output)?)),
        }
    }
    let (mut resources, mut modules) = (file.resource_changes, vec![file.prior_state.values.root_module]);
    while let Some(module) = modules.pop() {
        resources.extend(module.resources);
        modules.extend(module.child_modules);
    }
    let reads = resources.iter().filter_map(|resource| remote_read(resource).transpose());
    Ok((outputs, reads.collect::<Result<_, _>>()?))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plan_tells_its_outputs_and_each_state_that_it_reads_now_or_at_its_apply() {
        let (kind, config) = ("terraform_remote_state", json!({"key": "net"}));
        let deep = json!({"value": (0..150).fold(json!(1), |inner, _| json!([inner]))});
        let values = json!({"backend": "s3", "config": config, "outputs": deep});
        let known = json!({"address": "now", "type": kind, "values": values});
        let change = json!({"after": {"backend": "s3", "config": {}}, "after_unknown": {"config": {"key": true}}});
        let plan = json!({
            "planned_values": {"outputs": {"a": {"value": 1, "type": "number"}, "b": {}, "c": {"value": null}, "d": deep}},
            "prior_state": {"values": {"root_module": {"child_modules": [{"resources": [known]}]}}},
            "resource_changes": [{"address": "later", "type": kind, "change": change}, {"type": "other", "change": {}}],
        });
        let (outputs, reads) = read(plan.to_string().as_bytes()).unwrap();
        assert_eq!(json!([Vec::from_iter(outputs.known.keys()), outputs.unknown]), json!([["a"], ["b", "d"]]));
        let places = Vec::from_iter(reads.into_iter().map(|read| (read.address, read.place)));
        assert_eq!(places, [("later".into(), None), ("now".into(), Some(Place::of("s3", &config, "")))]);
    }
}
