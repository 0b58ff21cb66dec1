//! Where the provider's idea of a kind parts from the API's.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::Misfit;
use super::sheet::{Mark, Sheet};
use crate::object::{Object, entries, items, text};

const NO_COMPLETIONS: &str =
    "Unset in the cluster. The provider cannot say that, and would replace the object to set it.";
const GENERATED_JOB_LABELS: [&str; 4] =
    ["batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name", "controller-uid", "job-name"];
/// The fields of a PersistentVolume's spec that are not its source.
const VOLUME_SETTINGS: &[&str] = &[
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "nodeAffinity",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeMode",
];

pub(super) fn prepare(sheet: &mut Sheet, object: &Object) -> Result<(), Misfit> {
    match object.built_in_kind() {
        "ClusterRoleBinding" | "RoleBinding" => without_namespace(sheet, "/subjects", ""),
        "CronJob" => cron_job(sheet)?,
        "DaemonSet" | "Deployment" => ordered_selector(sheet)?,
        "HorizontalPodAutoscaler" => {
            sheet.fill_as(Mark::Default, "/spec/behavior/scaleDown/stabilizationWindowSeconds", 300)
        }
        "Job" => job(sheet)?,
        "PersistentVolume" => persistent_volume(sheet),
        "Secret" => secret(sheet),
        "Service" => service(sheet, object),
        "ServiceAccount" => sheet.fill_as(Mark::Default, "/automountServiceAccountToken", true),
        "StatefulSet" => stateful_set(sheet),
        "StorageClass" => drop(sheet.fill("/allowVolumeExpansion", false)),
        _ => {}
    }
    Ok(())
}

/// The provider would read a missing namespace as `default`.
fn without_namespace(sheet: &mut Sheet, list: &str, within: &str) {
    for element in sheet.elements(list) {
        sheet.fill(&format!("{element}{within}/namespace"), "");
    }
}

/// The provider sends a selector's values back in an order of its own, and a selector may not change at all.
fn ordered_selector(sheet: &Sheet) -> Result<(), Misfit> {
    match items(sheet.get("/spec/selector/matchExpressions")).any(|term| items(&term["values"]).len() > 1) {
        true => Err("would reorder the values in spec.selector".into()),
        false => Ok(()),
    }
}

fn job_spec(sheet: &mut Sheet, spec: &str) -> Result<(), Misfit> {
    let rules = items(sheet.get(&format!("{spec}/podFailurePolicy/rules")));
    if rules.map(|rule| &rule["onExitCodes"]).any(|codes| codes.is_object() && codes["containerName"].is_null()) {
        return Err("crashes on a podFailurePolicy that names no container".into());
    }
    let completions = format!("{spec}/completions");
    // With one pod at a time, no number of completions and one completion mean the same.
    if !sheet.has(&completions) && sheet.get(&format!("{spec}/parallelism")) != 1 {
        return Err("cannot leave completions unset, as a job that works off a queue needs".into());
    }
    sheet.fill_as(Mark::Ignored(NO_COMPLETIONS), &completions, 1);
    Ok(())
}

fn cron_job(sheet: &mut Sheet) -> Result<(), Misfit> {
    let at = |key: &str| format!("/spec/jobTemplate/spec/{key}");
    let has_limits = sheet.has(&at("backoffLimitPerIndex")) && sheet.has(&at("maxFailedIndexes"));
    if sheet.get(&at("completionMode")) == "Indexed" && !(has_limits && sheet.has(&at("backoffLimit"))) {
        return Err("would set the unset failure limits of an indexed job to 0".into());
    }
    if sheet.get("/spec/startingDeadlineSeconds") == 0 {
        return Err("would drop a startingDeadlineSeconds of 0".into());
    }
    sheet.fill_as(Mark::Default, &at("parallelism"), 1);
    sheet.fill_as(Mark::Default, &at("backoffLimit"), 6);
    job_spec(sheet, "/spec/jobTemplate/spec")
}

fn job(sheet: &mut Sheet) -> Result<(), Misfit> {
    if sheet.get("/spec/manualSelector") != true {
        sheet.remove("/spec/selector");
        for pointer in ["/metadata/labels", "/spec/template/metadata/labels"] {
            if let Some(Value::Object(labels)) = sheet.json.pointer_mut(pointer) {
                labels.retain(|key, _| !GENERATED_JOB_LABELS.contains(&key.as_str()));
            }
        }
    }
    job_spec(sheet, "/spec")
}

fn stateful_set(sheet: &mut Sheet) {
    without_namespace(sheet, "/spec/volumeClaimTemplates", "/metadata");
    let usual = [json!({"type": "RollingUpdate"}), json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 0}})];
    if usual.contains(sheet.get("/spec/updateStrategy")) {
        sheet.remove("/spec/updateStrategy");
    } else {
        sheet.marks.insert("/spec/updateStrategy".into(), Mark::Unread);
    }
}

/// An address that the cluster chose is not written. One that a person chose is.
fn service(sheet: &mut Sheet, object: &Object) {
    if sheet.get("/spec/clusterIP") != "None" && !object.client_wrote("clusterIP") {
        sheet.remove("/spec/clusterIP");
    }
    sheet.remove("/spec/clusterIPs");
}

fn persistent_volume(sheet: &mut Sheet) {
    sheet.remove_fields("/spec/claimRef", &["apiVersion", "kind", "resourceVersion", "uid"]);
    if let Some(Value::Object(spec)) = sheet.remove("/spec") {
        let (mut settings, source): (Map<_, _>, Map<_, _>) =
            spec.into_iter().partition(|(key, _)| VOLUME_SETTINGS.contains(&key.as_str()));
        settings.insert("persistentVolumeSource".into(), source.into());
        sheet.fill("/spec", settings);
    }
}

/// The provider takes text in clear and the rest in base64, but its import reads everything as text.
fn secret(sheet: &mut Sheet) {
    let (mut texts, mut binaries) = (Map::new(), Map::new());
    for (key, encoded) in entries(&sheet.remove("/data").unwrap_or_default()) {
        match BASE64_STANDARD.decode(text(encoded)).ok().and_then(|bytes| String::from_utf8(bytes).ok()) {
            Some(clear) => texts.insert(key.clone(), clear.into()),
            None => binaries.insert(key.clone(), encoded.clone()),
        };
    }
    if binaries.is_empty() {
        sheet.fill("/data", texts);
    } else {
        sheet.fill_as(Mark::Unread, "/data", texts);
        sheet.fill_as(Mark::Unread, "/binaryData", binaries);
    }
}
