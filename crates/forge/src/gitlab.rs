//! GitLab's API, where a pull request is a merge request.

use async_trait::async_trait;
use furrow_shared::Timestamp;
use furrow_shared::model::{Comment, Commit, ForgeUser, Hidden, Opinion, Pull, Review, WebAddress};
use http::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::rest::{Rest, encoded};
use crate::{About, CommitStatus, ErrorKind, Forge, ForgeError, Result, STATUS_NAME, State, found};

const DEVELOPER: u64 = 30;
/// The text of the system note that an approval leaves.
const APPROVED: &str = "approved this merge request";

pub(crate) struct Gitlab {
    rest: Rest,
    root: String,
}

#[derive(Default, Deserialize)]
struct User {
    id: i64,
    username: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    title: String,
    state: String,
    author: Option<User>,
    sha: Option<Commit>,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<Commit>,
    squash_commit_sha: Option<Commit>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: Option<User>,
    body: String,
    system: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct Approvals {
    approved_by: Vec<Reviewer>,
}

#[derive(Deserialize)]
struct Reviewer {
    user: User,
    state: Option<String>,
}

/// One push.
#[derive(Deserialize)]
struct Version {
    head_commit_sha: Option<Commit>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Branch {
    commit: BranchTip,
}

#[derive(Deserialize)]
struct BranchTip {
    id: Commit,
}

impl MergeRequest {
    fn read(self) -> Option<Pull> {
        let head = self.sha?;
        Some(Pull {
            number: self.iid,
            title: self.title,
            author: self.author.unwrap_or_default().into(),
            // It is locked while it is being merged.
            is_open: matches!(&*self.state, "opened" | "locked"),
            merged_at: (self.state == "merged").then(|| self.merged_at.unwrap_or(self.updated_at)),
            // A fast-forward makes no commit.
            merge_commit: self.merge_commit_sha.or(self.squash_commit_sha).or(Some(head.clone())),
            head,
            head_branch: self.source_branch,
            base_branch: self.target_branch,
            is_fork: self.source_project_id != Some(self.target_project_id),
        })
    }
}

impl From<User> for ForgeUser {
    fn from(User { id, username }: User) -> Self {
        Self { id, login: username }
    }
}

impl From<Note> for Comment {
    fn from(Note { id, author, body, created_at, updated_at, .. }: Note) -> Self {
        Self { id, by: author.unwrap_or_default().into(), text: body, created_at, updated_at }
    }
}

impl Gitlab {
    pub fn open(address: &WebAddress, token: &Hidden) -> Result<Self> {
        let rest = Rest::new(format!("{}/api/v4", address.origin), token)?;
        Ok(Self { rest, root: format!("/projects/{}", encoded(&address.path)) })
    }

    fn path(&self, number: u64, below: &str) -> String {
        format!("{}/merge_requests/{number}{below}", self.root)
    }

    async fn all<T: DeserializeOwned>(&self, number: u64, below: &str, query: &str) -> Result<Vec<T>> {
        self.rest.list(&self.path(number, below), query, |_| true).await
    }

    async fn notes(&self, number: u64) -> Result<Vec<Note>> {
        self.all(number, "/notes", "order_by=created_at&sort=asc").await
    }
}

#[async_trait]
impl Forge for Gitlab {
    async fn about(&self) -> Result<About> {
        let user = ForgeUser::from(self.rest.get::<User>("/user").await?);
        // An empty project has none.
        let default_branch =
            self.rest.get::<Value>(&self.root).await?["default_branch"].as_str().unwrap_or("main").into();
        if !self.can_write(&user).await? {
            let why =
                format!("the credential's account, {}, cannot write to the project; make it a Maintainer", user.login);
            return Err(ForgeError::new(ErrorKind::Refused, why));
        }
        Ok(About { account: user.login, default_branch })
    }

    fn token(&self) -> &Hidden {
        &self.rest.token
    }

    async fn tip(&self, branch: &str) -> Result<Commit> {
        Ok(self.rest.get::<Branch>(&format!("{}/repository/branches/{}", self.root, encoded(branch))).await?.commit.id)
    }

    async fn pulls_since(&self, since: Timestamp) -> Result<Vec<Pull>> {
        let (path, query) = (format!("{}/merge_requests", self.root), "state=all&order_by=updated_at&sort=desc");
        let recent = self.rest.list(&path, query, |request: &MergeRequest| request.updated_at >= since).await?;
        Ok(recent.into_iter().filter_map(MergeRequest::read).collect())
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let request: MergeRequest = self.rest.get(&self.path(number, "")).await?;
        request
            .read()
            .ok_or_else(|| ForgeError::new(ErrorKind::NotFound, format!("merge request {number} has no commit")))
    }

    /// An approval names no commit here. Its note tells when it was given, and the versions what had been pushed by then.
    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let Approvals { approved_by } = self.rest.get(&self.path(number, "/approvals")).await?;
        let (notes, versions) = (self.notes(number).await?, self.all::<Version>(number, "/versions", "").await?);
        let approval = |Reviewer { user: by, .. }| {
            let is_theirs = |note: &&Note| note.author.as_ref().is_some_and(|author| author.id == by.id);
            let note = notes.iter().filter(is_theirs).rfind(|note| note.system && note.body == APPROVED)?;
            let pushed = versions.iter().filter(|it| it.created_at < note.created_at).max_by_key(|it| it.created_at);
            let commit = pushed.and_then(|version| version.head_commit_sha.clone());
            Some(Review { id: note.id, by: by.into(), opinion: Opinion::Approves, commit, at: note.created_at })
        };
        let objection = |Reviewer { user: by, state }: Reviewer| {
            let review =
                Review { id: 0, by: by.into(), opinion: Opinion::RequestsChanges, commit: None, at: Timestamp::now() };
            (state.as_deref() == Some("requested_changes")).then_some(review)
        };
        let objections = self.all(number, "/reviewers", "").await?.into_iter().filter_map(objection);
        Ok(approved_by.into_iter().filter_map(approval).chain(objections).collect())
    }

    async fn can_write(&self, user: &ForgeUser) -> Result<bool> {
        let member: Value =
            found(self.rest.get(&format!("{}/members/all/{}", self.root, user.id)).await)?.unwrap_or_default();
        Ok(member["access_level"].as_u64() >= Some(DEVELOPER) && member["state"] == "active")
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        Ok(self.notes(number).await?.into_iter().filter(|note| !note.system).map(Comment::from).collect())
    }

    async fn write_comment(&self, number: u64, id: Option<u64>, text: &str) -> Result<Comment> {
        let (method, below) =
            id.map_or((Method::POST, "/notes".to_owned()), |id| (Method::PUT, format!("/notes/{id}")));
        self.rest.call::<Note>(method, &self.path(number, &below), json!({ "body": text })).await.map(Comment::from)
    }

    async fn set_status(&self, commit: &Commit, branch: &str, status: &CommitStatus) -> Result<()> {
        let state = match status.state {
            State::Pending => "running",
            State::Success => "success",
            State::Failure => "failed",
        };
        let body = json!({"name": STATUS_NAME, "ref": branch, "state": state, "description": status.description});
        match self.rest.call::<IgnoredAny>(Method::POST, &format!("{}/statuses/{commit}", self.root), body).await {
            // It is running already.
            Err(error) if error.message.contains("Cannot transition status") => Ok(()),
            answer => answer.map(drop),
        }
    }

    async fn add_webhook(&self, url: &str, secret: &Hidden) -> Result<()> {
        let body = json!({"url": url, "token": secret, "push_events": true, "merge_requests_events": true, "note_events": true});
        self.rest.call::<IgnoredAny>(Method::POST, &format!("{}/hooks", self.root), body).await.map(drop)
    }

    async fn remove_webhooks(&self, url: &str) -> Result<()> {
        let path = format!("{}/hooks", self.root);
        for hook in self.rest.list::<Value>(&path, "", |_| true).await?.iter().filter(|hook| hook["url"] == url) {
            self.rest.call::<IgnoredAny>(Method::DELETE, &format!("{path}/{}", hook["id"]), Value::Null).await?;
        }
        Ok(())
    }
}
