//! What the workspaces' states hold.

#[cfg(test)]
mod tests;

use furrow_api::{Link, OutputsAnswer, ResourceView, ResourcesAnswer, op};
use furrow_ledger::{Error, Ledger, Result, layout};
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{ResourceFilter, Rights, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Transfer};

use crate::ANSWER_BYTES;

const RESOURCES_PER_PAGE: usize = 1000;
const WORKSPACES_PER_PAGE: usize = 50;

fn require_readable(workspace: &Workspace) -> std::result::Result<(), Refusal> {
    match &workspace.state {
        Some(state) if state.is_stand_in() => Err(Refusal::conflict(format!(
            "the state of `{}` is encrypted in your backend, so furrow cannot read it; ask the engine in your checkout",
            workspace.name
        ))),
        Some(state) if state.is_encrypted() => Err(Refusal::conflict(format!(
            "the state of `{0}` is encrypted, or too large or too deep to index, so furrow cannot read it; give `furrow state pull -w {0}` to the engine",
            workspace.name
        ))),
        _ => Ok(()),
    }
}

pub async fn outputs(ledger: &Ledger, name: &WorkspaceName) -> Result<OutputsAnswer> {
    let workspace = ledger.workspaces().get(name).await?;
    require_readable(&workspace)?;
    let Some(state) = workspace.state else {
        return Ok(OutputsAnswer { outputs: Some(Outputs::new()), download: None });
    };
    let key = layout::outputs(name, &state.sha256);
    let bytes = ledger.views().required(&key).await?;
    if bytes.len() > ANSWER_BYTES {
        let url = ledger.objects().link(Bucket::State, &key, Transfer::Get).await?;
        return Ok(OutputsAnswer { outputs: None, download: Some(Link { url }) });
    }
    let outputs =
        serde_json::from_slice(&bytes).map_err(|error| Error::Damaged(format!("{key} is damaged: {error}")))?;
    Ok(OutputsAnswer { outputs: Some(outputs), download: None })
}

/// A place in one version of one workspace's state, so that pages never mix two versions.
struct Cursor {
    workspace: WorkspaceName,
    version: u64,
    offset: usize,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let [workspace, version, offset] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Self { workspace: workspace.parse().ok()?, version: version.parse().ok()?, offset: offset.parse().ok()? })
    }
}

pub async fn resources(ledger: &Ledger, rights: &Rights, request: op::Resources) -> Result<ResourcesAnswer> {
    let op::Resources { workspace, r#type, tag, id, address, after } = request;
    let filter = ResourceFilter { r#type, tag, id, address };
    let mut cursor = after.as_deref().map(|text| Cursor::parse(text).ok_or_else(Refusal::bad_cursor)).transpose()?;
    let mut names = match &workspace {
        Some(name) => {
            require_readable(&ledger.workspaces().get(name).await?)?;
            vec![name.clone()]
        }
        None => match filter.term() {
            Some(term) => Vec::from_iter(ledger.index().workspaces_with(&term).await?),
            None => ledger.workspaces().all_names().await?,
        },
    };
    // The state that a page stopped in is read to its end, even if the index has moved on.
    names.extend(cursor.iter().map(|cursor| cursor.workspace.clone()).filter(|_| workspace.is_none()));
    names.sort();
    names.dedup();
    names.retain(|name| rights.may_read(name) && cursor.as_ref().is_none_or(|cursor| *name >= cursor.workspace));

    let (mut resources, mut bytes) = (Vec::new(), 0);
    for (position, name) in names.into_iter().enumerate() {
        let (state, offset) = match cursor.take().filter(|cursor| cursor.workspace == name) {
            Some(cursor) => (Some(ledger.states().get(&name, cursor.version).await?), cursor.offset),
            None => (ledger.workspaces().find(&name).await?.and_then(|workspace| workspace.state), 0),
        };
        let Some(state) = state else { continue };
        let next = |offset| Some(format!("{name}.{}.{offset}", state.version));
        if position >= WORKSPACES_PER_PAGE {
            return Ok(ResourcesAnswer { resources, next: next(0) });
        }
        let Some(mut scan) = ledger.views().scan_resources(&name, &state, offset) else { continue };
        while let Some((offset, resource)) = scan.next().await? {
            if !filter.matches(&resource) {
                continue;
            }
            if resources.len() == RESOURCES_PER_PAGE || bytes > ANSWER_BYTES {
                return Ok(ResourcesAnswer { resources, next: next(offset) });
            }
            bytes += serde_json::json!(resource).to_string().len();
            resources.push(ResourceView { workspace: name.clone(), resource });
        }
    }
    Ok(ResourcesAnswer { resources, next: None })
}
