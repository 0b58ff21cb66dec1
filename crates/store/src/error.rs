//! How a store fails, by what a caller can do about it.

use furrow_shared::refusal::Failure;

const DENIALS: [&str; 4] = ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "AuthorizationError"];

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum StoreError {
    /// A condition did not hold, or another transaction was in the way. Nothing was written.
    #[error("another writer changed the record first")]
    Conflict,
    /// It may pass. A write that ends this way may or may not have happened.
    #[error("cannot {action}: {cause}")]
    Unavailable { action: String, cause: String },
    #[error("cannot {action}: {cause}")]
    Denied { action: String, cause: String },
    /// From a store that serves only the holder of a lease.
    #[error("this worker's lease has run out, so it may do nothing more")]
    LeaseLost,
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Misconfigured(String),
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    pub fn unavailable(action: impl Into<String>, cause: impl std::error::Error) -> Self {
        let mut causes = vec![cause.to_string()];
        causes.extend(std::iter::successors(cause.source(), |error| error.source()).map(ToString::to_string));
        causes.dedup();
        Self::Unavailable { action: action.into(), cause: causes.join(": ") }
    }

    /// For an answer of AWS's that has this error code.
    pub(crate) fn of_code(action: String, code: &str, message: &str) -> Self {
        let cause = format!("{code}: {message}");
        match code {
            _ if DENIALS.contains(&code) => Self::Denied { action, cause },
            "EntityTooLarge" | "RequestEntityTooLarge" => Self::TooLarge(format!("cannot {action}: {cause}")),
            _ => Self::Unavailable { action, cause },
        }
    }

    /// Whether the same call may succeed later, with nobody's help.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Conflict | Self::Unavailable { .. })
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::StoreError;

    #[test]
    fn the_code_decides_and_the_text_does_not() {
        let of = |code, message| StoreError::of_code("read AccessDenied.zip".into(), code, message);
        assert!(of("SlowDown", "AccessDenied").may_pass());
        assert!(matches!(of("AccessDeniedException", "no"), StoreError::Denied { .. }));
        assert!(matches!(of("EntityTooLarge", "no"), StoreError::TooLarge(_)));
    }
}
