//! Runs, their plans and their logs.

use std::cmp::Reverse;

use furrow_runs::{Ledger, Result};
use furrow_shared::api::{ChangesAnswer, LogsAnswer, PlanAnswer, RunView, RunsAnswer};
use furrow_shared::name::{RunId, WorkspaceName};
use furrow_shared::plan::PlannedChange;
use furrow_shared::refusal::Refusal;
use furrow_shared::run::Run;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{ANSWER_BYTES, PAGE};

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
    let (mut runs, next) = ledger.page_of_runs(workspace.as_ref(), after, PAGE).await?;
    // Within one millisecond a serial is only a hash, and the order of deploys goes by key.
    runs.sort_by_cached_key(|run| Reverse((run.id.time().to_owned(), run.order.clone())));
    Ok(RunsAnswer { runs: stream::iter(runs).then(|run| view(ledger, run)).try_collect().await?, next })
}

/// The engine's own text or, when there is no plan, what went wrong instead.
pub async fn plan(ledger: &Ledger, run: &Run, offset: usize) -> Result<PlanAnswer> {
    ledger.plan_page(run, offset, ANSWER_BYTES).await.map(text_answer)
}

pub async fn engine_output(ledger: &Ledger, run: &Run, offset: usize) -> Result<PlanAnswer> {
    ledger.engine_output(&run.id, offset, ANSWER_BYTES).await.map(text_answer)
}

fn text_answer((text, next): (String, Option<usize>)) -> PlanAnswer {
    PlanAnswer { text, next: next.map(|offset| offset.to_string()) }
}

pub async fn changes(ledger: &Ledger, run: &Run, start: usize) -> Result<ChangesAnswer> {
    let Some(mut scan) = ledger.scan_plan(run, start) else { return Ok(ChangesAnswer::default()) };
    let (mut page, mut next) = (Vec::new(), None);
    while let Some((offset, change)) = scan.next().await? {
        if page.len() == CHANGES_PER_PAGE || offset - start >= ANSWER_BYTES {
            next = Some(offset.to_string());
            break;
        }
        page.push(change);
    }
    let (changes, others) = page.into_iter().partition(PlannedChange::changes_an_object);
    let warnings = if start == 0 { ledger.plan_warnings(run).await? } else { Vec::new() };
    Ok(ChangesAnswer { changes, others, warnings, next })
}

pub async fn logs(ledger: &Ledger, run: &Run, after: Option<String>) -> Result<LogsAnswer> {
    let (logs, next, more) = ledger.log_page(&run.id, after.as_deref()).await?;
    Ok(LogsAnswer { logs, next, more })
}
