//! What a run is for, and its two halves.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Deploy,
    Destroy,
    /// A plan that can never be applied.
    Preview,
    /// A plan of the base release, which shows what has changed from outside. It is never applied.
    Drift,
    /// Applies the requests for instances that have come since the last such run.
    Instances,
    /// An administrator's edit of the state. It has no plan, and is born approved.
    State,
}

impl Mode {
    /// Whether runs of this mode supersede each other.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::Deploy | Self::Destroy)
    }

    /// Whether a run of this mode must leave everything as it is.
    pub fn only_looks(self) -> bool {
        matches!(self, Self::Preview | Self::Drift)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The two halves of a run, each with a queue and a worker of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Plan,
    Apply,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
