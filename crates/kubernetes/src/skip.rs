//! Which objects are not a team's to manage.

use serde::Serialize;

use crate::object::{Object, items, text};

const SYSTEM_NAMESPACES: &[&str] = &["default", "kube-node-lease", "kube-public", "kube-system"];
/// Labels with which the API server and the usual distributions mark what they keep in place.
const SYSTEM_LABELS: &[&str] = &[
    "addonmanager.kubernetes.io/mode",
    "eks.amazonaws.com/component",
    "kube-aggregator.kubernetes.io/automanaged",
    "kubernetes.io/bootstrapping",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Filtered,
    Owned,
    ClusterDefault,
    Terminating,
}

impl Reason {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Filtered => "left out by --filter",
            Self::Owned => "owned by a controller",
            Self::ClusterDefault => "the cluster's own defaults (--include-defaults takes them)",
            Self::Terminating => "being deleted",
        }
    }
}

pub(crate) fn reason(object: &Object, include_defaults: bool) -> Option<Reason> {
    let (metadata, is_default) = (&object.json["metadata"], is_cluster_default(object));
    if !metadata["deletionTimestamp"].is_null() {
        Some(Reason::Terminating)
    } else if items(&metadata["ownerReferences"]).len() > 0 || (!is_default && has_hidden_owner(object)) {
        Some(Reason::Owned)
    } else {
        (is_default && !include_defaults).then_some(Reason::ClusterDefault)
    }
}

fn is_cluster_default(object: &Object) -> bool {
    let (name, labels) = (object.name(), &object.json["metadata"]["labels"]);
    let has_its_name = match object.built_in_kind() {
        "Namespace" => SYSTEM_NAMESPACES.contains(&name),
        "ConfigMap" => name == "kube-root-ca.crt",
        "ServiceAccount" => {
            name == "default" || (object.namespace() == "kube-system" && is_controllers_account(object))
        }
        "Service" | "Endpoints" => object.id() == "default/kubernetes",
        "PriorityClass" => name.starts_with("system-"),
        _ => false,
    };
    has_its_name
        || SYSTEM_LABELS.iter().any(|label| labels.get(label).is_some())
        || is_written_only_by(object, &["kube-apiserver", "kubeadm"])
}

/// The controller manager makes an account for each of its loops, with no label and no record of who wrote it.
fn is_controllers_account(object: &Object) -> bool {
    const ENDINGS: &[&str] =
        &["-controller", "-publisher", "-collector", "-cleaner", "-signer", "-binder", "-autoscaler"];
    object.json["metadata"]["managedFields"].is_null() && ENDINGS.iter().any(|ending| object.name().ends_with(ending))
}

/// Some controllers leave no owner reference.
fn has_hidden_owner(object: &Object) -> bool {
    let metadata = &object.json["metadata"];
    let is_marked = match object.built_in_kind() {
        "Endpoints" => metadata["labels"].get("endpoints.kubernetes.io/managed-by").is_some(),
        "PersistentVolume" => metadata["annotations"].get("pv.kubernetes.io/provisioned-by").is_some(),
        "Secret" => matches!(text(&object.json["type"]), "kubernetes.io/service-account-token" | "helm.sh/release.v1"),
        _ => false,
    };
    // Such as the claims of a StatefulSet, and the endpoints of a Service.
    let may_be_generated = matches!(object.built_in_kind(), "Endpoints" | "PersistentVolumeClaim");
    is_marked || (may_be_generated && is_written_only_by(object, &["kube-controller-manager", "kube-scheduler"]))
}

fn is_written_only_by(object: &Object, programs: &[&str]) -> bool {
    let writes = items(&object.json["metadata"]["managedFields"]).filter(|write| write["subresource"] != "status");
    let writers = Vec::from_iter(writes.map(|write| text(&write["manager"])));
    !writers.is_empty() && writers.iter().all(|writer| programs.contains(writer))
}
