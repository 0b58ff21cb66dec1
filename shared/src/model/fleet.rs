//! Instances: resources that are provisioned by request, and join their workspace's base release.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Timestamp;
use crate::engine::tfstate::Tags;
use crate::model::InstanceId;

pub const LOGICAL_ID_TAG: &str = "LogicalID";

/// What a workspace's item knows of its instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fleet {
    /// Grows with each instance run that is queued and each edit, and outlives the workspace.
    pub revision: u64,
    /// The requests up to this one have been applied or set aside.
    pub taken: u64,
    /// The instances provisioned up to this revision went with a destroy.
    pub cleared: u64,
    /// The digest of the set that the resources came from. Every run but an instance run plans just that.
    pub base: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_run_at: Option<Timestamp>,
    /// Requests that went with a declined run, until a worker has written a fault for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declined: Option<Declined>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declined {
    pub revisions: std::ops::RangeInclusive<u64>,
    pub error: String,
}

/// The instances that a plan was made with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedFleet {
    pub set: Option<String>,
    pub revision: u64,
    /// The plan changes nothing else.
    pub only_instances: bool,
    /// It replaces a sound instance that has no request of its own, for instance because an image has changed.
    pub has_unasked_deletions: bool,
    /// Those that no longer plan, and that this plan therefore does not look at.
    pub left_out: BTreeSet<InstanceId>,
}

/// What is wanted of one instance. The spec is stored apart, because readers must not see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub id: InstanceId,
    pub r#type: String,
    pub spec_sha256: String,
    /// Exactly as given, whatever the provider allows.
    pub tags: Tags,
    /// Those of `tags` that were added after the spec.
    pub labels: Tags,
    pub first_revision: u64,
    pub revision: u64,
    pub is_destroyed: bool,
}

/// Why one revision of an instance was set aside. A later request is tried afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub revision: u64,
    pub error: String,
}

/// The generated files of a workspace's instances.
pub type InstanceSet = BTreeMap<InstanceId, Generated>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub revision: u64,
    pub provider: String,
    pub file: String,
    /// Its scripts, commands and connection details, which are masked.
    pub private: Vec<String>,
}

impl Generated {
    /// Its file with no objects, if its body has a say in its own destruction. The engine heeds only what it can see.
    pub fn emptied(&self) -> Option<String> {
        fn has_say(value: &Value) -> bool {
            match value {
                Value::Array(items) => items.iter().any(has_say),
                Value::Object(entries) => {
                    entries.contains_key("prevent_destroy")
                        || entries.get("when").is_some_and(|when| when == "destroy")
                        || entries.values().any(has_say)
                }
                _ => false,
            }
        }
        let mut file: Value = serde_json::from_str(&self.file).ok()?;
        let of_type = file.get_mut("resource")?.as_object_mut()?.values_mut().next()?;
        let body = of_type.as_object_mut()?.values_mut().next()?.as_object_mut()?;
        ["lifecycle", "provisioner"].iter().filter_map(|key| body.get(*key)).any(has_say).then_some(())?;
        // With a new `count`, the engine would first plan to move the object.
        match body.get_mut("count") {
            Some(count) => *count = 0.into(),
            None => drop(body.insert("for_each".to_owned(), serde_json::json!({}))),
        }
        Some(format!("{file:#}\n"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum InstanceRequest {
    Provision { spec: Value },
    Label { instance: InstanceId, labels: Tags },
    DestroyInstance { instance: InstanceId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InstanceProgress {
    /// Its latest request waits for a run, or for that run's approval.
    Pending,
    Applying,
    Applied,
    /// Its latest request was set aside.
    Failed,
    /// A run took it, and the state does not have it. The next instance run makes it.
    Missing,
}

/// The provider that a type implies.
pub fn provider_of(r#type: &str) -> &str {
    r#type.split('_').next().unwrap_or_default()
}

impl InstanceId {
    pub fn file_name(&self) -> String {
        format!("{self}.tf.json")
    }

    /// The instance that a resource's address names, if it is shaped like one.
    pub fn in_address(address: &str) -> Option<Self> {
        let (_, name) = address.split_once('.').filter(|(first, _)| !["module", "data"].contains(first))?;
        name.split('[').next()?.parse().ok()
    }
}
