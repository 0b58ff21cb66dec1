//! Runs, their plans and their logs.

use std::cmp::Reverse;

use furrow_api::{ChangesAnswer, RunView, RunsAnswer, op};
use furrow_ledger::{Ledger, Result};
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Run, RunId, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{ANSWER_BYTES, PAGE};

const CHANGES_PER_PAGE: usize = 2000;

pub async fn find(ledger: &Ledger, id: &RunId, workspace: Option<WorkspaceName>) -> Result<Run> {
    match workspace.filter(|name| *name != id.workspace()) {
        Some(other) => Err(Refusal::not_found(format!("run {id} is not in the workspace `{other}`")).into()),
        None => ledger.runs().get(id).await,
    }
}

pub async fn view(ledger: &Ledger, workspace: &Workspace, run: Run) -> Result<RunView> {
    let unrecorded = ledger.runs().unrecorded(&run).await?;
    Ok(RunView::new(run, workspace, ledger.now(), unrecorded))
}

pub async fn list(ledger: &Ledger, request: op::Runs) -> Result<RunsAnswer> {
    let (mut runs, workspaces, next) = ledger.runs().page(request.workspace.as_ref(), request.after, PAGE).await?;
    // Within one millisecond a serial is only a hash, and the order of deploys goes by key.
    runs.sort_by_cached_key(|run| Reverse((run.id.time().to_owned(), run.order.clone())));
    let views = stream::iter(runs).then(|run| view(ledger, &workspaces[&run.workspace], run));
    Ok(RunsAnswer { runs: views.try_collect().await?, next })
}

pub async fn changes(ledger: &Ledger, run: &Run, start: usize) -> Result<ChangesAnswer> {
    let Some(mut scan) = ledger.views().scan_plan(run, start) else { return Ok(ChangesAnswer::default()) };
    let (mut page, mut next) = (Vec::new(), None);
    while let Some((offset, change)) = scan.next().await? {
        if page.len() == CHANGES_PER_PAGE || offset - start >= ANSWER_BYTES {
            next = Some(offset.to_string());
            break;
        }
        page.push(change);
    }
    let (changes, others) = page.into_iter().partition(PlannedChange::changes_an_object);
    let warnings = if start == 0 { ledger.views().plan_warnings(run).await? } else { Vec::new() };
    Ok(ChangesAnswer { changes, others, warnings, next })
}
