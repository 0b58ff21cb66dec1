//! The resources that each one depends on, which a state keeps so that they are destroyed in the right order.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use furrow_shared::specs::declarations::references::{Names, Symbol, symbols};

/// A module's path of calls, and a symbol's name there.
type Key = (Vec<String>, String);

/// A configuration, with each module once for each call of it.
#[derive(Default)]
pub struct Modules(BTreeMap<Key, Symbol>);

impl Modules {
    /// `key` is the module's path of calls, joined by dots, as `init` records it.
    pub fn add(&mut self, key: &str, file_name: &str, bytes: &[u8]) {
        let path = Vec::from_iter(key.split_terminator('.').map(str::to_owned));
        for symbol in symbols(file_name, bytes) {
            // An override file adds to what is there.
            let known = self.0.entry((path.clone(), symbol.name)).or_default();
            known.references.extend(symbol.references);
            known.is_provisioned |= symbol.is_provisioned;
            known.creates_before_destroying |= symbol.creates_before_destroying;
        }
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&Symbol> {
        self.0.get(key)
    }

    /// All that it reaches, however indirectly, as addresses in the configuration.
    pub(crate) fn dependencies(&self, resource: &Key) -> BTreeSet<String> {
        let (mut seen, mut pending) = (HashSet::new(), vec![resource.clone()]);
        while let Some(key) = pending.pop() {
            let references = self.0.get(&key).into_iter().flat_map(|symbol| &symbol.references);
            let mut next = Vec::from_iter(references.flat_map(|names| self.targets(&key.0, names)));
            // All in a module waits for what its call does.
            if let Some((call, caller)) = key.0.split_last() {
                let arguments = ["count", "for_each", "depends_on"];
                next.extend(arguments.map(|argument| (caller.to_vec(), format!("module.{call}.{argument}"))));
            }
            pending.extend(next.into_iter().filter(|key| seen.insert(key.clone())));
        }
        let is_resource = |key: &&Key| {
            let kind = key.1.split('.').next().unwrap_or_default();
            *key != resource && self.0.contains_key(key) && !matches!(kind, "local" | "output" | "module" | "ephemeral")
        };
        seen.iter().filter(is_resource).map(address).collect()
    }

    fn targets(&self, module: &[String], names: &Names) -> Vec<Key> {
        let here = |count: usize| Vec::from_iter(names.get(..count).map(|names| (module.to_vec(), names.join("."))));
        match (&names[..], module.split_last()) {
            ([root, name, ..], Some((call, caller))) if root == "var" => {
                vec![(caller.to_vec(), format!("module.{call}.{name}"))]
            }
            ([root, call, rest @ ..], _) if root == "module" => {
                let inner = [module, std::slice::from_ref(call)].concat();
                match rest.first() {
                    Some(output) => vec![(inner, format!("output.{output}"))],
                    None => self.0.keys().filter(|key| key.0.starts_with(&inner)).cloned().collect(),
                }
            }
            ([root, ..], _) if root == "data" || root == "ephemeral" => here(3),
            _ => here(2),
        }
    }
}

pub(crate) fn address((module, name): &Key) -> String {
    String::from_iter(module.iter().map(|call| format!("module.{call}."))) + name
}
