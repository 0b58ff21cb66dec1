//! A rollout's one summary, as text, JSON and Markdown.

use anyhow::Result;
use furrow_api::{ChangesAnswer, RolloutView, RunView, StepView};
use furrow_shared::model::{Mode, PolicyStatus, Status, StepStatus};
use furrow_shared::rules::RunAction;
use futures::future::OptionFuture;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::AT_ONCE;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{note, print, print_json, print_plan, print_table};
use crate::{judgement, unsuccessful};

/// The text of each plan that has changes. With --json it is left out.
pub async fn print_plans(global: &Global, home: &Home, view: &RolloutView) -> Result<()> {
    let is_over = |step: &StepView| view.status == Status::Planned && step.progress == StepStatus::Applied;
    let shown = view.steps.iter().filter(|step| step.has_report() && !is_over(step) && !global.json);
    let read = async |step: &StepView| {
        let Some(run) = &step.run else { return anyhow::Ok(String::new()) };
        let kind = if step.run == step.preview && !step.after.is_empty() { "preview" } else { "plan" };
        let report = match step.policy {
            Some(_) => judgement::report(home, &home.run(run).await?).await?,
            None => None,
        };
        let (text, report) = (home.plan_text(run).await?, report.map(|it| format!("\n{it}\n")).unwrap_or_default());
        Ok(format!("# The {kind} of {}, by run {run}\n\n{}\n{report}", step.workspace, text.trim_end()))
    };
    stream::iter(shown).map(read).buffered(AT_ONCE).try_for_each(async |text| print_plan(text)).await
}

pub fn print_summary(view: &RolloutView) -> Result<()> {
    let row = |step: &StepView| {
        let progress = match (view.mode, step.progress) {
            (Mode::Drift, StepStatus::Previewed) => "drifted".to_owned(),
            (_, StepStatus::Failed) if view.status == Status::Superseded => view.status.to_string(),
            (_, progress) => progress.to_string(),
        };
        let run = step.run.as_ref().map(ToString::to_string).unwrap_or_default();
        [step.workspace.to_string(), progress, step.changes_in_words(), run]
    };
    print_table(["WORKSPACE", "STATUS", "CHANGES", "RUN"], view.steps.iter().map(row))?;
    for step in &view.steps {
        let remark = match (step.progress, &step.remark) {
            (StepStatus::Failed, _) => continue,
            (_, Some(remark)) => remark,
            _ if let Some(objection) = step.objection() => objection,
            (StepStatus::Differs, _) => "its plan is not one that was approved, so it waits",
            (StepStatus::Deferred, _) => "it is planned once its upstreams are applied",
            _ => continue,
        };
        print(format!("{}: {remark}", step.workspace))?;
    }
    Ok(())
}

pub async fn print_markdown(home: &Home, view: &RolloutView) -> Result<()> {
    let read = async |step: &StepView| match step.run.as_ref().filter(|_| step.has_report()) {
        Some(run) => home.changes(run).await,
        None => Ok(ChangesAnswer::default()),
    };
    let plans: Vec<_> = stream::iter(&view.steps).map(read).buffered(AT_ONCE).try_collect().await?;
    print(furrow_api::summary::rollout::comment(view, &plans))
}

pub async fn print_result(global: &Global, home: &Home, view: &RolloutView) -> Result<()> {
    if global.json {
        let runs = stream::iter(view.steps.iter().filter_map(|step| step.run.as_ref())).map(|run| home.run(run));
        let runs: Vec<_> = runs.buffered(AT_ONCE).try_collect().await?;
        let mut all = json!(view);
        (all["rollout"], all["runs"]) = (json!(view.id), json!(runs));
        return print_json(&all);
    }
    print_summary(view)?;
    for step in view.steps.iter().filter(|step| step.progress == StepStatus::Failed) {
        // A remark is only the start of a run's error, and a step whose run was refused has nothing else.
        let run = OptionFuture::from(step.run.as_ref().map(|run| home.run(run))).await.and_then(Result::ok);
        let (status, why) = match run {
            Some(RunView { status, error: Some(error), .. }) if status != Status::Aborted => (status, error),
            _ => (Status::Failed, step.remark.clone().unwrap_or_default()),
        };
        print(format!("\n{} is {status}: {why}", step.workspace))?;
    }
    print(format!("\n{} is {}", view.id, view.status))
}

/// Prints a rollout that has ended or waits for approval, and fails unless it did well.
pub async fn conclude(global: &Global, home: &Home, view: &RolloutView) -> Result<()> {
    print_result(global, home, view).await?;
    let id = &view.id;
    match view.status {
        _ if !view.actions.contains(&RunAction::Approve) => {}
        _ if view.steps.iter().any(|step| step.policy == Some(PolicyStatus::Denied)) => {}
        Status::Planned => note(format!("To apply it: furrow rollout approve {id}")),
        _ => note(format!("To record these sources as deployed: furrow rollout approve {id}")),
    }
    match view.steps.iter().find(|step| matches!(step.progress, StepStatus::Failed | StepStatus::Cancelled)) {
        None => match view.steps.iter().find(|step| step.policy == Some(PolicyStatus::Denied)) {
            Some(StepView { run: Some(run), .. }) => {
                Err(unsuccessful(judgement::denial(&home.run(run).await?).unwrap_or_default()))
            }
            _ => Ok(()),
        },
        Some(_) if view.status == Status::Superseded => {
            Err(unsuccessful(format!("a later deploy has superseded {id}")))
        }
        Some(step) if view.mode.only_looks() => Err(unsuccessful(format!("`{}` is {}", step.workspace, step.progress))),
        Some(StepView { workspace, progress, .. }) => Err(unsuccessful(format!(
            "`{workspace}` is {progress}; `furrow rollout retry {id}` goes on with the same sources, and a corrected one needs a new plan"
        ))),
    }
}
