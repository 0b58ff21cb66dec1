//! Answers queries from records and redacted views. It never sees a state, a saved plan or the engine.

mod instances;
mod inventory;
mod runs;

use furrow_runs::{Ledger, Result};
use furrow_shared::api::{HoldAnswer, Query, RejectionsAnswer, SecretsAnswer, StateVersionsAnswer, WorkspacesAnswer};
use furrow_shared::name::{JobId, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_tools::{Catalog, ToolError};
use futures::future::try_join_all;
use serde_json::{Value, json};

pub const PAGE: usize = 100;
/// Well under Lambda's 6 MB, because an API answer is JSON inside JSON.
const ANSWER_BYTES: usize = 768 << 10;

pub async fn answer(ledger: &Ledger, query: Query) -> Result<Value> {
    Ok(match query {
        Query::Workspaces { after } => json!(workspaces(ledger, after).await?),
        Query::Workspace { workspace } => json!(ledger.workspace(&workspace).await?),
        Query::Runs { workspace, after } => json!(runs::list(ledger, workspace, after).await?),
        Query::Run { run, workspace } => json!(runs::view(ledger, runs::find(ledger, &run, workspace).await?).await?),
        Query::Plan { run, workspace, after } => {
            json!(runs::plan(ledger, &runs::find(ledger, &run, workspace).await?, offset(after)?).await?)
        }
        Query::Changes { run, workspace, after } => {
            json!(runs::changes(ledger, &runs::find(ledger, &run, workspace).await?, offset(after)?).await?)
        }
        Query::EngineOutput { run, workspace, after } => {
            json!(runs::engine_output(ledger, &runs::find(ledger, &run, workspace).await?, offset(after)?).await?)
        }
        Query::Logs { run, workspace, after } => {
            json!(runs::logs(ledger, &runs::find(ledger, &run, workspace).await?, after).await?)
        }
        Query::Job { workspace, id } => job(ledger, &workspace, &id).await?,
        Query::Rejections { after } => {
            let (rejections, next) = page(ledger.rejections(after, PAGE).await?);
            json!(RejectionsAnswer { rejections, next })
        }
        Query::Outputs { workspace } => json!(inventory::outputs(ledger, &workspace).await?),
        Query::Resources(filter) => json!(inventory::resources(ledger, &filter).await?),
        Query::StateVersions { workspace, after, deleted } => {
            let history = ledger.state_history(&workspace, deleted.is_some()).await?;
            let (versions, next) = page(ledger.page_of_history(&workspace, &history, after, PAGE).await?);
            json!(StateVersionsAnswer { versions, next })
        }
        Query::Secrets { workspace } => {
            json!(SecretsAnswer { secrets: ledger.secrets(workspace.as_ref()).await?, next: None })
        }
        Query::Tools {} => {
            let tools = Catalog(ledger.objects()).list().await.map_err(ToolError::into_either::<furrow_runs::Error>)?;
            json!(furrow_shared::api::ToolsAnswer { tools })
        }
        Query::Instances { workspace, tag, id, after } => {
            json!(instances::list(ledger, &workspace, tag, id, after).await?)
        }
        Query::Hold { workspace } => json!(hold(ledger, &workspace).await?),
    })
}

fn page<T>(keyed: Vec<(String, T)>) -> (Vec<T>, Option<String>) {
    let next = keyed.get(PAGE - 1).map(|(key, _)| key.clone());
    (keyed.into_iter().map(|(_, item)| item).collect(), next)
}

fn offset(after: Option<String>) -> std::result::Result<usize, Refusal> {
    after.map_or(Ok(0), |text| text.parse().map_err(|_| Refusal::bad_cursor()))
}

async fn workspaces(ledger: &Ledger, after: Option<String>) -> Result<WorkspacesAnswer> {
    let names = ledger.workspace_names(after, PAGE).await?;
    let found = try_join_all(names.iter().map(|name| ledger.find_workspace(name))).await?;
    Ok(WorkspacesAnswer {
        workspaces: found.into_iter().flatten().collect(),
        next: names.get(PAGE - 1).map(ToString::to_string),
    })
}

async fn job(ledger: &Ledger, workspace: &WorkspaceName, id: &JobId) -> Result<Value> {
    let missing = || {
        format!(
            "no job `{id}` has reached `{workspace}` yet; one that could not be read is under the query `rejections`"
        )
    };
    let life = ledger.any_workspace(workspace).await?.life;
    Ok(json!(
        ledger.job(workspace, id).await?.filter(|job| job.life == life).ok_or_else(|| Refusal::not_found(missing()))?
    ))
}

async fn hold(ledger: &Ledger, name: &WorkspaceName) -> Result<HoldAnswer> {
    let workspace = ledger.workspace(name).await?;
    let Some(hold) = workspace.hold else {
        return Ok(HoldAnswer { held: false, run: None, reason: None, unrecorded: Vec::new(), errored_state: false });
    };
    Ok(HoldAnswer {
        held: true,
        unrecorded: ledger.outstanding(&hold, workspace.state.as_ref()).await?,
        errored_state: ledger.has_open_errored_state(&hold).await?,
        run: Some(hold.run),
        reason: Some(hold.reason),
    })
}
