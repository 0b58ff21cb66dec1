//! Pod specs. Whenever the provider writes one it sends every boolean, so each unset one needs its true value.

use serde_json::Value;

use super::Misfit;
use super::sheet::{Mark, Sheet};
use crate::neighbours::Neighbours;
use crate::object::{Object, entries, pod_spec_pointer, text};

const FIXED: &str = "Unset in the cluster, where this is the default. The pod's spec cannot be changed in place.";
const INJECTED_VOLUME: &str = "kube-api-access";
/// The provider hides a bare pod's tolerations for these taints, most of which the cluster adds by itself.
const NODE_TAINTS: &str = "node.kubernetes.io/";

pub(super) fn prepare(sheet: &mut Sheet, object: &Object, neighbours: &Neighbours) -> Result<(), Misfit> {
    let kind = object.built_in_kind();
    let Some(spec) = pod_spec_pointer(kind) else { return Ok(()) };
    let at = |path: &str| format!("{spec}/{path}");
    let mark = if matches!(kind, "Job" | "Pod") { Mark::Ignored(FIXED) } else { Mark::Default };
    let containers = [sheet.elements(&at("containers")), sheet.elements(&at("initContainers"))].concat();
    if kind == "Pod" {
        drop_admitted(sheet, object, &containers);
    }
    if sheet.get(&at("os/name")) == "windows" {
        return Err("would set Linux fields on a Windows pod".into());
    }
    // An old alias of `serviceAccountName`.
    sheet.remove(&at("serviceAccount"));

    if !sheet.has(&at("automountServiceAccountToken")) {
        let account = sheet.get(&at("serviceAccountName")).as_str().unwrap_or("default");
        let mounts = neighbours.mounts_token(object.namespace(), account);
        let mounts = mounts.ok_or("needs automountServiceAccountToken, and the service accounts may not be listed")?;
        sheet.fill_as(mark, &at("automountServiceAccountToken"), mounts);
    }
    sheet.fill_as(mark, &at("enableServiceLinks"), true);
    for toleration in sheet.elements(&at("tolerations")) {
        sheet.fill_as(mark, &format!("{toleration}/operator"), "Equal");
    }

    let shared = sheet.get(&at("securityContext")).clone();
    for container in &containers {
        let own = |key: &str| format!("{container}/securityContext/{key}");
        // The restricted Pod Security level refuses a pod that says `false`, even if each container says `true`.
        if sheet.get(&own("runAsNonRoot")) == true && shared["runAsNonRoot"].is_null() && entries(&shared).count() > 0 {
            return Err("would set runAsNonRoot to false for the pod as a whole".into());
        }
        sheet.fill_as(mark, &own("allowPrivilegeEscalation"), true);
        if shared["runAsNonRoot"] == true {
            sheet.fill_as(mark, &own("runAsNonRoot"), true);
        }
    }
    Ok(())
}

/// What admission and the scheduler added to a bare pod.
fn drop_admitted(sheet: &mut Sheet, object: &Object, containers: &[String]) {
    for field in ["nodeName", "preemptionPolicy", "priority"].into_iter().filter(|field| !object.client_wrote(field)) {
        sheet.remove(&format!("/spec/{field}"));
    }
    let mounts = containers.iter().map(|container| (format!("{container}/volumeMounts"), "name", INJECTED_VOLUME));
    let others = [("/spec/volumes".into(), "name", INJECTED_VOLUME), ("/spec/tolerations".into(), "key", NODE_TAINTS)];
    for (list, key, start) in mounts.chain(others) {
        if let Some(Value::Array(elements)) = sheet.json.pointer_mut(&list) {
            elements.retain(|element| !text(&element[key]).starts_with(start));
        }
    }
}
