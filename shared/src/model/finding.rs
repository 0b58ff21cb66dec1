//! One line of `furrow doctor`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub status: Health,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Some runs may still work.
    Warning,
    Problem,
}

impl Finding {
    pub fn new(check: impl Into<String>, status: Health, detail: impl ToString) -> Self {
        Self { check: check.into(), status, detail: detail.to_string() }
    }

    pub fn of(check: impl Into<String>, result: Result<impl ToString, impl ToString>) -> Self {
        match result {
            Ok(detail) => Self::new(check, Health::Ok, detail),
            Err(problem) => Self::new(check, Health::Problem, problem),
        }
    }
}
