//! A request that furrow will not carry out. Sending it again unchanged cannot help.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: Code,
    /// Names the cause and the next step.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Invalid,
    NotFound,
    /// Well formed, but the run or workspace is in no state for it.
    Conflict,
    /// The workspace does not let this caller do it.
    Forbidden,
    /// A submission that `yields` would supersede someone else's run.
    Taken,
}

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { code: Code::Invalid, message: message.into() }
    }

    pub fn bad_cursor() -> Self {
        Self::invalid("`after` takes the `next` of the same query's previous answer")
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self { code: Code::NotFound, message: message.into() }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self { code: Code::Forbidden, message: message.into() }
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self { code: Code::Conflict, message: message.into() }
    }
}

/// Why a request was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Storage or another service failed. The same request may succeed later.
    #[error("{0}")]
    Unavailable(String),
}
