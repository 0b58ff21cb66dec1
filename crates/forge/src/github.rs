//! GitHub's API, and Gitea's, which follows it.

use async_trait::async_trait;
use furrow_shared::Timestamp;
use furrow_shared::model::{Comment, Commit, ForgeKind, ForgeUser, Hidden, Opinion, Pull, Review, WebAddress};
use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::rest::{Identified, Rest, encoded};
use crate::{About, CommitStatus, ErrorKind, Forge, ForgeError, Result, STATUS_NAME, State, app, found};

pub(crate) struct Github {
    rest: Rest,
    /// `/repos/OWNER/NAME`.
    root: String,
    is_gitea: bool,
    app_login: Option<String>,
}

/// A user or a fork that has been deleted is null.
#[derive(Deserialize)]
struct WirePull {
    number: u64,
    title: String,
    state: String,
    user: Option<ForgeUser>,
    head: End,
    base: End,
    updated_at: Timestamp,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct End {
    r#ref: String,
    sha: String,
    repo: Option<Identified>,
}

#[derive(Deserialize)]
struct WireComment {
    id: u64,
    user: Option<ForgeUser>,
    body: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct WireReview {
    id: u64,
    user: Option<ForgeUser>,
    state: String,
    #[serde(default)]
    dismissed: bool,
    commit_id: Option<String>,
    submitted_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Branch {
    commit: BranchTip,
}

#[derive(Deserialize)]
struct BranchTip {
    #[serde(alias = "id")]
    sha: Commit,
}

impl WirePull {
    fn read(self) -> Option<Pull> {
        let [head, base] = [&self.head, &self.base].map(|end| end.repo.as_ref().map(|repository| repository.id));
        Some(Pull {
            number: self.number,
            title: self.title,
            author: self.user.unwrap_or_default(),
            is_open: self.state == "open",
            merged_at: self.merged_at,
            merge_commit: self.merge_commit_sha.and_then(|text| text.parse().ok()),
            head: self.head.sha.parse().ok()?,
            // Gitea lets a mere reader open one by pushing to `refs/for/`. It then has no branch.
            is_fork: head.is_none() || head != base || self.head.r#ref.starts_with("refs/"),
            head_branch: self.head.r#ref,
            base_branch: self.base.r#ref,
        })
    }
}

impl From<WireComment> for Comment {
    fn from(WireComment { id, user, body, created_at, updated_at }: WireComment) -> Self {
        Self { id, by: user.unwrap_or_default(), text: body.unwrap_or_default(), created_at, updated_at }
    }
}

impl WireReview {
    fn read(self) -> Option<Review> {
        let opinion = match &*self.state {
            "APPROVED" | "REQUEST_CHANGES" if self.dismissed => Opinion::Dismissed,
            "DISMISSED" => Opinion::Dismissed,
            "APPROVED" => Opinion::Approves,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Opinion::RequestsChanges,
            _ => return None,
        };
        let commit = self.commit_id.and_then(|text| text.parse().ok());
        Some(Review { id: self.id, by: self.user?, opinion, commit, at: self.submitted_at? })
    }
}

/// The API's address, and `OWNER/NAME`. Gitea may be served below a path.
fn locate(kind: ForgeKind, address: &WebAddress) -> (String, &str) {
    let WebAddress { origin, path } = address;
    let (above, repository) = path.split_at(path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at + 1));
    let api = match address.host() {
        _ if kind == ForgeKind::Gitea => format!("{origin}/{above}api/v1"),
        host if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
        _ => format!("{origin}/api/v3"),
    };
    (api, if kind == ForgeKind::Gitea { repository } else { path })
}

impl Github {
    pub async fn open(
        kind: ForgeKind,
        address: &WebAddress,
        app_id: Option<&str>,
        credential: &Hidden,
    ) -> Result<Self> {
        let (api, repository) = locate(kind, address);
        let (app_login, token) = match app_id {
            Some(id) => {
                app::sign_in(&api, repository, id, credential).await.map(|(login, token)| (Some(login), token))?
            }
            None => (None, credential.clone()),
        };
        let root = format!("/repos/{repository}");
        Ok(Self { rest: Rest::new(api, &token)?, root, is_gitea: kind == ForgeKind::Gitea, app_login })
    }
}

#[async_trait]
impl Forge for Github {
    async fn about(&self) -> Result<About> {
        #[derive(Deserialize)]
        struct Repository {
            default_branch: String,
            #[serde(default)]
            permissions: Value,
        }
        let account = match &self.app_login {
            Some(login) => login.clone(),
            None => self.rest.get::<ForgeUser>("/user").await?.login,
        };
        let Repository { default_branch, permissions } = self.rest.get(&self.root).await?;
        // Gitea tells only an administrator who else can write. An App's permissions are not listed here.
        let needed = if self.is_gitea { "admin" } else { "push" };
        if self.app_login.is_none() && permissions[needed] == false {
            let why = format!(
                "the credential's account, {account}, lacks the permission `{needed}` on the repository; grant it"
            );
            return Err(ForgeError::new(ErrorKind::Refused, why));
        }
        Ok(About { account, default_branch })
    }

    fn token(&self) -> &Hidden {
        &self.rest.token
    }

    async fn tip(&self, branch: &str) -> Result<Commit> {
        let path = format!("{}/branches/{}", self.root, encoded(branch).replace("%2F", "/"));
        Ok(self.rest.get::<Branch>(&path).await?.commit.sha)
    }

    async fn pulls_since(&self, since: Timestamp) -> Result<Vec<Pull>> {
        let query = if self.is_gitea { "state=all&sort=recentupdate" } else { "state=all&sort=updated&direction=desc" };
        let is_recent = |pull: &Option<WirePull>| pull.as_ref().is_none_or(|pull| pull.updated_at >= since);
        let recent = self.rest.list(&format!("{}/pulls", self.root), query, is_recent).await?;
        Ok(recent.into_iter().flatten().filter_map(WirePull::read).collect())
    }

    async fn pull(&self, number: u64) -> Result<Pull> {
        let pull: WirePull = self.rest.get(&format!("{}/pulls/{number}", self.root)).await?;
        pull.read().ok_or_else(|| ForgeError::new(ErrorKind::NotFound, format!("pull request {number} has no commit")))
    }

    async fn reviews(&self, number: u64) -> Result<Vec<Review>> {
        let all = self.rest.list(&format!("{}/pulls/{number}/reviews", self.root), "", |_| true).await?;
        Ok(all.into_iter().filter_map(WireReview::read).collect())
    }

    async fn can_write(&self, user: &ForgeUser) -> Result<bool> {
        let path = format!("{}/collaborators/{}/permission", self.root, encoded(&user.login));
        let answer: Value = found(self.rest.get(&path).await)?.unwrap_or_default();
        Ok(matches!(answer["permission"].as_str(), Some("write" | "admin" | "owner")))
    }

    async fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let all =
            self.rest.list::<WireComment>(&format!("{}/issues/{number}/comments", self.root), "", |_| true).await?;
        Ok(all.into_iter().map(Comment::from).collect())
    }

    async fn write_comment(&self, number: u64, id: Option<u64>, text: &str) -> Result<Comment> {
        let (method, path) = match id {
            Some(id) => (Method::PATCH, format!("{}/issues/comments/{id}", self.root)),
            None => (Method::POST, format!("{}/issues/{number}/comments", self.root)),
        };
        self.rest.call::<WireComment>(method, &path, json!({ "body": text })).await.map(Comment::from)
    }

    async fn set_status(&self, commit: &Commit, _: &str, status: &CommitStatus) -> Result<()> {
        let state = match status.state {
            State::Pending => "pending",
            State::Success => "success",
            State::Failure => "failure",
        };
        let body = json!({"context": STATUS_NAME, "state": state, "description": status.description});
        self.rest.call::<IgnoredAny>(Method::POST, &format!("{}/statuses/{commit}", self.root), body).await.map(drop)
    }

    async fn add_webhook(&self, url: &str, secret: &Hidden) -> Result<()> {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let mut body = json!({"active": true, "events": ["push", "pull_request", "issue_comment"], "config": config});
        let (key, kind) = if self.is_gitea { ("type", "gitea") } else { ("name", "web") };
        body[key] = kind.into();
        self.rest.call::<IgnoredAny>(Method::POST, &format!("{}/hooks", self.root), body).await.map(drop)
    }

    async fn remove_webhooks(&self, url: &str) -> Result<()> {
        let path = format!("{}/hooks", self.root);
        for hook in self.rest.list::<Value>(&path, "", |_| true).await?.iter().filter(|it| it["config"]["url"] == url) {
            self.rest.call::<IgnoredAny>(Method::DELETE, &format!("{path}/{}", hook["id"]), Value::Null).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_host_has_its_api() {
        for (kind, url, api) in [
            (ForgeKind::Github, "https://github.com/acme/infra", "https://api.github.com"),
            (ForgeKind::Github, "https://acme.ghe.com/acme/infra", "https://api.acme.ghe.com"),
            (ForgeKind::Github, "https://git.example.com/acme/infra", "https://git.example.com/api/v3"),
            (ForgeKind::Gitea, "https://example.com:8443/git/acme/infra", "https://example.com:8443/git/api/v1"),
        ] {
            assert_eq!(locate(kind, &WebAddress::of_repository(url).unwrap()), (api.to_owned(), "acme/infra"));
        }
    }
}
