//! Runs, their plans and their logs.

use std::cmp::Reverse;

use furrow_runs::{Ledger, Result};
use furrow_shared::api::{ChangesAnswer, LogsAnswer, PlanAnswer, RunView, RunsAnswer};
use furrow_shared::name::{RunId, WorkspaceName};
use furrow_shared::plan::PlannedChange;
use furrow_shared::refusal::Refusal;
use furrow_shared::run::Run;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{ANSWER_BYTES, PAGE, bad_cursor};

const CHANGES_PER_PAGE: usize = 2000;

pub async fn find(ledger: &Ledger, id: &RunId, workspace: Option<WorkspaceName>) -> Result<Run> {
    match workspace.filter(|name| *name != id.workspace()) {
        Some(other) => Err(Refusal::not_found(format!("run {id} is not in the workspace `{other}`")).into()),
        None => ledger.run(id).await,
    }
}

pub async fn view(ledger: &Ledger, run: Run) -> Result<RunView> {
    Ok(RunView { unrecorded: ledger.unrecorded(&run).await?, run })
}

pub async fn list(ledger: &Ledger, workspace: Option<WorkspaceName>, after: Option<String>) -> Result<RunsAnswer> {
    let names = match workspace {
        Some(name) => vec![ledger.workspace(&name).await?.name],
        None => ledger.all_workspace_names().await?,
    };
    let pages = stream::iter(&names).map(|name| ledger.runs(name, after.clone(), PAGE)).buffered(16);
    let mut runs: Vec<Run> = pages.try_concat().await?;
    runs.sort_by(|a, b| b.id.serial().cmp(a.id.serial()));
    runs.truncate(PAGE);
    let next = runs.get(PAGE - 1).map(|last| last.id.serial().to_owned());
    // Within one millisecond a serial is only a hash, and the order of deploys goes by key.
    runs.sort_by_cached_key(|run| Reverse((run.id.time().to_owned(), run.order.clone())));
    Ok(RunsAnswer { runs: stream::iter(runs).then(|run| view(ledger, run)).try_collect().await?, next })
}

/// The engine's own text or, when there is no plan, what went wrong instead.
pub async fn plan(ledger: &Ledger, run: &Run, offset: usize) -> Result<PlanAnswer> {
    let text = ledger.plan_text(run).await?.or_else(|| run.error.clone()).unwrap_or_default();
    page_of_text(&text, offset)
}

pub async fn engine_output(ledger: &Ledger, run: &Run, offset: usize) -> Result<PlanAnswer> {
    let absent = || Refusal::not_found(format!("run {} has generated no configuration, and shown no object", run.id));
    page_of_text(&ledger.engine_output(&run.id).await?.ok_or_else(absent)?, offset)
}

fn page_of_text(text: &str, offset: usize) -> Result<PlanAnswer> {
    let rest = text.get(offset..).ok_or_else(bad_cursor)?;
    let length = rest.floor_char_boundary(ANSWER_BYTES);
    Ok(PlanAnswer {
        text: rest[..length].to_owned(),
        next: (length < rest.len()).then(|| (offset + length).to_string()),
    })
}

pub async fn changes(ledger: &Ledger, run: &Run, offset: usize) -> Result<ChangesAnswer> {
    let all = ledger.all_planned(run).await?;
    let (total, mut bytes) = (all.len(), 0);
    let has_room = |change: &PlannedChange| {
        let had_room = bytes < ANSWER_BYTES;
        bytes += serde_json::json!(change).to_string().len();
        had_room
    };
    let page = Vec::from_iter(all.into_iter().skip(offset).take(CHANGES_PER_PAGE).take_while(has_room));
    let end = offset.saturating_add(page.len());
    let (changes, others) = page.into_iter().partition(PlannedChange::changes_an_object);
    let warnings = if offset == 0 { ledger.plan_warnings(run).await? } else { Vec::new() };
    Ok(ChangesAnswer { changes, others, warnings, next: (end < total).then(|| end.to_string()) })
}

pub async fn logs(ledger: &Ledger, run: &Run, after: Option<String>) -> Result<LogsAnswer> {
    let (logs, next, more) = ledger.log_page(&run.id, after.as_deref()).await?;
    Ok(LogsAnswer { logs, next, more })
}
