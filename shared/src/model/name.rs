//! Names that are checked once, so that they are safe in keys, paths and messages ever after.

use std::str::FromStr;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::digest::{is_hex, sha256};
use crate::refusal::Refusal;

macro_rules! checked_name {
    ($name:ident, $pattern:literal, $is_valid:expr, $what:literal, $rule:literal) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(extend("pattern" = $pattern))]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Refusal;

            fn try_from(text: String) -> Result<Self, Refusal> {
                if $is_valid(&text) {
                    return Ok(Self(text));
                }
                let shown: String = text.chars().take(160).collect();
                Err(Refusal::invalid(format!("{shown:?} is not {}: {}", $what, $rule)))
            }
        }

        impl FromStr for $name {
            type Err = Refusal;

            fn from_str(text: &str) -> Result<Self, Refusal> {
                text.to_owned().try_into()
            }
        }
    };
}

checked_name!(
    WorkspaceName,
    "^[a-z0-9][a-z0-9_-]{0,62}$",
    is_workspace_name,
    "a workspace name",
    "use up to 63 lower-case letters, digits, `_` and `-`, starting with a letter or digit"
);
checked_name!(
    PolicyName,
    "^[a-z0-9][a-z0-9_-]{0,62}$",
    is_workspace_name,
    "a name for a policy set",
    "use up to 63 lower-case letters, digits, `_` and `-`, starting with a letter or digit"
);
checked_name!(
    Pattern,
    "^[a-z0-9*][a-z0-9*_-]{0,62}$",
    is_pattern,
    "a pattern of workspace names",
    "give one name, in which `*` stands for any characters, such as 'team-a-*'"
);
checked_name!(
    ReleaseName,
    "^[A-Za-z0-9][A-Za-z0-9._+= -]{0,127}$",
    is_release_name,
    "a release name",
    "use up to 128 letters, digits, spaces and `._+=-`, starting with a letter or digit"
);
checked_name!(RunId, "^[a-z0-9][a-z0-9_-]{0,62}-[a-z0-9]{14}$", is_run_id, "a run id", "`furrow run list` shows them");
checked_name!(
    JobId,
    r"^[^\u0000-\u001f\u007f-\u009f]{1,256}$",
    is_job_id,
    "a job id",
    "use 1 to 256 bytes of text with no control characters"
);
checked_name!(RolloutId, "^rollout-[a-z0-9]{14}$", is_rollout_id, "a rollout's id", "`furrow rollout list` shows them");
checked_name!(ConnectionId, "^[0-9a-f]{16}$", is_short_id, "a connection's id", "`furrow repo list` shows them");
checked_name!(TokenId, "^[0-9a-f]{16}$", is_short_id, "a token's id", "`furrow token list` shows them");
checked_name!(
    TokenName,
    "^[a-z0-9][a-z0-9_-]{0,62}$",
    is_workspace_name,
    "a name for a token",
    "use up to 63 lower-case letters, digits, `_` and `-`, starting with a letter or digit"
);
checked_name!(Commit, "^([0-9a-f]{40}|[0-9a-f]{64})$", is_commit, "a commit's id", "give all its hexadecimal digits");
checked_name!(InstanceId, "^instance-[0-9]+$", is_instance_id, "an instance's id", "`furrow instance list` shows them");
checked_name!(
    Folder,
    "^[^/]+(/[^/]+)*$",
    is_folder,
    "a source's folder",
    "give up to 512 bytes of names, joined by `/`"
);

const TIME_DIGITS: usize = 9;
const HASH_DIGITS: usize = 5;
const SERIAL_LENGTH: usize = TIME_DIGITS + HASH_DIGITS;

fn is_lower_alphanumeric(character: char) -> bool {
    character.is_ascii_lowercase() || character.is_ascii_digit()
}

fn is_workspace_name(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(is_lower_alphanumeric)
        && text.chars().all(|c| is_lower_alphanumeric(c) || "_-".contains(c))
}

fn is_pattern(text: &str) -> bool {
    is_workspace_name(&text.replace('*', "a"))
}

fn is_release_name(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+= -".contains(c))
}

fn is_run_id(text: &str) -> bool {
    text.rsplit_once('-').is_some_and(|(workspace, serial)| {
        is_workspace_name(workspace) && serial.len() == SERIAL_LENGTH && serial.chars().all(is_lower_alphanumeric)
    })
}

fn is_rollout_id(text: &str) -> bool {
    is_run_id(text) && text.len() == "rollout-".len() + SERIAL_LENGTH && text.starts_with("rollout-")
}

fn is_short_id(text: &str) -> bool {
    text.len() == 16 && is_hex(text)
}

fn is_commit(text: &str) -> bool {
    [40, 64].contains(&text.len()) && is_hex(text)
}

fn is_job_id(text: &str) -> bool {
    (1..=256).contains(&text.len()) && !text.contains(char::is_control)
}

fn is_folder(text: &str) -> bool {
    text.len() <= 512 && text.split('/').all(is_file_name)
}

/// One name, which leads to no other folder.
pub(crate) fn is_file_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && text.len() <= 255 && !text.contains(|c: char| c == '/' || c.is_control())
}

fn is_instance_id(text: &str) -> bool {
    let number = text.strip_prefix("instance-").and_then(|digits| digits.parse().ok());
    number.is_some_and(|number| InstanceId::numbered(number).0 == text)
}

/// Every workspace.
impl Default for Pattern {
    fn default() -> Self {
        Self("*".to_owned())
    }
}

impl From<&WorkspaceName> for Pattern {
    fn from(name: &WorkspaceName) -> Self {
        Self(name.0.clone())
    }
}

impl Pattern {
    /// Whether it matches every name that `other` does. Only a `*` can stand for a `*`.
    pub fn covers(&self, other: &Self) -> bool {
        let Some((first, rest)) = self.0.split_once('*') else { return self == other };
        let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
        let between = other.0.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
    }

    pub fn matches(&self, name: &WorkspaceName) -> bool {
        self.covers(&name.into())
    }

    /// Greater for the narrower of two patterns that match one name.
    pub fn narrowness(&self) -> (bool, usize) {
        (!self.0.contains('*'), self.0.replace('*', "").len())
    }
}

impl InstanceId {
    pub fn numbered(number: u64) -> Self {
        Self(format!("instance-{number}"))
    }
}

/// A run id is `<workspace>-<time><hash>`: it finds its record without an index, and sorts by time.
impl RunId {
    pub fn new(workspace: &WorkspaceName, at: Timestamp, seed: &str) -> Self {
        let hash = u64::from_str_radix(&sha256(seed.as_bytes())[..15], 16).unwrap_or_default();
        let time = u64::try_from(at.as_millisecond()).unwrap_or_default();
        Self(format!("{workspace}-{}{}", base36(time, TIME_DIGITS), base36(hash, HASH_DIGITS)))
    }

    pub fn workspace(&self) -> WorkspaceName {
        WorkspaceName(self.0[..self.0.len() - SERIAL_LENGTH - 1].to_owned())
    }

    /// The part of the serial that tells the time.
    pub fn time(&self) -> &str {
        &self.serial()[..TIME_DIGITS]
    }

    /// The part after the workspace.
    pub fn serial(&self) -> &str {
        &self.0[self.0.len() - SERIAL_LENGTH..]
    }
}

impl RolloutId {
    /// They sort by time, as runs do.
    pub fn new(at: Timestamp, seed: &str) -> Self {
        Self(RunId::new(&WorkspaceName("rollout".to_owned()), at, seed).0)
    }
}

impl ConnectionId {
    /// Forges take a repository's name in any case.
    pub fn of(repository: &str) -> Self {
        Self(sha256(repository.to_lowercase().as_bytes())[..16].to_owned())
    }
}

impl Commit {
    /// Too long for anyone to make another commit that starts so.
    pub fn short(&self) -> &str {
        &self.0[..16]
    }
}

impl JobId {
    /// An id for work that furrow submits itself. Senders may not use the prefix.
    pub fn internal(purpose: &str, subject: &str) -> Self {
        Self(format!("furrow:{purpose}:{}", &sha256(subject.as_bytes())[..32]))
    }

    pub fn refuse_reserved(&self) -> Result<(), Refusal> {
        if self.0.starts_with("furrow:") {
            return Err(Refusal::invalid("job ids that start with `furrow:` are reserved; choose another"));
        }
        Ok(())
    }
}

impl ReleaseName {
    pub fn from_digest(digest: &str) -> Self {
        Self(format!("sha256-{}", digest.chars().filter(char::is_ascii_hexdigit).take(24).collect::<String>()))
    }
}

fn base36(number: u64, digits: usize) -> String {
    let digit = |place: usize| char::from_digit((number / 36u64.pow(place as u32) % 36) as u32, 36);
    (0..digits).rev().filter_map(digit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_leave_their_folder_are_refused() {
        for bad in ["", "..", "a/b", "Prod", "-x", "é", &"a".repeat(64)] {
            assert!(bad.parse::<WorkspaceName>().is_err(), "{bad}");
        }
        for bad in ["", ".x", "a/b", "a\n", &"a".repeat(129)] {
            assert!(bad.parse::<ReleaseName>().is_err(), "{bad}");
        }
        assert_eq!("a b+c=1".parse::<ReleaseName>().unwrap().as_str(), "a b+c=1");
    }

    #[test]
    fn run_ids_name_their_workspace_and_sort_by_time() {
        let workspace: WorkspaceName = "eu-west-prod".parse().unwrap();
        let at = |millisecond| RunId::new(&workspace, Timestamp::from_millisecond(millisecond).unwrap(), "job");
        assert!(at(35) < at(36) && at(36) < at(1_800_000_000_000));
        assert_eq!(at(7).as_str().parse::<RunId>().unwrap().workspace(), workspace);
        assert!("prod-123".parse::<RunId>().is_err());
    }
}
