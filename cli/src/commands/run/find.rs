//! The run that a person means by part of its id, or by none.

use anyhow::{Result, bail, ensure};
use furrow_api::op;
use furrow_shared::model::{RunId, Status};
use furrow_shared::refusal::Refusal;

use super::show;
use crate::commands::workspace;
use crate::global::Global;
use crate::home::Home;
use crate::project;
use crate::terminal::{ask, can_ask, note};

/// Fewer would match by chance.
const SHORTEST: usize = 4;
const RUNS_READ: usize = 300;

fn the_one(mut found: Vec<RunId>, what: &str) -> Result<Option<RunId>> {
    let some = Vec::from_iter(found.iter().take(10).map(RunId::as_str)).join(", ");
    ensure!(found.len() < 2, Refusal::invalid(format!("{} runs {what}; name one: {some}", found.len())));
    Ok(found.pop())
}

pub async fn run(global: &Global, home: &Home, typed: &str) -> Result<RunId> {
    let no_id = match (typed.parse::<RunId>(), global.typed_workspace()) {
        (Ok(run), Some(other)) if *other != run.workspace() => bail!("run {run} is not in the workspace `{other}`"),
        (Err(refusal), _) if typed.len() >= SHORTEST => match &global.workspace {
            Some(name) => Refusal::not_found(format!("no recent run of `{name}` matches, and {refusal}")),
            None => refusal,
        },
        (whole, _) => return Ok(whole?),
    };
    let recent = op::Runs { workspace: global.workspace.clone(), after: None };
    let mut found = home.list(recent, RUNS_READ, |page| page.runs.into_iter().map(|run| run.id)).await?;
    let is_past_name = |id: &RunId| typed.len() > id.workspace().as_str().len() + 1 && id.as_str().starts_with(typed);
    found.retain(|id| is_past_name(id) || id.serial().starts_with(typed) || id.as_str().ends_with(typed));
    Ok(the_one(found, &format!("match `{typed}`"))?.ok_or(no_id)?)
}

/// Whoever has not given the whole id may not have read that plan, so at a terminal they are shown it and asked.
pub async fn to_approve(global: &Global, home: &Home, typed: Option<String>) -> Result<RunId> {
    let id = match (&typed, global.workspace().ok()) {
        (Some(typed), _) => run(global, home, typed).await?,
        (None, name) => {
            let (workspaces, place) = match name {
                Some(name) => (vec![home.workspace(&name).await?], format!("in `{name}`")),
                None => {
                    let (all, is_ours) = (workspace::all(home).await?, project::may_be_meant()?);
                    (all.into_iter().filter(|it| is_ours(&it.name)).collect(), "here".to_owned())
                }
            };
            let open = workspaces.into_iter().flat_map(|workspace| workspace.open_runs);
            let waiting = open.filter(|run| run.status == Status::Planned).map(|run| run.id).collect();
            let none =
                || Refusal::not_found(format!("no plan waits for approval {place}; `furrow run list` shows the runs"));
            the_one(waiting, "wait for approval")?.ok_or_else(none)?
        }
    };
    if can_ask() && typed.as_deref() != Some(id.as_str()) {
        match global.json {
            true => note(home.plan_text(&id).await?),
            false => show::show(global, home, &id, show::Format::Text).await?,
        }
        let answer = ask(&format!("Apply this plan to `{}`? Only `yes` approves it:", id.workspace())).await?;
        ensure!(answer.as_deref() == Some("yes"), "nothing was approved, and run {id} still waits");
    }
    Ok(id)
}
