//! GitHub, GitLab and Gitea behind one trait, and the checks of their deliveries.

mod app;
pub mod delivery;
mod github;
mod gitlab;
mod rest;

use async_trait::async_trait;
use furrow_shared::Timestamp;
use furrow_shared::model::{Comment, Commit, ForgeKind, ForgeUser, Hidden, Pull, Review, WebAddress};

/// The name under which a commit's status is listed.
const STATUS_NAME: &str = "furrow";

/// No message holds a credential.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ForgeError {
    pub kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    NotFound,
    /// Only an administrator can mend it.
    Refused,
    /// The same call may succeed later.
    Unavailable,
    LimitedUntil(Timestamp),
}

pub type Result<T> = std::result::Result<T, ForgeError>;

pub struct About {
    /// The login under which furrow's comments appear.
    pub account: String,
    pub default_branch: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    Success,
    Failure,
}

#[derive(Debug, PartialEq)]
pub struct CommitStatus {
    pub state: State,
    /// GitHub takes 140 characters.
    pub description: String,
}

/// One repository.
#[async_trait]
pub trait Forge: Send + Sync {
    async fn about(&self) -> Result<About>;

    /// What git is to give as a password.
    fn token(&self) -> &Hidden;

    async fn tip(&self, branch: &str) -> Result<Commit>;

    /// Those of any state that have changed since then.
    async fn pulls_since(&self, since: Timestamp) -> Result<Vec<Pull>>;

    async fn pull(&self, number: u64) -> Result<Pull>;

    /// Without those that only comment.
    async fn reviews(&self, number: u64) -> Result<Vec<Review>>;

    async fn can_write(&self, user: &ForgeUser) -> Result<bool>;

    /// Oldest first.
    async fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    /// Replaces the comment with that id, or adds one.
    async fn write_comment(&self, number: u64, id: Option<u64>, text: &str) -> Result<Comment>;

    async fn set_status(&self, commit: &Commit, branch: &str, status: &CommitStatus) -> Result<()>;

    async fn add_webhook(&self, url: &str, secret: &Hidden) -> Result<()>;

    /// All that have this URL.
    async fn remove_webhooks(&self, url: &str) -> Result<()>;
}

/// `credential` is a token or, with `app_id`, that GitHub App's private key.
pub async fn open(
    kind: ForgeKind,
    address: &WebAddress,
    app_id: Option<&str>,
    credential: &Hidden,
) -> Result<Box<dyn Forge>> {
    Ok(match kind {
        ForgeKind::Gitlab => Box::new(gitlab::Gitlab::open(address, credential)?),
        _ => Box::new(github::Github::open(kind, address, app_id, credential).await?),
    })
}

impl ForgeError {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn may_pass(&self) -> bool {
        matches!(self.kind, ErrorKind::Unavailable | ErrorKind::LimitedUntil(_))
    }
}

/// Nothing where the forge has no such thing.
pub fn found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(ForgeError { kind: ErrorKind::NotFound, .. }) => Ok(None),
        other => other.map(Some),
    }
}
