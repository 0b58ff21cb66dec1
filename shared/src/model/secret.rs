//! Secrets that administrators store for a workspace, or for all of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::{Pattern, WorkspaceName};
use crate::refusal::Refusal;

/// What fits in a parameter of SSM's advanced tier once it is wrapped. Both homes keep to it.
const STORED_BYTES: usize = 8000;

/// Prefixes of the variables that would change furrow's commands, move their data, or put secrets in the log.
const OWNED_VARIABLES: &[&str] = &[
    "TF_CLI_ARGS",
    "TF_WORKSPACE",
    "TF_DATA_DIR",
    "TF_LOG",
    "TF_REATTACH_PROVIDERS",
    "TF_STATE_PERSIST_INTERVAL",
    "FURROW_JOURNAL",
];

pub fn is_owned_by_furrow(variable: &str) -> bool {
    OWNED_VARIABLES.iter().any(|prefix| variable.starts_with(prefix))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretKind {
    Env,
    Var,
    GitHost,
    /// Made by a `secret` or `keypair` task, and never set by a person.
    Task,
}

/// Everything about a secret but its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Secret {
    /// Absent when it is shared.
    pub workspace: Option<WorkspaceName>,
    /// The workspaces that share it, unless all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<Pattern>,
    /// No plan gets it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub apply_only: bool,
    pub kind: SecretKind,
    pub name: String,
    #[schemars(with = "String")]
    pub set_at: Timestamp,
    pub set_by: String,
}

impl Secret {
    /// The workspaces that get it.
    pub fn reach(&self) -> Pattern {
        self.workspace.as_ref().map(Pattern::from).or(self.on.clone()).unwrap_or_default()
    }
}

/// Text that no log or panic can show by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::Debug)]
#[debug("{}", crate::mask::MASK)]
#[serde(transparent)]
pub struct Hidden(pub String);

impl SecretKind {
    /// The name as it is stored. It is not quoted in a refusal, because `NAME=VALUE` is an easy slip.
    pub fn check_name(self, name: &str) -> Result<String, Refusal> {
        match (self.problem_with(name), self) {
            (Some(problem), Self::Env | Self::Var) if name.contains('=') => {
                Err(Refusal::invalid(format!("{problem}; its value goes on stdin")))
            }
            (Some(problem), _) => Err(Refusal::invalid(problem)),
            (None, Self::GitHost) => Ok(name.to_ascii_lowercase()),
            (None, _) => Ok(name.to_owned()),
        }
    }

    pub(crate) fn problem_with(self, name: &str) -> Option<&'static str> {
        let is_word = |extra: &str| {
            name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let is_host = || {
            let (host, port) = name.split_once(':').unwrap_or((name, "22"));
            host.starts_with(|first: char| first.is_ascii_alphanumeric())
                && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
                && port.bytes().all(|byte| byte.is_ascii_digit())
                && port.parse::<u16>().is_ok()
        };
        let problem = match self {
            _ if name.len() > 200 => "a name has at most 200 characters",
            Self::Env if !is_word("_") => "name an environment variable with letters, digits and `_`",
            Self::Env if is_owned_by_furrow(name) || name.starts_with("FURROW_") => {
                "furrow sets that environment variable itself; choose another"
            }
            Self::Var if !is_word("_-") => "name a variable with letters, digits, `_` and `-`",
            Self::Task => "only a `secret` or `keypair` task makes such a secret",
            Self::GitHost if !is_host() => {
                "name a git credential after its host, such as github.com or git.example.com:8443"
            }
            _ => return None,
        };
        Some(problem)
    }
}

pub fn check_secret_value(value: &str) -> Result<(), Refusal> {
    let problem = match value {
        "" => "the secret is empty; give its value on stdin".to_owned(),
        _ if value.contains('\0') => "a secret is text, and this holds a NUL byte; store it in base64".to_owned(),
        // Some stores need each `{{` escaped.
        _ if serde_json::json!(value).to_string().len() + 5 * value.matches("{{").count() > STORED_BYTES => {
            format!("the secret is larger than the limit of {STORED_BYTES} bytes")
        }
        _ => return Ok(()),
    };
    Err(Refusal::invalid(problem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_name_is_refused_without_being_quoted() {
        for (kind, name) in [
            (SecretKind::Env, "TOKEN=hunter2"),
            (SecretKind::Env, "TF_LOG_hunter2"),
            (SecretKind::Var, "../hunter2"),
            (SecretKind::GitHost, "https://me:hunter2@example.com"),
        ] {
            assert!(!kind.check_name(name).unwrap_err().message.contains("hunter2"));
        }
        assert_eq!(SecretKind::GitHost.check_name("Git.Example.com:8443").unwrap(), "git.example.com:8443");
    }
}
