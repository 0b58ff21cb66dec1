//! Labels and annotations. The provider's import does not read most keys under `kubernetes.io`.

use serde_json::Value;

use super::Misfit;
use super::sheet::{Mark, Sheet};
use crate::object::{Object, entries};

/// Beginnings of the keys in which Kubernetes and kubectl keep their own records.
const BOOKKEEPING: &[&str] = &[
    "autoscaling.alpha.kubernetes.io/",
    "batch.kubernetes.io/",
    "control-plane.alpha.kubernetes.io/",
    "deployment.kubernetes.io/",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/change-cause",
    "kubernetes.io/metadata.name",
    "pv.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
    "volume.kubernetes.io/",
];
/// The provider updates these by sending the whole object, not a patch.
const SENT_WHOLE: &[&str] = &["CronJob", "Ingress", "IngressClass"];

pub(super) fn drop_bookkeeping(metadata: &mut Value) {
    let Some(fields) = metadata.as_object_mut() else { return };
    fields.retain(|key, value| match value {
        Value::Object(map) if key == "labels" || key == "annotations" => {
            map.retain(|key, _| !BOOKKEEPING.iter().any(|start| key.starts_with(start)));
            !map.is_empty()
        }
        _ => key == "name" || key == "namespace",
    });
}

/// Writes the unread keys wherever an edit would erase them: in a kind that is sent whole, and in a map with no other
/// key, which the provider takes for empty and replaces. Elsewhere they are safe as they are, and cost no update.
pub(super) fn prepare(sheet: &mut Sheet, object: &Object) -> Result<(), Misfit> {
    let is_sent_whole = SENT_WHOLE.contains(&object.built_in_kind());
    if is_sent_whole && !object.json["metadata"]["finalizers"].is_null() {
        return Err("would drop metadata.finalizers".into());
    }
    for map in ["annotations", "labels"] {
        let pointer = format!("/metadata/{map}");
        let keys = entries(sheet.get(&pointer)).map(|(key, _)| key.clone());
        let (unread, read): (Vec<_>, Vec<_>) = keys.partition(|key| is_unread(key));
        if unread.is_empty() {
            continue;
        }
        if is_sent_whole || read.is_empty() {
            sheet.marks.insert(pointer, Mark::Unread);
        } else if let Some(Value::Object(all)) = sheet.json.pointer_mut(&pointer) {
            all.retain(|key, _| read.contains(key));
            sheet.comments.push(format!("The provider leaves these {map} as they are: {}.", unread.join(", ")));
        }
    }
    Ok(())
}

fn is_unread(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or(key);
    domain.ends_with("kubernetes.io") && !matches!(domain, "app.kubernetes.io" | "service.beta.kubernetes.io")
}
