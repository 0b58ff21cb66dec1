//! A pull request as any forge tells it, and what furrow remembers of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{Attempt, Commit, Counts, Principal, RolloutId, WebAddress, WorkspaceName};
use crate::{Timestamp, Unknown};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ForgeUser {
    pub id: i64,
    pub login: String,
}

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub author: ForgeUser,
    pub is_open: bool,
    pub merged_at: Option<Timestamp>,
    pub merge_commit: Option<Commit>,
    pub head: Commit,
    pub head_branch: String,
    pub base_branch: String,
    /// Someone who cannot write to the repository may have made its commits.
    pub is_fork: bool,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub by: ForgeUser,
    pub text: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub by: ForgeUser,
    pub opinion: Opinion,
    pub commit: Option<Commit>,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opinion {
    Approves,
    RequestsChanges,
    Dismissed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRecord {
    pub author: ForgeUser,
    pub head: Option<Commit>,
    /// furrow's comments that show plans, by the start of their first lines.
    pub written: BTreeMap<String, Written>,
    /// Someone has edited the comment of the head's preview.
    pub was_altered: bool,
    /// The latest comment that has been read for a command.
    pub last_comment: u64,
    /// When a fork's head was first named in the comment.
    pub announced_at: Option<Posted>,
    /// A writer has let a fork's head run.
    pub is_allowed: bool,
    pub preview: Option<Attempt>,
    pub is_outdated: bool,
    /// The head's previews, as the comment has shown them. Oldest first.
    pub shown: Vec<Shown>,
    pub counts: Counts,
    /// The digest of the latest status.
    pub status: String,
    /// Those that it has applied before its merge.
    pub reserved: BTreeSet<WorkspaceName>,
    /// Those that it had reserved when it was closed, until its comment has said so.
    pub freed: BTreeSet<WorkspaceName>,
    pub is_merged: bool,
    /// Oldest first.
    pub deploys: Vec<PullDeploy>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// A comment as furrow left it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub id: u64,
    pub sha256: String,
    pub at: Timestamp,
}

/// A rollout's plans, as a comment has shown them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    pub rollout: RolloutId,
    pub plans_sha256: String,
    pub at: Posted,
}

/// When furrow wrote a comment, by the forge's clock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Posted(Timestamp);

impl Posted {
    pub fn new(at: Timestamp) -> Self {
        Self(at)
    }

    /// A forge may count whole seconds, so only a later time proves that an answer came after the comment.
    pub fn precedes(self, answer: Timestamp) -> bool {
        self.0 < answer
    }
}

/// A rollout that applies a pull request, before its merge or after.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullDeploy {
    pub attempt: Attempt,
    pub is_merge: bool,
    /// The other pull requests whose merges it takes in.
    pub others: BTreeSet<u64>,
    /// Absent until the reviews have been read for it.
    pub coverage: Option<Coverage>,
    pub shown: Option<Shown>,
}

/// How far the reviews cover a rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The latest preview that was approved.
    pub reviewed: Option<RolloutId>,
    /// Why no review counts.
    pub lack: Option<String>,
    /// Why those that count leave a workspace out.
    pub withheld: BTreeMap<WorkspaceName, String>,
}

impl ForgeUser {
    pub fn principal(&self, forge: &WebAddress) -> Principal {
        Principal::Forge { name: format!("@{}", self.login), id: format!("forge:{}:{}", forge.host(), self.id) }
    }
}
