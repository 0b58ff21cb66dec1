//! The same operations, answered by a stack or in this process.

mod door;
mod embedded;
mod stack;
mod wire;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use furrow_api::op::{self, RunPage};
use furrow_api::{Call, ChangesAnswer, Link, Operation, OutputsAnswer, RunView, WorkspaceView};
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{JobId, Material, RunFacts, RunId, WorkspaceName};
use furrow_shared::refusal::{Code, Refusal};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::door::{Door, Login};
pub use self::embedded::{Embedded, STACK_BYTES};
pub use self::stack::{Stack, may_pass};
use crate::global::Global;
use crate::project;
use crate::terminal::note;

/// For [`Home::list`].
pub const ALL: usize = usize::MAX;

pub enum Home {
    Embedded(Box<Embedded>),
    Stack(Box<Stack>),
    Door(Box<Door>),
}

/// Lets a command be sent again, after a lost answer, without being carried out twice.
pub fn new_job_id() -> Option<JobId> {
    format!("cli-{}", uuid::Uuid::new_v4().simple()).parse().ok()
}

fn typed<T: DeserializeOwned>(answer: Value) -> Result<T> {
    serde_json::from_value(answer).context("the answer cannot be read; deploy the stack before you upgrade the command")
}

impl Home {
    pub async fn open(global: &Global) -> Result<Self> {
        Ok(match global.stack() {
            Some(name) => Self::Stack(Box::new(Stack::find(name).await?)),
            None if let Some(login) = Login::chosen(global)? => Self::Door(Box::new(Door::new(login)?)),
            None => Self::Embedded(Box::new(Embedded::open()?)),
        })
    }

    /// Says which home it is, because a forgotten `--stack` would otherwise make a second copy of everything.
    pub async fn open_aloud(global: &Global) -> Result<Self> {
        let home = Self::open(global).await?;
        note(format!("Using {}", home.name()));
        Ok(home)
    }

    /// For a command that may take its workspace from the current directory.
    pub async fn open_to_change(global: &Global) -> Result<Self> {
        let home = Self::open_aloud(global).await?;
        if global.workspace.is_none() {
            home.require_own_directory().await?;
        }
        Ok(home)
    }

    /// A directory stands for its workspace only in the repository that has deployed it. Without a source the home cannot
    /// tell.
    async fn require_own_directory(&self) -> Result<()> {
        let Ok(name) = project::workspace_at(".".as_ref()) else { return Ok(()) };
        let Ok(found) = self.workspace(&name).await else { return Ok(()) };
        Ok(found.settings.require_repository(&name, &project::here()?.repository())?)
    }

    pub async fn redacted_outputs(&self, workspace: &WorkspaceName) -> Result<Outputs> {
        match self.call(op::Outputs { workspace: workspace.clone() }).await? {
            OutputsAnswer { download: Some(link), .. } => Ok(serde_json::from_slice(&self.download(&link).await?)?),
            OutputsAnswer { outputs, .. } => Ok(outputs.unwrap_or_default()),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Embedded(home) => format!("the embedded home at {}", home.path.display()),
            Self::Stack(stack) => format!("the stack {} in {}", stack.name, stack.aws.region()),
            Self::Door(door) => format!("the front door at {}", door.login.url),
        }
    }

    pub async fn forward(&self, call: &Call) -> Result<Value> {
        match self {
            Self::Embedded(home) => home.call(call).await,
            Self::Stack(stack) => stack.call(call).await,
            Self::Door(door) => door.call(call).await,
        }
    }

    pub async fn call<O: Operation>(&self, request: O) -> Result<O::Answer> {
        typed(self.forward(&Call::of(&request)).await?)
    }

    /// The `items` of as many pages as it takes to have `enough` of them.
    pub async fn list<O: Operation, Items: IntoIterator>(
        &self,
        request: O,
        enough: usize,
        items: impl Fn(O::Answer) -> Items,
    ) -> Result<Vec<Items::Item>> {
        let (mut call, mut all) = (Call::of(&request), Vec::new());
        loop {
            let page = self.forward(&call).await?;
            call.fields["after"] = page["next"].clone();
            all.extend(items(typed(page)?));
            if call.fields["after"].is_null() || all.len() >= enough {
                return Ok(all);
            }
        }
    }

    pub async fn run(&self, id: &RunId) -> Result<RunView> {
        self.call(op::Run { run: id.clone(), workspace: None }).await
    }

    /// A previewer may cancel only their own previews, which is another operation.
    pub async fn cancel(&self, run: &RunId) -> Result<RunView> {
        match self.call(op::Cancel { run: run.clone(), id: new_job_id() }).await {
            Err(refusal) if is_forbidden(&refusal) => {
                self.call(op::CancelPreview { run: run.clone(), id: new_job_id() }).await.map_err(|_| refusal)
            }
            answer => answer,
        }
    }

    pub async fn workspace(&self, name: &WorkspaceName) -> Result<WorkspaceView> {
        self.call(op::Workspace { workspace: name.clone() }).await
    }

    /// The current values of what the workspace's secret and keypair tasks have made.
    pub async fn material(&self, workspace: &WorkspaceName, wanted: &[Material]) -> Result<BTreeMap<Material, String>> {
        Ok(self.call(op::ReadMaterial { workspace: workspace.clone(), wanted: wanted.to_vec() }).await?.material)
    }

    pub async fn changes(&self, id: &RunId) -> Result<ChangesAnswer> {
        let mut all = ChangesAnswer::default();
        for page in self.list(op::Changes(RunPage::first(id)), ALL, |page| [page]).await? {
            all.changes.extend(page.changes);
            all.others.extend(page.others);
            all.warnings.extend(page.warnings);
            all.policy_results.extend(page.policy_results);
        }
        Ok(all)
    }

    pub async fn engine_output(&self, id: &RunId) -> Result<String> {
        Ok(self.list(op::EngineOutput(RunPage::first(id)), ALL, |page| [page.text]).await?.concat())
    }

    pub async fn plan_text(&self, id: &RunId) -> Result<String> {
        Ok(self.list(op::Plan(RunPage::first(id)), ALL, |page| [page.text]).await?.concat())
    }

    /// With what policies are told of its run.
    pub async fn plan_json(&self, id: &RunId) -> Result<(String, RunFacts)> {
        let pages = self.list(op::PlanJson(RunPage::first(id)), ALL, |page| [page]).await?;
        let facts = pages.first().map(|page| page.facts.clone()).unwrap_or_default();
        Ok((pages.into_iter().map(|page| page.text).collect(), facts))
    }

    pub async fn upload(&self, link: &Link, from: &Path) -> Result<()> {
        match self {
            Self::Embedded(_) => Ok(furrow_store::embedded::copy_atomically(fs_err::File::open(from)?, file(link)?)?),
            Self::Stack(stack) => Ok(stack.aws.links().upload_link(&link.url, from).await.map_err(plain)?),
            Self::Door(door) => Ok(door.links().upload_link(&door.absolute(&link.url), from).await.map_err(plain)?),
        }
    }

    pub async fn download(&self, link: &Link) -> Result<Vec<u8>> {
        let found = match self {
            Self::Embedded(_) => return Ok(fs_err::read(file(link)?)?),
            Self::Stack(stack) => stack.aws.links().get_link(&link.url).await,
            Self::Door(door) => door.links().get_link(&door.absolute(&link.url)).await,
        };
        found.map_err(plain)?.context("the stored object is missing; restore it from the bucket's versions")
    }

    /// The current state, or an earlier version.
    pub async fn state(&self, workspace: &WorkspaceName, version: Option<u64>, deleted: bool) -> Result<Vec<u8>> {
        let link: Link = self.call(op::ReadState { workspace: workspace.clone(), version, deleted }).await?;
        let bytes = self.download(&link).await?;
        // A state's object is named after its digest.
        let is_intact = link.url.contains(&furrow_shared::digest::sha256(&bytes));
        ensure!(
            is_intact,
            "the stored state does not match its digest; restore it, or roll back to an earlier version"
        );
        Ok(bytes)
    }
}

fn file(link: &Link) -> Result<&Path> {
    furrow_store::embedded::path_of_link(&link.url).context("the embedded home gave a link that is not a file")
}

pub fn is_not_found(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|refusal: &Refusal| refusal.code == Code::NotFound)
}

pub fn is_forbidden(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|refusal: &Refusal| refusal.code == Code::Forbidden)
}

/// For errors whose own text has their causes already.
pub fn plain(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("{error}")
}
