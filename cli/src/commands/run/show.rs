//! `furrow run show`.

use anyhow::Result;
use clap::ValueEnum;
use furrow_api::op::{self, RunPage};
use furrow_api::{ChangesAnswer, RunView};
use furrow_shared::model::{Mode, Phase, RunId, Timing, TypeTime};
use furrow_shared::text::plural;

use crate::commands::recover;
use crate::global::Global;
use crate::home::Home;
use crate::judgement;
use crate::terminal::{print, print_bytes, print_json, print_plan, print_table, time};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// A comment for a pull request
    Markdown,
    /// The engine's own JSON of the plan, with sensitive values masked
    PlanJson,
}

pub async fn show(global: &Global, home: &Home, id: &RunId, format: Format) -> Result<()> {
    let view = home.run(id).await?;
    match format {
        Format::PlanJson => print_bytes((home.plan_json(id).await?.0 + "\n").as_bytes()),
        _ if global.json => print_json(&view),
        Format::Text => print_text(home, &view).await,
        Format::Json => print_json(&view),
        Format::Markdown => {
            // A plan that is made after the run was read would not match its status.
            let changes = if view.plan.is_some() { home.changes(id).await? } else { ChangesAnswer::default() };
            print(furrow_api::summary::comment(&view, &changes))
        }
    }
}

fn timing_rows(Timing { phase, stages, types }: &Timing) -> Vec<[String; 2]> {
    let seconds = |milliseconds: u64| format!("{:.1} s", milliseconds as f64 / 1000.);
    let stages = Vec::from_iter(stages.iter().map(|it| format!("{} {}", it.stage, seconds(it.milliseconds))));
    let call = if *phase == Phase::Plan { "read" } else { "change" };
    let types = types.iter().enumerate().map(|(position, TypeTime { r#type, calls })| {
        let label = if position == 0 { format!("slowest {call}s") } else { String::new() };
        [label, format!("{type}: {} in {}", seconds(calls.milliseconds), plural(calls.count as usize, call))]
    });
    [[format!("{phase} time"), stages.join(", ")]].into_iter().chain(types).collect()
}

async fn print_text(home: &Home, run: &RunView) -> Result<()> {
    let facts = [
        ("run", Some(run.id.to_string())),
        ("status", Some(run.status.to_string())),
        ("mode", (run.mode != Mode::Deploy).then(|| run.mode.to_string())),
        ("release", run.release.as_ref().map(ToString::to_string)),
        ("rollout", run.rollout.as_ref().map(ToString::to_string)),
        ("engine", run.plan.as_ref().map(|plan| plan.engine.to_string())),
        ("changes", run.changes.map(|changes| changes.to_string())),
        ("follows", run.parent.as_ref().map(ToString::to_string)),
        ("followed by", run.follow_up.as_ref().map(ToString::to_string)),
        ("files", (!run.files.is_empty()).then(|| run.files.join(", "))),
        ("warning", run.warning.clone()),
    ];
    let facts = facts.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(run.source_facts());
    let facts = facts.chain(run.options.shown()).chain(run.assumptions.iter().map(|text| ("assumes", text.clone())));
    let facts = facts.map(|(name, value)| [name.to_owned(), value]);
    let steps = run.trail.iter().map(|step| {
        [step.status.to_string(), time(step.at) + &step.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default()]
    });
    print_table(["", ""], facts.chain(steps).chain(run.timings.iter().flat_map(timing_rows)))?;
    if run.plan.is_some() {
        print_plan(format!("\n{}", home.plan_text(&run.id).await?.trim_end()))?;
    }
    if run.plan.as_ref().is_some_and(|plan| plan.warnings > 0) {
        let first = home.call(op::Changes(RunPage::first(&run.id))).await?;
        first.warnings.iter().try_for_each(|text| print(format!("\n{text}")))?;
    }
    if let Some(report) = judgement::report(home, run).await? {
        print_plan(format!("\n{report}"))?;
    }
    if let Some(error) = &run.error {
        print(format!("\n{error}"))?;
    }
    if !run.unrecorded.is_empty() {
        print("")?;
    }
    recover::print_unrecorded(&run.unrecorded)
}
