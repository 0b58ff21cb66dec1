//! The engine's `show -json` of a plan, fit for readers and policies.
//!
//! It keeps its shape. Actions, types and names are never masked, or a secret that spelt `delete` would hide from a
//! policy what the plan does.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::attributes::has_mark;
use super::shallow;
use crate::formats::leaves;
use crate::mask::{MASK, Masker, marks};

/// Their texts are the engine's own words, or names from the source.
const WORDS: &str = "actions action_reason action_trigger_event alias depends_on deposed format_version full_name kind \
    mode name provider_config_key provider_name reason references status terraform_version timestamp type";
const ADDRESSES: &str = "address previous_address module_address resource to_display triggering_resource_address";
/// Each holds a resource's attributes, or has their shape.
const ATTRIBUTES: &str = "before after after_unknown before_sensitive after_sensitive sensitive_values";
/// A plan has no schema of a provider's own arguments, so those that hold a credential are told by their names.
const CREDENTIALS: [&str; 8] = ["password", "secret", "token", "key", "credential", "certificate", "auth", "header"];

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

#[derive(Deserialize)]
struct Marked {
    address: String,
    r#type: String,
    name: String,
    deposed: Option<String>,
    change: Marks,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Marks {
    actions: Vec<String>,
    before_sensitive: Value,
    after_sensitive: Value,
}

struct Hider {
    masker: Masker,
    /// By address. Only a change has the marks that come from a provider's schema in every engine.
    marks: HashMap<String, Marks>,
    /// The marked arguments of each resource block, by its type and name.
    arguments: HashMap<(String, String), HashSet<String>>,
    /// If set, no other resource is kept.
    only: Option<HashSet<String>>,
}

/// With `only_changes` it leaves out the resources that stay as they are, which would be a state in clear.
pub fn mask(json: &[u8], masker: &Masker, only_changes: bool) -> serde_json::Result<String> {
    mask_sections(json, masker, only_changes)
        .or_else(|_| mask_sections(&serde_json::to_vec(&shallow::cut(json)?)?, masker, only_changes))
}

fn mask_sections(json: &[u8], masker: &Masker, only_changes: bool) -> serde_json::Result<String> {
    let sections: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
    let section = |name: &str| sections.get(name).map_or("null", |raw| raw.get());
    let changes: Option<Vec<Marked>> = serde_json::from_str(section("resource_changes"))?;
    let mut hider = Hider::new(changes.unwrap_or_default(), masker.clone(), only_changes);
    hider.learn_outputs(&serde_json::from_str::<Value>(section("output_changes"))?);
    let mut configuration = serde_json::from_str::<Value>(section("configuration"))?;
    hider.hide_constants(&mut configuration);

    let mut masked = BTreeMap::new();
    // One section at a time, because a tree takes ten times the memory of its text.
    for (name, raw) in &sections {
        let mut value = if name == "configuration" { configuration.clone() } else { serde_json::from_str(raw.get())? };
        match name.as_str() {
            "variables" => hide_variables(&mut value, &configuration["root_module"]["variables"]),
            "planned_values" | "prior_state" => hider.hide_values(&mut value),
            "output_changes" => entries(&mut value).for_each(|(_, change)| hide_change(change)),
            "resource_changes" | "resource_drift" => hider.hide_changes(&mut value),
            "deferred_changes" => {
                items(&mut value).filter_map(|it| it.pointer_mut("/resource_change/change")).for_each(hide_change)
            }
            _ => {}
        }
        hider.mask_texts(name, &mut value);
        masked.insert(name, to_raw_value(&value)?);
    }
    serde_json::to_string(&masked)
}

fn entries(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flatten()
}

fn items(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    value.as_array_mut().into_iter().flatten()
}

/// A null stays, so that a policy can tell whether a password is set.
fn hide(value: &mut Value, marks: &Value, hidden: &mut Vec<Value>) {
    match marks {
        Value::Bool(true) if !value.is_null() => hidden.push(std::mem::replace(value, MASK.into())),
        Value::Array(marks) => items(value).zip(marks).for_each(|(item, marks)| hide(item, marks, hidden)),
        Value::Object(_) => entries(value).for_each(|(key, item)| hide(item, &marks[key], hidden)),
        _ => {}
    }
}

fn hide_field(parent: &mut Value, field: &str) {
    if let Some(value) = parent.get_mut(field) {
        hide(value, &true.into(), &mut Vec::new());
    }
}

/// A provider may copy a marked value into an attribute with no mark, as `terraform_data` does into `output`.
fn hide_with_copies(mut sides: Vec<(&mut Value, Vec<&Value>)>) {
    let mut hidden = Vec::new();
    for (value, all_marks) in &mut sides {
        all_marks.iter().for_each(|marks| hide(value, marks, &mut hidden));
    }
    if hidden.is_empty() {
        return;
    }
    let marked = Vec::from_iter(hidden.iter().flat_map(leaves::of_json).filter(|text| !text.is_empty()));
    let open = Vec::from_iter(sides.iter().flat_map(|(value, _)| leaves::of_json(value)));
    let masker = Masker::new(marks::copies(&marked, &open).into_iter().filter(|text| marks::is_distinctive(text)));
    // A copy of a whole map would still show its keys.
    let maps = hidden.iter().filter(|value| value.as_object().is_some_and(|map| !map.is_empty()));
    let (whole, maps) = (HashSet::from_iter(marked), HashSet::from_iter(maps));
    for (value, _) in sides {
        hide_copies(value, &whole, &maps, &masker);
    }
}

fn hide_copies(value: &mut Value, whole: &HashSet<String>, maps: &HashSet<&Value>, masker: &Masker) {
    match value {
        Value::Object(_) if maps.contains(&*value) => *value = MASK.into(),
        Value::String(text) if whole.contains(text) => *value = MASK.into(),
        Value::Number(number) if whole.contains(number.as_str()) => *value = MASK.into(),
        Value::String(_) => masker.mask_json(value),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_copies(item, whole, maps, masker)),
        Value::Object(entries) => entries.values_mut().for_each(|item| hide_copies(item, whole, maps, masker)),
        _ => {}
    }
}

/// The keys of a marked map are as secret as its values.
fn flatten_unknowns(unknown: &mut Value, marks: &Value) {
    match marks {
        Value::Bool(true) => *unknown = has_mark(unknown).into(),
        Value::Array(marks) => items(unknown).zip(marks).for_each(|(item, marks)| flatten_unknowns(item, marks)),
        Value::Object(_) => entries(unknown).for_each(|(key, item)| flatten_unknowns(item, &marks[key])),
        _ => {}
    }
}

/// As in the plan's text, a mark on either side hides both.
fn hide_change(change: &mut Value) {
    let marks = ["before_sensitive", "after_sensitive"].map(|side| change[side].clone());
    if let Some(unknown) = change.get_mut("after_unknown") {
        flatten_unknowns(unknown, &marks[1]);
    }
    let sides = entries(change).filter(|(side, _)| matches!(side.as_str(), "before" | "after"));
    hide_with_copies(sides.map(|(_, value)| (value, Vec::from_iter(&marks))).collect());
}

fn hide_variables(values: &mut Value, declared: &Value) {
    let sensitive = entries(values).filter(|(name, _)| declared[*name]["sensitive"] == true);
    sensitive.for_each(|(_, variable)| hide_field(variable, "value"));
}

/// Hides the constants in and below the arguments that `is_secret` chooses, at any depth.
fn hide_arguments(expressions: &mut Value, is_secret: &dyn Fn(&str) -> bool, is_inside: bool) {
    for item in items(expressions) {
        hide_arguments(item, is_secret, is_inside);
    }
    for (key, value) in entries(expressions) {
        let is_inside = is_inside || is_secret(key);
        match key.as_str() {
            "references" => {}
            "constant_value" if is_inside => hide(value, &true.into(), &mut Vec::new()),
            _ if is_inside && (value.is_string() || value.is_number()) => *value = MASK.into(),
            _ => hide_arguments(value, is_secret, is_inside),
        }
    }
}

/// The last key on the way to each mark.
fn marked_keys(marks: &Value, key: &str, found: &mut HashSet<String>) {
    match marks {
        Value::Bool(true) => drop(found.insert(key.to_owned())),
        Value::Array(items) => items.iter().for_each(|item| marked_keys(item, key, found)),
        Value::Object(entries) => entries.iter().for_each(|(key, item)| marked_keys(item, key, found)),
        _ => {}
    }
}

impl Hider {
    fn new(changes: Vec<Marked>, masker: Masker, only_changes: bool) -> Self {
        let changed = changes.iter().filter(|it| it.change.actions != ["no-op"]).map(|it| it.address.clone());
        let only = only_changes.then(|| changed.collect());
        let mut hider = Self { masker, marks: HashMap::new(), arguments: HashMap::new(), only };
        for Marked { address, r#type, name, deposed, change } in changes {
            let arguments = hider.arguments.entry((r#type, name)).or_default();
            [&change.before_sensitive, &change.after_sensitive].iter().for_each(|it| marked_keys(it, "", arguments));
            if deposed.is_none() {
                hider.marks.insert(address, change);
            }
        }
        hider
    }

    /// A sensitive output is often the only sign that an attribute is a secret. One that is a whole object has hosts and
    /// regions too, which policies need.
    fn learn_outputs(&mut self, changes: &Value) {
        let changes = changes.as_object().into_iter().flat_map(Map::values);
        let sensitive = changes.filter(|it| it["before_sensitive"] == true || it["after_sensitive"] == true);
        let texts = sensitive.flat_map(|it| [&it["before"], &it["after"]]).filter_map(Value::as_str);
        self.masker.add_marked(&Vec::from_iter(texts.filter(|text| marks::is_distinctive(text)).map(str::to_owned)));
    }

    fn keep_chosen(&self, resources: &mut Value) {
        if let Some((resources, only)) = resources.as_array_mut().zip(self.only.as_ref()) {
            resources.retain(|resource| resource["address"].as_str().is_some_and(|address| only.contains(address)));
        }
    }

    fn hide_changes(&self, resources: &mut Value) {
        self.keep_chosen(resources);
        items(resources).filter_map(|resource| resource.get_mut("change")).for_each(hide_change);
    }

    fn hide_values(&self, values: &mut Value) {
        for (key, value) in entries(values) {
            match key.as_str() {
                "outputs" => {
                    let sensitive = entries(value).filter(|(_, output)| output["sensitive"] == true);
                    sensitive.for_each(|(_, output)| ["value", "type"].iter().for_each(|it| hide_output(output, it)));
                }
                "values" | "root_module" => self.hide_values(value),
                "child_modules" => items(value).for_each(|module| self.hide_values(module)),
                "resources" => {
                    self.keep_chosen(value);
                    items(value).for_each(|resource| self.hide_resource(resource));
                }
                _ => {}
            }
        }
    }

    fn hide_resource(&self, resource: &mut Value) {
        let own = resource["sensitive_values"].clone();
        let of_change = resource["address"].as_str().and_then(|address| self.marks.get(address));
        let marks = of_change.into_iter().flat_map(|it| [&it.before_sensitive, &it.after_sensitive]);
        if let Some(values) = resource.get_mut("values") {
            hide_with_copies(vec![(values, marks.chain([&own]).collect())]);
        }
    }

    /// The values that the source spells out.
    fn hide_constants(&self, configuration: &mut Value) {
        let is_credential = |key: &str| CREDENTIALS.iter().any(|word| key.to_lowercase().contains(word));
        for (key, value) in entries(configuration) {
            match key.as_str() {
                "provider_config" => {
                    let all = entries(value).filter_map(|(_, provider)| provider.get_mut("expressions"));
                    all.for_each(|expressions| hide_arguments(expressions, &is_credential, false));
                }
                "root_module" | "module" => self.hide_constants(value),
                "variables" => {
                    let sensitive = entries(value).filter(|(_, variable)| variable["sensitive"] == true);
                    sensitive.for_each(|(_, variable)| hide_field(variable, "default"));
                }
                "outputs" => {
                    let sensitive = entries(value).filter(|(_, output)| output["sensitive"] == true);
                    let expressions = sensitive.filter_map(|(_, output)| output.get_mut("expression"));
                    expressions.for_each(|expression| hide_field(expression, "constant_value"));
                }
                "module_calls" => entries(value).for_each(|(_, call)| self.hide_call(call)),
                "resources" => items(value).for_each(|resource| self.hide_block(resource)),
                _ => {}
            }
        }
    }

    fn hide_call(&self, call: &mut Value) {
        let declared = call["module"]["variables"].clone();
        let given = call.get_mut("expressions").into_iter().flat_map(entries);
        let sensitive = given.filter(|(name, _)| declared[*name]["sensitive"] == true);
        sensitive.for_each(|(_, expression)| hide_field(expression, "constant_value"));
        self.hide_constants(call);
    }

    fn hide_block(&self, resource: &mut Value) {
        let [kind, name] = ["type", "name"].map(|key| resource[key].as_str().unwrap_or_default().to_owned());
        let marked = self.arguments.get(&(kind, name));
        // A block with no instance has no marks.
        let is_secret = |key: &str| match marked {
            Some(marked) => marked.contains(key),
            None => CREDENTIALS[..3].iter().any(|word| key.contains(word)),
        };
        if let Some(expressions) = resource.get_mut("expressions") {
            hide_arguments(expressions, &is_secret, false);
        }
    }

    /// Masks the run's known secrets in the value of `key`.
    fn mask_texts(&self, key: &str, value: &mut Value) {
        if let (Some(marks), Some(values)) = (value.get("config_sensitive").cloned(), value.get_mut("config_values")) {
            hide(values, &marks, &mut Vec::new());
        }
        let is_resource = value.get("address").is_some();
        match value {
            Value::String(_) if is_among(WORDS, key) => {}
            Value::String(address) if is_among(ADDRESSES, key) => self.masker.mask_address(address),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_texts(key, item)),
            Value::Object(fields) if key == "output_changes" => {
                let sides = fields.values_mut().flat_map(entries).filter(|(side, _)| *side != "actions");
                sides.for_each(|(_, value)| self.masker.mask_json(value));
            }
            Value::Object(fields) => {
                for (inner, value) in fields {
                    match inner.as_str() {
                        _ if is_among(ATTRIBUTES, inner) || (is_resource && inner == "values") => {
                            match value.as_object_mut() {
                                Some(attributes) => attributes.values_mut().for_each(|it| self.masker.mask_json(it)),
                                None => self.masker.mask_json(value),
                            }
                        }
                        "value" | "constant_value" | "default" | "config_values" | "identity" | "before_identity"
                        | "after_identity" | "importing" => self.mask_named(key, value),
                        "type" if !value.is_string() => self.mask_named(key, value),
                        _ => self.mask_texts(inner, value),
                    }
                }
            }
            Value::Number(_) if !matches!(key, "index" | "replace_paths") => {}
            other => self.masker.mask_json(other),
        }
    }

    /// An argument, a variable or an output may be called `value` or `type` too, and then holds no value yet.
    fn mask_named(&self, parent: &str, value: &mut Value) {
        match parent {
            "expressions" | "variables" | "outputs" | "module_calls" => self.mask_texts("", value),
            _ => self.masker.mask_json(value),
        }
    }
}

/// An object's type lists its keys.
fn hide_output(output: &mut Value, field: &str) {
    if field == "value" || output[field].is_array() {
        hide_field(output, field);
    }
}

#[cfg(test)]
mod tests;
