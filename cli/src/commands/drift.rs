//! `furrow drift`.

use anyhow::Result;
use furrow_api::{ChangesAnswer, RunView, op};
use furrow_shared::engine::plan::{Attribute, Effect, PlannedChange};
use furrow_shared::model::{Mode, Status};
use serde::Serialize;

use super::deploy::submission;
use super::run::conclude;
use crate::exit_on_changes;
use crate::follow::Follower;
use crate::global::Global;
use crate::home::Home;
use crate::options::Pace;
use crate::rollout::Request;
use crate::selection::Selection;
use crate::terminal::{note, print};

#[derive(clap::Args)]
pub struct Options {
    /// Exit with 2 when there is drift
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    view: &'a RunView,
    drift: &'a [PlannedChange],
    others: &'a [PlannedChange],
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    if options.selection.is_given() {
        let Options { detailed_exitcode, pace, selection } = options;
        let request = Request { selection, render: Default::default(), mode: Mode::Drift, options: pace.into() };
        return request.plan(global, detailed_exitcode).await;
    }
    let command = op::Preview(submission(global.workspace()?, Mode::Drift, options.pace.into())?);
    let home = Home::open_to_change(global).await?;
    let submitted = home.call(command).await?;
    note(format!("Submitted run {}", submitted.id));
    let mut follower = Follower::new(&home);
    let view = follower.until_rest(&submitted.id).await?;
    if !view.status.is_success() {
        return conclude(global, &follower, &view);
    }
    let (id, name) = (&view.id, &view.workspace);
    let ChangesAnswer { changes: drift, others, .. } = home.changes(id).await?;
    let is_work = |other: &&PlannedChange| matches!(other.effect(), Effect::Output | Effect::Invoke);
    if !global.json {
        drift.iter().chain(others.iter().filter(is_work)).try_for_each(|change| print(describe(change)))?;
    }
    let verdict = match (view.status == Status::Previewed, drift.len()) {
        (false, _) => format!("`{name}` has not drifted"),
        (true, 0) => format!("Only the outputs of `{name}` would change; see `furrow run show {id}`"),
        (true, count) => {
            format!("\nAn apply would now change {count} of the resources of `{name}`; see `furrow run show {id}`")
        }
    };
    global.print(&Report { view: &view, drift: &drift, others: &others }, verdict)?;
    exit_on_changes(options.detailed_exitcode, view.has_changes())
}

fn describe(change: &PlannedChange) -> String {
    let value =
        |value: &Option<String>| value.as_deref().map_or("(unset)".to_owned(), |text| text.replace('\n', "\\n"));
    let line = |Attribute { path, before, after, .. }: &Attribute| {
        format!("\n    {path}: {} -> {}", value(before), value(after))
    };
    let is_edited = matches!(change.effect(), Effect::Update | Effect::Output);
    // Every attribute of what is made or removed differs, which says nothing.
    let attributes = change.attributes.iter().filter(|each| is_edited || each.forces_replacement);
    let remarks = String::from_iter(change.remarks().iter().map(|remark| format!(" ({remark})")));
    format!("{} {}{remarks}{}", change.effect().verb(), change.address, String::from_iter(attributes.map(line)))
}
