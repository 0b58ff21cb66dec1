//! A set's JSON and YAML files. Only what a policy reads is loaded, because tests' mocks often clash with each other.

use std::collections::BTreeMap;

use regorus::{Engine, Value};

use crate::module::{Module, Use};
use crate::{Files, PolicyError, Result, yaml};

pub struct Loaded<'a> {
    pub files: Vec<&'a str>,
    /// One for each document that is read, and that nothing defines.
    pub warnings: Vec<String>,
}

/// Whether one is, or lies in, the other.
fn overlap(one: &[impl AsRef<str>], other: &[impl AsRef<str>]) -> bool {
    one.iter().zip(other).all(|(one, other)| one.as_ref() == other.as_ref())
}

/// As in OPA, a file's folder is its path under `data`. The folder `data` is usually given as a root of its own.
fn places(file: &str) -> Vec<Vec<&str>> {
    let mut folders = Vec::from_iter(["data"].into_iter().chain(file.split('/')));
    folders.pop();
    let as_root = (folders.get(1) == Some(&"data")).then(|| folders[1..].to_vec());
    [folders].into_iter().chain(as_root).collect()
}

fn parse(file: &str, text: &str) -> Result<Value> {
    let parsed =
        if file.ends_with(".json") { Value::from_json_str(text) } else { yaml::parse(text).map_err(Into::into) };
    parsed.map_err(|error| PolicyError(format!("{file}: {error:#}")))
}

fn nested(path: &[&str], value: Value) -> Value {
    path.iter().rfold(value, |value, name| BTreeMap::from([(Value::from(*name), value)]).into())
}

pub fn load<'a>(engine: &mut Engine, files: &'a Files, modules: &[&Module]) -> Result<Loaded<'a>> {
    let defined = || modules.iter().flat_map(|module| module.rules.iter().chain(&module.functions));
    let is_document = |Use { path, .. }: &Use| {
        path[0] == "data"
            && path.get(1).is_none_or(|name| name != "furrow")
            && !defined().any(|rule| path.starts_with(rule))
    };
    let reads = modules.iter().flat_map(|module| module.reads.iter().map(|read| (module.file, read)));
    let reads = Vec::from_iter(reads.filter(|(_, read)| is_document(read)));
    let is_read = |place: &[&str]| reads.iter().any(|(_, read)| overlap(&read.path, place));

    let mut used = Vec::new();
    for (file, text) in files.iter().filter(|(file, _)| [".json", ".yaml", ".yml"].iter().any(|it| file.ends_with(it)))
    {
        for place in places(file).into_iter().filter(|place| is_read(place)) {
            let document = parse(file, text)?;
            let parts = match document.as_object() {
                Ok(entries) => Vec::from_iter(entries.iter().filter_map(|(key, value)| {
                    Some(([&place[..], &[key.as_string().ok()?.as_ref()]].concat(), value))
                })),
                Err(_) => Vec::from_iter((place.len() > 1 && document != Value::Null).then_some((place, &document))),
            };
            for (path, value) in parts.into_iter().filter(|(path, _)| is_read(path) && path[1] != "furrow") {
                let clash = |_| {
                    PolicyError(format!("{file}: another file gives `{}` another value; rename one", path.join(".")))
                };
                engine.add_data(nested(&path[1..], value.clone())).map_err(clash)?;
                used.push(file.as_str());
            }
        }
    }
    let loaded = engine.get_data();
    let is_missing = |path: &[String]| {
        let value = path[1..].iter().fold(&loaded, |value, name| &value[name.as_str()]);
        path.len() > 1 && *value == Value::Undefined && !defined().any(|it| overlap(it, path))
    };
    let warn = |(file, read): &(&str, &Use)| {
        format!("{file}:{}: no file of the set defines `{}`, so it is undefined", read.line, read.path.join("."))
    };
    Ok(Loaded { files: used, warnings: reads.iter().filter(|(_, read)| is_missing(&read.path)).map(warn).collect() })
}
