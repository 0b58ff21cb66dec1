//! `furrow run`.

pub mod files;
pub mod find;
mod show;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Subcommand;
use furrow_api::{RunView, op};
use furrow_shared::engine::plan::{Effect, PlannedChange};
use furrow_shared::model::{LineKind, PolicyStatus, RunId, Status};
use serde_json::json;

use self::show::Format;
use crate::follow::{Follower, LogReader, pause};
use crate::global::Global;
use crate::home::{Home, new_job_id};
use crate::terminal::{note, or_dash, print, print_json, time, warn};
use crate::{judgement, project, unsuccessful};

#[derive(Subcommand)]
pub enum Command {
    /// List runs, newest first
    List {
        /// Show at most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        /// Show only runs with this status. Give several with commas
        #[arg(long, value_delimiter = ',', value_parser = |word: &str| serde_json::from_value::<Status>(word.into()))]
        status: Vec<Status>,
    },
    /// Show a run and its plan
    Show {
        run: String,
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Print a run's log
    Logs {
        run: String,
        /// Go on until the run ends or waits for approval
        #[arg(short, long)]
        follow: bool,
        /// Print the log of --log-level instead, secrets included. Only administrators may
        #[arg(long, conflicts_with = "follow")]
        debug: bool,
    },
    /// List the files that a run wrote in its directory
    Files {
        run: String,
        /// Write them into this directory. Only administrators may fetch an apply's
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Wait until a run ends or waits for approval, and exit with its result
    Wait { run: String },
    /// Apply a waiting plan, and exit with the result
    Approve {
        /// A run's id, or the start or end of one. The default is the one plan that waits
        run: Option<String>,
        /// If an instance run has made it stale, approve its successor, provided that the changes are the very same
        #[arg(long)]
        or_identical: bool,
    },
    /// Decline a plan that has not begun to apply
    Abort { run: String },
    /// Stop a run, letting its engine save the state
    Cancel { run: String },
    /// Plan an ended run's release again, as a new run
    Retry { run: String },
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    use Command::*;
    let home = match command {
        List { .. } | Show { .. } | Logs { .. } | Files { .. } | Wait { .. } => Home::open(global).await?,
        _ => Home::open_to_change(global).await?,
    };
    let (mut follower, id) = (Follower::new(&home), new_job_id());
    let is_approval = matches!(command, Approve { .. });
    let find = async |typed: String| find::run(global, &home, &typed).await;
    let view = match command {
        List { limit, status } => return list(global, &home, limit.unwrap_or(usize::MAX), &status).await,
        Show { run, format } => return show::show(global, &home, &find(run).await?, format).await,
        Logs { run, debug: true, .. } => return files::print_debug_log(global, &home, find(run).await?).await,
        Logs { run, follow, .. } => return logs(global, &home, &find(run).await?, follow).await,
        Files { run, out } => return files::run(global, &home, find(run).await?, out).await,
        Abort { run } => return print_result(global, &home.call(op::Abort { run: find(run).await?, id }).await?),
        Cancel { run } => return cancel(global, &home, find(run).await?).await,
        Wait { run } => {
            follower.owns_run = false;
            home.run(&find(run).await?).await?
        }
        Approve { run, or_identical } => {
            follower.skips_planning = true;
            approve(&home, &mut follower, find::to_approve(global, &home, run).await?, or_identical).await?
        }
        Retry { run } => {
            follower.prints_plans = !global.json;
            home.call(op::Retry { run: find(run).await?, id }).await?
        }
    };
    let last = follower.until_rest(&view.id).await?;
    note_dependants(&home, &last).await;
    conclude(global, &follower, &last)?;
    // Neither a retry that has only planned nor a run that clears up makes good an apply that failed.
    let first = home.run(&view.id).await?;
    if is_approval && first.status == Status::Planned {
        return Err(unsuccessful(format!("there are changes now, so nothing was applied; read run {}", first.id)));
    }
    let is_made_good = last.status != Status::Planned && (first.status != Status::Failed || last.retries > 0);
    if first.approval().is_some() && !is_made_good {
        return Err(unsuccessful(format!("run {} was not applied in full; run {} followed it", first.id, last.id)));
    }
    Ok(())
}

async fn approve(home: &Home, follower: &mut Follower<'_>, mut id: RunId, or_identical: bool) -> Result<RunView> {
    let mut is_successor = false;
    loop {
        let answer = home.call(op::Approve { run: id.clone(), unseen: is_successor, id: new_job_id() }).await;
        if answer.is_ok() || !or_identical {
            return answer;
        }
        let seen = home.run(&id).await?;
        if seen.status != Status::Stale || seen.follow_up.is_none() {
            return answer;
        }
        match follower.successor(&seen).await? {
            (next, true) => (id, is_successor) = (next.id, true),
            (next, false) => {
                bail!("run {id} is stale, and its successor {} has other changes; read that plan", next.id)
            }
        }
    }
}

/// Prints a run that has ended or waits for approval, and fails unless it did well.
pub fn conclude(global: &Global, follower: &Follower, run: &RunView) -> Result<()> {
    if global.json || run.status.is_success() {
        print_result(global, run)?;
    }
    // It may say that the state has moved, which no log does.
    run.warning.iter().filter(|_| run.status == Status::Previewed).for_each(warn);
    if let Some(denial) = judgement::denial(run).filter(|_| run.status.is_success()) {
        return Err(unsuccessful(denial));
    }
    if run.status == Status::Planned {
        note(format!("To apply it: furrow run approve {}", run.id));
    }
    if run.is_unsaved {
        note(format!(
            "To record this source as deployed, with its `depends_on` and rules: furrow run approve {}",
            run.id
        ));
    }
    if run.status.is_success() { Ok(()) } else { Err(unsuccessful(follower.ending(run))) }
}

/// After an apply by itself, those that read its outputs still have the old ones.
pub async fn note_dependants(home: &Home, run: &RunView) {
    let is_alone = run.status == Status::Applied && run.rollout.is_none();
    let Some(project) = is_alone.then(|| project::here().ok()).flatten() else { return };
    let is_output = |change: &PlannedChange| change.effect() == Effect::Output;
    if home.changes(&run.id).await.is_ok_and(|plan| plan.others.iter().any(is_output)) {
        project::note_dependants(&project, &[&run.workspace].into(), &Default::default());
    }
}

pub fn print_result(global: &Global, view: &RunView) -> Result<()> {
    let RunView { id, status, changes, .. } = view;
    match (status, changes) {
        _ if global.json => print_json(view),
        (Status::NoChanges, _) => print(format!("Run {id} has no changes")),
        (Status::Planned | Status::Previewed, _) if view.changes_only_outputs() => {
            print(format!("Run {id} is {status}: only outputs change"))
        }
        (Status::Planned | Status::Previewed, Some(changes)) => print(format!("Run {id} is {status}: {changes}")),
        _ => print(format!("Run {id} is {status}")),
    }
}

async fn list(global: &Global, home: &Home, limit: usize, statuses: &[Status]) -> Result<()> {
    let is_wanted = |run: &RunView| statuses.is_empty() || statuses.contains(&run.status);
    let request = op::Runs { workspace: global.workspace.clone(), after: None };
    let mut runs = home.list(request, limit, |page| page.runs.into_iter().filter(is_wanted)).await?;
    runs.truncate(limit);
    let row = |run: RunView| {
        let status = match run.policy.as_ref().map(|judgement| judgement.status) {
            Some(PolicyStatus::Denied) => format!("{} (denied)", run.status),
            Some(PolicyStatus::Review) if run.status == Status::Planned => format!("{} (review)", run.status),
            _ => run.status.to_string(),
        };
        let RunView { id, mode, changes, release, order, trail, .. } = run;
        let by = or_dash(trail.first().and_then(|step| step.by.as_ref()));
        let changes =
            changes.map(|count| format!("+{} ~{} -{}{}", count.add, count.change, count.destroy, count.rest()));
        [id.to_string(), mode.to_string(), status, or_dash(changes), or_dash(release), time(order.at), by]
    };
    global.print_list("runs", runs, ["RUN", "MODE", "STATUS", "CHANGES", "RELEASE", "SUBMITTED", "BY"], row)
}

async fn logs(global: &Global, home: &Home, id: &RunId, follow: bool) -> Result<()> {
    let (mut reader, mut all) = (LogReader::new(id), Vec::new());
    loop {
        let is_at_rest = home.run(id).await?.status.is_at_rest();
        let entries = reader.read(home).await?;
        match global.json {
            true => all.extend(entries),
            false => entries.iter().try_for_each(|entry| print(&entry.line.message))?,
        }
        if is_at_rest || !follow {
            return if global.json { print_json(&json!({ "logs": all })) } else { Ok(()) };
        }
        tokio::time::sleep(pause(home)).await;
    }
}

/// Waits for the worker, so that the state is saved when this returns.
async fn cancel(global: &Global, home: &Home, run: RunId) -> Result<()> {
    let mut view = home.cancel(&run).await?;
    if !view.status.has_ended() && !view.stops_at_once {
        let mut running = BTreeSet::new();
        for entry in LogReader::new(&view.id).read(home).await? {
            match (entry.line.kind, entry.line.resource) {
                (LineKind::ApplyStart, Some(subject)) => running.insert(subject.address),
                (LineKind::ApplyComplete | LineKind::ApplyErrored, Some(subject)) => running.remove(&subject.address),
                _ => false,
            };
        }
        let awaited = Vec::from_iter(running.into_iter().chain(["the state to be saved".to_owned()])).join(", ");
        note(format!("Waiting for {awaited}. To cut running calls off, run this command again"));
    }
    while !view.status.has_ended() {
        tokio::time::sleep(pause(home)).await;
        view = home.run(&view.id).await?;
    }
    if let Some(error) = &view.error {
        note(error);
    }
    print_result(global, &view)
}
