//! `furrow drift`.

use anyhow::Result;
use furrow_shared::api::{Command, RunView};
use furrow_shared::plan::{Attribute, PlannedChange};
use furrow_shared::run::Mode;
use serde::Serialize;

use super::deploy::{exit_on_changes, submission};
use super::run::conclude;
use crate::args::Global;
use crate::follow::Follower;
use crate::home::Home;
use crate::terminal::{note, print, print_json};

#[derive(clap::Args)]
pub struct Options {
    /// Exit with 2 when there is drift
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    view: &'a RunView,
    drift: &'a [PlannedChange],
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let command = Command::Preview(submission(global, None, Mode::Drift, Vec::new())?);
    let home = Home::open_to_change(global).await?;
    let submitted: RunView = home.command(command).await?;
    note(format!("Submitted run {}", submitted.run.id));
    let mut follower = Follower::new(&home);
    let view = follower.until_rest(&submitted.run.id).await?;
    if !view.run.status.is_success() {
        return conclude(global, &follower, &view);
    }
    let (id, name) = (&view.run.id, &view.run.workspace);
    let drift = home.changes(id).await?;
    match (global.json, view.run.has_found_drift(), drift.len()) {
        (true, ..) => print_json(&Report { view: &view, drift: &drift })?,
        (_, false, _) => print(format!("`{name}` has not drifted"))?,
        (_, true, 0) => print(format!("Only the outputs of `{name}` would change; see `furrow run show {id}`"))?,
        (_, true, count) => {
            drift.iter().try_for_each(|change| print(describe(change)))?;
            print(format!(
                "\nAn apply would now change {count} of the resources of `{name}`; see `furrow run show {id}`"
            ))?;
        }
    }
    exit_on_changes(options.detailed_exitcode, &view)
}

fn describe(change: &PlannedChange) -> String {
    let value =
        |value: &Option<String>| value.as_deref().map_or("(unset)".to_owned(), |text| text.replace('\n', "\\n"));
    let line = |Attribute { path, before, after, .. }: &Attribute| {
        format!("\n    {path}: {} -> {}", value(before), value(after))
    };
    // Every attribute of what is made or removed differs, which says nothing.
    let attributes = change.attributes.iter().filter(|each| change.does("update") || each.forces_replacement);
    format!("{} {}{}", change.effect().verb(), change.address, String::from_iter(attributes.map(line)))
}
