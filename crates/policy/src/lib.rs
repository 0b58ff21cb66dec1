//! Sets of Rego policies: reading one from a folder, checking it, running its tests, and judging a plan by it.
//!
//! A policy may loop or eat memory, so all but the reading is done by [`Sandbox`] in a process of its own.

mod builtins;
mod data;
mod files;
mod judge;
mod lower;
mod module;
mod pattern;
mod sandbox;
mod set;
mod shape;
mod sprintf;
mod syntax;
mod testing;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;

use furrow_shared::model::{PolicyInput, PolicyLevel, PolicyName, PolicyResult};
use serde::{Deserialize, Serialize};

pub use crate::files::read;
pub use crate::sandbox::{Evaluator, Sandbox, serve_if_asked};
pub use crate::set::{Checked, check};
pub use crate::testing::{TestOutcome, TestResult};

/// The text of each file, by its path in the set.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub files: Files,
    pub input: PolicyInput,
}

/// One message of one rule.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub level: PolicyLevel,
    pub rule: String,
    pub message: String,
    pub address: Option<String>,
}

/// Why a set was refused, or could not be evaluated.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(pub String);

pub type Result<T> = std::result::Result<T, PolicyError>;

/// A set that cannot be evaluated blocks, unless it is advisory.
pub fn results(set: &PolicyName, advisory: bool, findings: Result<Vec<Finding>>) -> Vec<PolicyResult> {
    let findings = findings.unwrap_or_else(|cause| {
        let message = format!("the set could not be evaluated: {cause}");
        vec![Finding { level: PolicyLevel::Error, rule: String::new(), message, address: None }]
    });
    let result = |Finding { level, rule, message, address }| PolicyResult {
        level: if advisory { PolicyLevel::Warn } else { level },
        set: set.clone(),
        rule,
        message,
        address,
    };
    findings.into_iter().map(result).collect()
}

impl PolicyError {
    fn at(file: &str, line: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self(format!("{file}:{line}: {cause}"))
    }
}

/// regorus draws the line of the source, between its place and the cause.
impl From<anyhow::Error> for PolicyError {
    fn from(error: anyhow::Error) -> Self {
        let text = format!("{error:#}");
        let place = text.lines().find_map(|line| Some(line.strip_prefix("--> ")?.rsplit_once(':')?.0));
        let causes = text.lines().filter_map(|line| line.strip_prefix("error: "));
        let cause = causes.map(str::trim).rfind(|cause| !cause.is_empty()).unwrap_or(text.trim());
        let cause = match cause {
            "invalid character" => {
                "a character that Rego does not have, such as a non-breaking space or the `$` of a template"
            }
            "else cannot be used with set rules" => "a rule that makes a set takes one body; repeat its head for each",
            other => other,
        };
        let cause = furrow_shared::text::shorten(cause, 500);
        Self(place.map(|place| format!("{place}: ")).unwrap_or_default() + &cause)
    }
}
