//! One request of someone whose token holds. Whatever it names is found through here, after the check of their rights.

use axum::http::HeaderMap;
use furrow_api::{Call, Operation, Service};
use furrow_ledger::{Error, Ledger, Result};
use furrow_shared::model::{Rights, Role, Run, RunId, TokenId, Workspace, WorkspaceName};
use furrow_shared::refusal::{Failure, Refusal};
use furrow_shared::rules::as_of;
use furrow_store::StoreError;

use super::document::Document;
use crate::door::{Door, text};
use crate::fields::Fields;

pub struct Visit<'a> {
    pub door: &'a Door,
    pub rights: Rights,
    pub token: TokenId,
    pub headers: &'a HeaderMap,
    pub query: Fields,
    pub body: Document,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    CloudBlock,
    RemoteBackend,
    Other,
}

/// HCP Terraform takes a name in any case.
pub fn name_of(spelling: &str) -> Result<WorkspaceName> {
    Ok(spelling.to_ascii_lowercase().parse()?)
}

/// The engines take no saved plan whose run's id starts otherwise.
pub fn id_of(run: &RunId) -> String {
    format!("run-{run}")
}

pub fn run_in(id: &str) -> Option<RunId> {
    id.strip_prefix("run-")?.parse().ok()
}

/// With the run as it stands now. The workspace is read first, so the run is never the older of the two.
pub async fn find_run(ledger: &Ledger, id: &RunId) -> Result<(Run, Workspace)> {
    let workspace = ledger.workspaces().any(&id.workspace()).await?;
    Ok((as_of(ledger.runs().get(id).await?, &workspace, ledger.now()), workspace))
}

impl Visit<'_> {
    pub fn ledger(&self) -> &Ledger {
        &self.door.ledger
    }

    /// It changes only how things are said, and never what the caller may do.
    pub fn client(&self) -> Client {
        match (text(self.headers, "x-terraform-integration"), text(self.headers, "terraform-version")) {
            (Some("cloud"), _) => Client::CloudBlock,
            (_, Some(_)) => Client::RemoteBackend,
            _ => Client::Other,
        }
    }

    /// A link of the embedded home's is a path.
    pub fn url(&self, link: &str) -> String {
        if link.starts_with('/') { self.door.origin(self.headers) + link } else { link.to_owned() }
    }

    pub fn has(&self, role: Role, name: &WorkspaceName) -> bool {
        self.rights.has(role, &name.into())
    }

    pub fn require(&self, role: Role, name: &WorkspaceName) -> std::result::Result<(), Refusal> {
        self.rights.require(&[role], &name.into())
    }

    pub async fn workspace(&self, spelling: &str, role: Role) -> Result<Workspace> {
        let name = name_of(spelling)?;
        self.require(role, &name)?;
        self.ledger().workspaces().get(&name).await
    }

    pub async fn run(&self, id: &str) -> Result<(Run, Workspace)> {
        let id = run_in(id).ok_or_else(|| Refusal::not_found("there is no such run"))?;
        self.require(Role::Reader, &id.workspace())?;
        find_run(self.ledger(), &id).await
    }

    /// An operation of furrow's own API, with its own check of the caller's rights.
    pub async fn call<O: Operation>(&self, request: O) -> Result<O::Answer> {
        let unavailable =
            |cause| Error::Store(StoreError::Unavailable { action: format!("answer `{}`", O::ROUTE.name), cause });
        match self.door.call(&self.rights.who, Call::of(&request)).await {
            Ok(answer) => serde_json::from_value(answer).map_err(|error| unavailable(error.to_string())),
            Err(Failure::Refused(refusal)) => Err(refusal.into()),
            Err(Failure::Unavailable(cause)) => Err(unavailable(cause)),
        }
    }
}
