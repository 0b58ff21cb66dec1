//! A run's log. It is written durably as the engine speaks, so it is also the journal that a crash is read from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::Phase;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub phase: Phase,
    #[serde(flatten)]
    pub line: Line,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub kind: LineKind,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Subject>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    /// Worth keeping, but not worth a watcher's attention.
    Detail,
    Info,
    Warning,
    Error,
    ApplyStart,
    ApplyProgress,
    ApplyComplete,
    ApplyErrored,
}

/// The object that an `apply_*` line is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub address: String,
    pub r#type: String,
    pub action: String,
    pub id: Option<String>,
    pub seconds: Option<u64>,
}

impl Line {
    pub fn new(kind: LineKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), resource: None }
    }
}
