//! A repository on a forge that furrow previews and deploys.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Actor, Commit, ConnectionId, ForgeUser, Pattern, Provenance, RolloutId, WorkspaceName};
use crate::refusal::Refusal;
use crate::{Timestamp, Unknown};

/// A webhook's path is this, and then its connection's id.
pub const HOOKS_PATH: &str = "/hooks/";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    Github,
    Gitlab,
    Gitea,
}

/// An address that a credential or a webhook's secret may be sent to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WebAddress {
    /// `https://HOST` or `https://HOST:PORT`.
    pub origin: String,
    /// With no `/` at either end.
    pub path: String,
}

/// What an administrator has asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub id: ConnectionId,
    pub address: WebAddress,
    pub forge: ForgeKind,
    /// The GitHub App whose private key the credential is.
    pub app_id: Option<String>,
    pub on: Pattern,
    /// Without it, only the sweep finds what has happened.
    pub webhook: Option<String>,
    pub connected_by: Actor,
    /// What happened before this is left alone.
    pub connected_at: Timestamp,
    /// When it was last connected, which also replaces its credential.
    pub changed_at: Timestamp,
    /// It is disconnected, and its webhook and records are still to be removed.
    pub is_leaving: bool,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// How far furrow has followed a repository.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tracking {
    /// The connection's `changed_at`, as of the latest look.
    pub version: Option<Timestamp>,
    /// The one that is registered with the forge.
    pub webhook: Option<String>,
    pub looked_at: Option<Timestamp>,
    /// Absent until the default branch has been read for the first time.
    pub polled_at: Option<Timestamp>,
    /// Why the latest look failed.
    pub problem: Option<String>,
    /// The end of the forge's rate limit.
    pub not_before: Option<Timestamp>,
    /// The default branch as it was last rolled out, or as it was when it was connected.
    pub base: Option<Commit>,
    /// What became of the default branch's latest commit.
    pub latest: Option<Attempt>,
    /// The default branch's latest rollouts, oldest first.
    pub deploys: Vec<Deploy>,
    pub counts: Counts,
    /// Workspaces that a pull request may have left unlike the default branch.
    pub owed: BTreeSet<WorkspaceName>,
    /// The pull requests that are being previewed.
    pub open: BTreeSet<u64>,
    /// Those whose merge no rollout has covered yet.
    pub merged: BTreeMap<u64, Merge>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// Part of each job's id, so that the same commit can be planned again.
    pub attempts: u32,
    /// Checkouts that began and never ended, as when they use up the memory.
    pub deaths: u32,
}

/// One try at making a rollout of a commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub commit: Commit,
    /// Absent if the commit affects nothing, or nothing could be planned.
    pub rollout: Option<RolloutId>,
    pub workspaces: BTreeSet<WorkspaceName>,
    /// What its author should know.
    pub notes: Vec<String>,
    /// Why all or some of it was not planned.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deploy {
    pub commit: Commit,
    pub rollout: RolloutId,
    pub pulls: BTreeSet<u64>,
    pub is_partial: bool,
    /// The digests of its state as it was last passed on to pull requests, and as its commit's status last told it.
    pub passed_on: String,
    pub told: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub commit: Option<Commit>,
    pub author: ForgeUser,
    pub seen_at: Timestamp,
}

/// What is to be looked at. Only the forge's API says what has happened to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Pull(u64),
    Branch,
}

/// Whom a rollout tells when it comes to rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub connection: ConnectionId,
    pub topic: Topic,
    /// That of the reservations which its runs may pass.
    pub owner: Option<String>,
}

/// A message of the sync queue. It grants nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct SyncMessage {
    pub connection: ConnectionId,
    /// Also ask the forge for what no delivery has told.
    pub poll: bool,
}

impl std::str::FromStr for ForgeKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        serde_json::from_value(text.to_lowercase().into()).map_err(|_| "the forges are github, gitlab and gitea")
    }
}

impl WebAddress {
    /// No refusal quotes the text, which may hold a token.
    pub fn parse(text: &str, what: &str) -> Result<Self, Refusal> {
        let refuse = |advice: &str| Err(Refusal::invalid(format!("{what} cannot be used: {advice}")));
        let text = text.trim();
        let Some((scheme @ ("https" | "http"), rest)) = text.split_once("://").filter(|_| text.len() <= 250) else {
            return refuse("give the address that a browser shows, starting with https://");
        };
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (authority, path) = (authority.to_ascii_lowercase(), path.trim_matches('/'));
        let (host, port) = authority.split_once(':').unwrap_or((&authority, "443"));
        let is_word = |word: &str| {
            !matches!(word, "" | "." | "..") && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !is_word(host) || port.parse::<u16>().is_err() || !(path.is_empty() || path.split('/').all(is_word)) {
            return refuse("give only its host and path, with no user, token or query");
        }
        let is_loopback =
            host.parse().map_or(host.rsplit('.').next() == Some("localhost"), |ip: IpAddr| ip.is_loopback());
        if scheme == "http" && !is_loopback {
            return refuse("plain HTTP would show secrets to the network; use https://");
        }
        Ok(Self { origin: format!("{scheme}://{authority}"), path: path.to_owned() })
    }

    pub fn of_repository(text: &str) -> Result<Self, Refusal> {
        let Self { origin, path } = Self::parse(text, "the repository's URL")?;
        let path = path.strip_suffix(".git").unwrap_or(&path).to_owned();
        if !path.contains('/') || path.ends_with('/') {
            return Err(Refusal::invalid("give the repository's whole URL, such as https://github.com/acme/infra"));
        }
        Ok(Self { origin, path })
    }

    /// With its port, if it has one.
    pub fn host(&self) -> &str {
        self.origin.rsplit('/').next().unwrap_or_default()
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.origin, self.path).trim_end_matches('/').to_owned()
    }

    /// As a workspace's `repository` has it.
    pub fn repository(&self) -> String {
        Provenance::repository_of(&self.url()).unwrap_or_default()
    }
}

impl Attempt {
    pub fn new(commit: &Commit) -> Self {
        Self { commit: commit.clone(), rollout: None, workspaces: BTreeSet::new(), notes: Vec::new(), problem: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_repository_is_one_and_a_token_is_never_quoted() {
        for url in [" https://Example.com/acme/infra.git\n", "https://example.com:8443/acme/infra/"] {
            assert_eq!(WebAddress::of_repository(url).unwrap().repository(), "example.com/acme/infra");
        }
        assert!(WebAddress::of_repository("http://127.0.0.1:3000/acme/infra").is_ok());
        for url in [
            "https://me:canary@example.com/acme/infra",
            "https://example.com/acme/infra?token=canary",
            "https://example.com/acme/../canary",
            "http://example.com/acme/canary",
            "http://localhost.example.com/acme/canary",
            "git@example.com:acme/canary.git",
            "https://example.com/canary",
        ] {
            assert!(!WebAddress::of_repository(url).unwrap_err().message.contains("canary"), "{url}");
        }
    }
}
