//! A copy of an object, as it is worked on before it is written. Places in it are JSON pointers.

use std::collections::BTreeMap;

use serde_json::Value;

use super::metadata;
use crate::neighbours::Neighbours;
use crate::object::{Object, items};

#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// Unset in the cluster, and written with the value that applies.
    Default,
    /// Set in the cluster, though the provider's import does not read it.
    Unread,
    /// A default that cannot be written without replacing the object. The text says so to the reader.
    Ignored(&'static str),
}

pub(super) struct Sheet {
    pub json: Value,
    pub marks: BTreeMap<String, Mark>,
    /// For the top of the resource.
    pub comments: Vec<String>,
}

impl Sheet {
    /// Without what the cluster itself writes.
    pub fn new(object: &Object, neighbours: &Neighbours) -> Self {
        let mut sheet = Self { json: object.json.clone(), marks: BTreeMap::new(), comments: Vec::new() };
        metadata::drop_bookkeeping(&mut sheet.json["metadata"]);
        sheet.remove_fields("", &["apiVersion", "kind", "status"]);
        if neighbours.is_autoscaled(object) && sheet.remove("/spec/replicas").is_some() {
            sheet.comments.push("`replicas` is left to the HorizontalPodAutoscaler.".into());
        }
        match object.built_in_kind() {
            "ClusterRole" if sheet.has("/aggregationRule") => drop(sheet.remove("/rules")),
            "Namespace" => drop(sheet.remove("/spec")),
            "StatefulSet" => {
                for claim in sheet.elements("/spec/volumeClaimTemplates") {
                    sheet.remove_fields(&claim, &["apiVersion", "kind", "status"]);
                }
            }
            _ => {}
        }
        sheet
    }

    pub fn get(&self, pointer: &str) -> &Value {
        self.json.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn has(&self, pointer: &str) -> bool {
        !self.get(pointer).is_null()
    }

    /// The pointer of each element of a list.
    pub fn elements(&self, list: &str) -> Vec<String> {
        (0..items(self.get(list)).len()).map(|index| format!("{list}/{index}")).collect()
    }

    pub fn remove(&mut self, pointer: &str) -> Option<Value> {
        let (parent, key) = pointer.rsplit_once('/')?;
        self.json.pointer_mut(parent)?.as_object_mut()?.remove(key)
    }

    pub fn remove_fields(&mut self, parent: &str, keys: &[&str]) {
        for key in keys {
            self.remove(&format!("{parent}/{key}"));
        }
    }

    /// Gives an unset field a value, if its parent is there. True if it did.
    pub fn fill(&mut self, pointer: &str, value: impl Into<Value>) -> bool {
        let Some((parent, key)) = pointer.rsplit_once('/').filter(|_| !self.has(pointer)) else { return false };
        let parent = self.json.pointer_mut(parent).and_then(Value::as_object_mut);
        parent.map(|parent| parent.insert(key.to_owned(), value.into())).is_some()
    }

    pub fn fill_as(&mut self, mark: Mark, pointer: &str, value: impl Into<Value>) {
        if self.fill(pointer, value) {
            self.marks.insert(pointer.to_owned(), mark);
        }
    }
}
