//! A release: a rendered source that never changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The variables file that rendering writes into the configuration directory.
pub const VARIABLES_FILE: &str = "furrow.auto.tfvars";

/// What rendering produced: the zip's identity, and the parameters that the zip does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredBackend {
    /// The backend's type, `cloud` for a cloud block, or `local` for a state file beside the configuration.
    pub kind: String,
    /// Relative to the configuration directory.
    pub file: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    #[default]
    Auto,
    Lambda,
    Codebuild,
}
