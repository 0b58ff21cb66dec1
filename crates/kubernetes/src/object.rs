//! An object as the API lists it.

use serde_json::Value;

use crate::Kind;

pub(crate) struct Object<'a> {
    pub kind: &'a Kind,
    pub json: Value,
}

impl Object<'_> {
    pub fn name(&self) -> &str {
        text(&self.json["metadata"]["name"])
    }

    /// Empty for a cluster-wide object.
    pub fn namespace(&self) -> &str {
        text(&self.json["metadata"]["namespace"])
    }

    pub fn id(&self) -> String {
        if self.kind.namespaced { format!("{}/{}", self.namespace(), self.name()) } else { self.name().to_owned() }
    }

    /// Whether this field of the spec came in a request, and was not filled in by the cluster afterwards.
    pub fn client_wrote(&self, field: &str) -> bool {
        let mut writes = items(&self.json["metadata"]["managedFields"]);
        writes.any(|write| write["fieldsV1"]["f:spec"].get(format!("f:{field}")).is_some())
    }

    /// Empty for a custom kind, whatever it is called.
    pub fn built_in_kind(&self) -> &str {
        self.kind.built_in().unwrap_or_default()
    }
}

/// Empty unless it is a string.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// None unless it is a list.
pub(crate) fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// None unless it is a map.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(crate) fn pod_spec_pointer(kind: &str) -> Option<&'static str> {
    match kind {
        "Pod" => Some("/spec"),
        "DaemonSet" | "Deployment" | "Job" | "ReplicationController" | "StatefulSet" => Some("/spec/template/spec"),
        "CronJob" => Some("/spec/jobTemplate/spec/template/spec"),
        _ => None,
    }
}
