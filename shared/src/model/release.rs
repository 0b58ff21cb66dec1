//! A release: a rendered source that never changes.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::digest::{DigestKey, sha256};
use crate::model::{ReleaseName, WorkspaceName};

/// The variables file that rendering writes into the configuration directory.
pub const VARIABLES_FILE: &str = "furrow.auto.tfvars";

pub const ARCHIVE_FILE: &str = "terraform-archive.zip";
/// The sealed part: a second zip, laid over the first on the worker, with all that deployers must not read.
pub const SEALED_FILE: &str = "sealed.zip";
/// At the top of the sealed part: the caller's `TF_VAR_*`, as one JSON object of whole names and their values.
pub const ENVIRONMENT_FILE: &str = ".furrow-environment.json";
pub const MANIFEST_FILE: &str = "deployment.yaml";
pub const RESULT_FILE: &str = "results.json";
pub const PRERUN: &str = "prerun.sh";
pub const POSTRUN: &str = "postrun.sh";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub workspace: WorkspaceName,
    pub name: ReleaseName,
    pub contents: Contents,
    /// The name is claimed first. This is set once all three artifacts are stored.
    pub published: bool,
    /// Of its workspace.
    #[serde(default)]
    pub life: u64,
    #[serde(default)]
    pub claimed_at: Option<Timestamp>,
    /// Its artifacts have been going since then, and the name is not free until they are gone.
    #[serde(default)]
    pub pruning_since: Option<Timestamp>,
}

impl Release {
    pub fn new(workspace: WorkspaceName, name: ReleaseName, contents: Contents) -> Self {
        Self { workspace, name, contents, published: false, life: 0, claimed_at: None, pruning_since: None }
    }
}

/// What one call of `prune` has freed, or would free.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    pub runs: u64,
    pub releases: u64,
    pub bytes: u64,
    pub next: Option<String>,
}

/// What [`Contents::sealed`] holds for the sealed part with this SHA-256.
pub fn seal(key: &DigestKey, workspace: &WorkspaceName, sha256: &str) -> String {
    key.digest("sealed part", &format!("{workspace} {sha256}"))
}

/// What rendering produced: the zip's identity, and the parameters that the zip does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Contents {
    /// Of `terraform-archive.zip`.
    pub sha256: String,
    /// Where the engine runs, inside the zip: `.` or a relative path with forward slashes.
    pub directory: String,
    /// The user's own labels. `None` turns all labels off.
    pub labels: Option<BTreeMap<String, String>>,
    pub import_existing: bool,
    pub role: Option<String>,
    pub runner: Option<Runner>,
    /// Evidence that the source keeps its state somewhere else.
    pub backend: Option<DeclaredBackend>,
    /// The git commit that the source was taken at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The keyed digest of the sealed part, if there is one. A plain digest would confirm a guess at a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}

impl Contents {
    /// Covers the zip and every parameter.
    pub fn digest(&self) -> String {
        sha256(serde_json::json!(self).to_string().as_bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredBackend {
    /// The backend's type, `cloud` for a cloud block, or `local` for a state file beside the configuration.
    pub kind: String,
    /// Relative to the configuration directory.
    pub file: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    #[default]
    Auto,
    Lambda,
    Codebuild,
}
