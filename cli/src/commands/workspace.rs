//! `furrow workspace`.

mod defaults;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use furrow_api::{WorkspaceView, op};
use furrow_shared::formats::document::flat_pairs;
use furrow_shared::limits::DOCUMENT_BYTES;
use furrow_shared::model::{Pattern, Settings, StateHome, WorkspaceName};
use serde_json::json;

use crate::follow::about_pause;
use crate::global::Global;
use crate::home::{ALL, Home, is_forbidden, is_not_found};
use crate::terminal::{can_ask, confirm_or_say, note, or_dash, print_json, print_table, read_input, time};

#[derive(Subcommand)]
pub enum Command {
    /// List the workspaces
    List,
    /// Show a workspace and its settings
    Show,
    /// Change settings, creating the workspace if it is new
    Set {
        /// An empty value restores the default
        #[arg(value_name = "KEY=VALUE")]
        settings: Vec<String>,
        /// Read settings from a YAML or JSON file. Those on the command line beat it
        #[arg(long, value_name = "F")]
        file: Option<PathBuf>,
    },
    /// Give settings to all workspaces that match, now and later. With none, list the defaults
    Defaults {
        /// An empty value removes one. A workspace's own setting is left as it is
        #[arg(value_name = "KEY=VALUE")]
        settings: Vec<String>,
        /// The default is every workspace
        #[arg(long, value_name = "PATTERN")]
        on: Option<Pattern>,
    },
    /// Delete a workspace and its secrets. It must have no resources, unless its state is in your own backend
    Delete {
        /// Erase its states, runs and releases too, or those of one that is deleted already
        #[arg(long)]
        purge: bool,
    },
}

pub async fn all(home: &Home) -> Result<Vec<WorkspaceView>> {
    home.list(op::Workspaces { after: None }, ALL, |page| page.workspaces).await
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::List => list(global).await,
        Command::Show => {
            let name = global.workspace()?;
            show(global, &Home::open(global).await?.workspace(&name).await?)
        }
        Command::Set { settings, file } => {
            let (workspace, settings) = (global.workspace()?, pairs(&settings, file)?);
            // Wrong settings are refused before anything is asked.
            settings.iter().try_for_each(|(key, text)| Settings::default().set(key, text))?;
            let home = Home::open_to_change(global).await?;
            confirm_if_new(&home, &workspace).await?;
            show(global, &home.call(op::SetSettings { workspace, settings }).await?)
        }
        Command::Defaults { settings, on } => defaults::run(global, on, pairs(&settings, None)?).await,
        Command::Delete { purge } => delete(global, purge).await,
    }
}

/// A misspelt name would leave the real workspace as it was.
pub async fn confirm_if_new(home: &Home, name: &WorkspaceName) -> Result<()> {
    match home.workspace(name).await {
        Err(error) if is_not_found(&error) => {
            confirm_or_say(&format!("There is no workspace `{name}`, so this creates it"), can_ask()).await
        }
        // The change itself is refused next, by the role that it needs.
        Err(error) if is_forbidden(&error) => Ok(()),
        other => other.map(drop),
    }
}

async fn delete(global: &Global, purge: bool) -> Result<()> {
    let (name, home) = (global.workspace()?, Home::open_to_change(global).await?);
    let is_own = home.workspace(&name).await.is_ok_and(|found| found.settings.state_home() == StateHome::Own);
    if purge && can_ask() {
        confirm_or_say(&format!("This erases every state, run and release of `{name}` for good"), true).await?;
    }
    let command = op::DeleteWorkspace { workspace: name.clone(), purge };
    while home.call(command.clone()).await?.more == Some(true) {
        note("Still erasing, or waiting for a preview to stop");
    }
    if is_own {
        note("Its state is still in your backend, and its resources are untouched");
    }
    let erased = if purge { ", and erased all that it had" } else { "" };
    global.print(&json!({ "deleted": name }), format!("Deleted `{name}`{erased}"))
}

fn pairs(typed: &[String], file: Option<PathBuf>) -> Result<BTreeMap<String, String>> {
    let mut pairs = BTreeMap::new();
    for text in typed {
        let (key, value) =
            text.split_once('=').with_context(|| format!("a setting is given as KEY=VALUE, not {text:?}"))?;
        if pairs.insert(key.trim().to_owned(), value.to_owned()).is_some() {
            bail!("`{key}` is set twice; remove one");
        }
    }
    let Some(file) = file else { return Ok(pairs) };
    let saved = flat_pairs(&read_input(&file, DOCUMENT_BYTES)?).with_context(|| file.display().to_string())?;
    Ok(saved.into_iter().filter(|(key, _)| key != "$schema").chain(pairs).collect())
}

fn condition(workspace: &WorkspaceView) -> String {
    match (&workspace.hold, workspace.open_runs.first()) {
        (Some(_), _) => "held".to_owned(),
        _ if workspace.settings.paused => "paused".to_owned(),
        (None, Some(run)) => run.status.to_string(),
        (None, None) if workspace.reservation.is_some() => "reserved".to_owned(),
        (None, None) => "idle".to_owned(),
    }
}

fn resource_count(workspace: &WorkspaceView) -> String {
    workspace.state.as_ref().map_or("0".to_owned(), |state| or_dash(state.resources))
}

fn last_failure(workspace: &WorkspaceView) -> Option<String> {
    workspace.last_failure.as_ref().map(|failure| format!("{} at {}", failure.run, time(failure.at)))
}

fn drift(workspace: &WorkspaceView) -> Option<String> {
    workspace.drift.as_ref().map(|drift| if drift.drifted { "drifted" } else { "none" }.to_owned())
}

async fn list(global: &Global) -> Result<()> {
    let workspaces = all(&Home::open(global).await?).await?;
    let row = |found: WorkspaceView| {
        let drift = or_dash(drift(&found));
        let (failure, pause) = (or_dash(last_failure(&found)), or_dash(about_pause(&found)));
        let (name, resources) = (found.name.to_string(), resource_count(&found));
        [name, condition(&found), resources, or_dash(found.base_release), drift, failure, pause]
    };
    global.print_list(
        "workspaces",
        workspaces,
        ["WORKSPACE", "STATUS", "RESOURCES", "RELEASE", "DRIFT", "LAST FAILURE", "PAUSED"],
        row,
    )
}

fn show(global: &Global, workspace: &WorkspaceView) -> Result<()> {
    if global.json {
        return print_json(workspace);
    }
    let mut rows = vec![
        ["workspace".to_owned(), workspace.name.to_string()],
        ["status".to_owned(), condition(workspace)],
        ["resources".to_owned(), resource_count(workspace)],
        ["release".to_owned(), or_dash(workspace.base_release.as_ref())],
    ];
    rows.extend(workspace.hold.iter().map(|hold| ["held because".to_owned(), hold.reason.clone()]));
    let upstreams = Vec::from_iter(workspace.upstreams.iter().map(WorkspaceName::as_str)).join(", ");
    let facts = [
        ("pause", about_pause(workspace)),
        ("reserved by", workspace.reservation.as_ref().map(|it| format!("{} since {}", it.owner, time(it.since)))),
        ("drift", drift(workspace)),
        ("last failure", last_failure(workspace)),
        ("depends on", Some(upstreams)),
    ];
    rows.extend(
        facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value.filter(|it| !it.is_empty())?])),
    );
    rows.extend(workspace.open_runs.iter().map(|run| [run.status.to_string(), run.id.to_string()]));
    rows.push(Default::default());
    for (key, value) in json!(workspace.settings).as_object().into_iter().flatten() {
        let text = value.as_str().map_or_else(|| or_dash(Some(value).filter(|value| !value.is_null())), str::to_owned);
        rows.push([key.clone(), text]);
    }
    print_table(["", ""], rows)
}
