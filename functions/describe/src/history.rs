//! What has been deployed to a workspace, and which runs have changed a resource.

use furrow_api::{BlameAnswer, BlamedRun, ReleaseView, ReleasesAnswer, RunView, op};
use furrow_ledger::{Ledger, Result};
use furrow_shared::model::{Rights, Run, Status, is_within};
use futures::{StreamExt, TryStreamExt, stream};

use crate::PAGE;

/// A run's plan is read for each.
const RUNS_PER_PAGE: usize = 25;
/// Of one run. The address of a module may stand for thousands.
const MOST_CHANGES: usize = 50;

pub async fn releases(ledger: &Ledger, op::Releases { workspace, after }: op::Releases) -> Result<ReleasesAnswer> {
    let workspace = ledger.workspaces().get(&workspace).await?;
    let page = ledger.releases().page(&workspace.name, after, PAGE).await?;
    let next = page.get(PAGE - 1).map(|last| last.name.to_string());
    let usable = page.into_iter().filter(|release| release.published && release.life == workspace.life);
    let releases = usable.map(|release| ReleaseView {
        is_base: workspace.base_release.as_ref() == Some(&release.name),
        name: release.name,
        commit: release.contents.commit,
        created_at: release.claimed_at,
    });
    Ok(ReleasesAnswer { releases: releases.collect(), next })
}

pub async fn blame(ledger: &Ledger, rights: &Rights, request: op::Blame) -> Result<BlameAnswer> {
    let op::Blame { workspace, address, after } = request;
    let (runs, workspaces, next) = ledger.runs().page(Some(&workspace), rights, after, RUNS_PER_PAGE).await?;
    let blame = async |run: Run| {
        let mut touched = ledger.views().planned_changes(&run).await?;
        touched
            .retain(|change| change.previous_address.iter().chain([&change.address]).any(|it| is_within(it, &address)));
        touched.truncate(MOST_CHANGES);
        let run = RunView::new(run, &workspaces[&workspace], ledger.now(), Vec::new());
        Result::Ok((!touched.is_empty()).then_some(BlamedRun { run, touched }))
    };
    let applied = Vec::from_iter(runs.into_iter().filter(|run| run.step(Status::Applying).is_some()));
    let runs: Vec<_> = stream::iter(applied).map(blame).buffered(4).try_collect().await?;
    Ok(BlameAnswer { runs: runs.into_iter().flatten().collect(), next })
}
