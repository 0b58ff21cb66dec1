//! Values that go without saying: the API fills them in, and the provider either assumes the same or never sends them.

use serde_json::Value;

/// The end of the parent's key, then the field and its value as JSON.
const IMPLIED: &[(&str, &str, &str)] = &[
    ("", "allocateLoadBalancerNodePorts", "true"),
    ("", "completionMode", r#""NonIndexed""#),
    ("", "concurrencyPolicy", r#""Allow""#),
    ("", "defaultMode", "420"),
    ("", "dnsPolicy", r#""ClusterFirst""#),
    ("", "externalTrafficPolicy", r#""Cluster""#),
    ("", "failedJobsHistoryLimit", "1"),
    ("", "failureThreshold", "3"),
    ("", "fsGroupPolicy", r#""ReadWriteOnceWithFSType""#),
    ("", "internalTrafficPolicy", r#""Cluster""#),
    ("", "ipFamilies", r#"["IPv4"]"#),
    ("", "ipFamilyPolicy", r#""SingleStack""#),
    ("", "manualSelector", "false"),
    ("", "persistentVolumeClaimRetentionPolicy", r#"{"whenDeleted":"Retain","whenScaled":"Retain"}"#),
    ("", "podManagementPolicy", r#""OrderedReady""#),
    ("", "podReplacementPolicy", r#""TerminatingOrFailed""#),
    ("", "progressDeadlineSeconds", "600"),
    ("", "requiresRepublish", "false"),
    ("", "resources", "{}"),
    ("", "revisionHistoryLimit", "10"),
    ("", "schedulerName", r#""default-scheduler""#),
    ("", "seLinuxMount", "false"),
    ("", "sessionAffinity", r#""None""#),
    ("", "storageCapacity", "false"),
    ("", "successThreshold", "1"),
    ("", "successfulJobsHistoryLimit", "3"),
    ("", "suspend", "false"),
    ("", "terminationGracePeriodSeconds", "30"),
    ("", "terminationMessagePath", r#""/dev/termination-log""#),
    ("", "terminationMessagePolicy", r#""File""#),
    ("", "volumeMode", r#""Filesystem""#),
    ("Probe", "periodSeconds", "10"),
    ("Probe", "timeoutSeconds", "1"),
    ("fieldRef", "apiVersion", r#""v1""#),
    ("grpc", "service", r#""""#),
    ("hostPath", "type", r#""""#),
    ("httpGet", "scheme", r#""HTTP""#),
    ("ports", "protocol", r#""TCP""#),
    ("spec", "affinity", "{}"),
    ("spec", "restartPolicy", r#""Always""#),
    ("spec", "securityContext", "{}"),
    ("spec", "strategy", r#"{"rollingUpdate":{"maxSurge":"25%","maxUnavailable":"25%"},"type":"RollingUpdate"}"#),
    ("spec", "updateStrategy", r#"{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1},"type":"RollingUpdate"}"#),
    ("webhooks", "namespaceSelector", "{}"),
    ("webhooks", "objectSelector", "{}"),
];

pub(super) fn is_implied(parent: &str, key: &str, value: &Value) -> bool {
    let mut candidates = IMPLIED.iter().filter(|(within, field, _)| *field == key && parent.ends_with(within));
    candidates.any(|(_, _, implied)| serde_json::from_str::<Value>(implied).is_ok_and(|implied| implied == *value))
}
