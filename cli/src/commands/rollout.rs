//! `furrow rollout`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use furrow_api::{RolloutView, op};
use furrow_shared::model::{RolloutId, Status, StepStatus};

use crate::global::Global;
use crate::home::{Home, new_job_id};
use crate::rollout::{conclude, follow, is_confirmed, print_markdown, print_plans, print_result};
use crate::terminal::{can_ask, or_dash, print, print_table, time};
use crate::{project, unsuccessful};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// A comment for a pull request
    Markdown,
}

#[derive(Subcommand)]
pub enum Command {
    /// List rollouts, newest first
    List {
        /// Show at most this many
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    /// Show a rollout and its plans
    Show {
        rollout: RolloutId,
        #[arg(long, default_value = "text")]
        format: Format,
    },
    /// Wait until a rollout ends or waits for approval, and exit with its result
    Wait { rollout: RolloutId },
    /// Apply its plans in order, and each dependant whose plan is the one that was previewed
    Approve {
        /// The default is this repository's one rollout that waits, whose plans are shown first at a terminal
        rollout: Option<RolloutId>,
    },
    /// Stop its runs, and start no more
    Cancel { rollout: RolloutId },
    /// Plan again what has failed or been cancelled, and go on from there
    Retry { rollout: RolloutId },
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let home = match command {
        Command::List { .. } | Command::Show { .. } | Command::Wait { .. } => Home::open(global).await?,
        _ => Home::open_to_change(global).await?,
    };
    let (id, is_approval) = (new_job_id(), matches!(command, Command::Approve { .. }));
    let (rollout, is_owner) = match command {
        Command::List { limit } => return list(global, &home, limit).await,
        Command::Show { rollout, format } => return show(global, &home, rollout, format).await,
        Command::Cancel { rollout } => {
            let view = home.call(op::CancelRollout { rollout, id }).await?;
            return print_result(global, &home, &follow(&home, &view.id, false).await?).await;
        }
        Command::Wait { rollout } => (rollout, false),
        Command::Retry { rollout } => (home.call(op::RetryRollout { rollout, id }).await?.id, true),
        Command::Approve { rollout } => {
            let (rollout, seen) = match rollout {
                Some(rollout) => (rollout, None),
                None => read_the_waiting_one(global, &home).await.map(|view| (view.id, Some(view.plans_sha256)))?,
            };
            (home.call(op::ApproveRollout { rollout, seen, unseen: false, id }).await?.id, true)
        }
    };
    let view = follow(&home, &rollout, is_owner).await?;
    if view.status == Status::Planned {
        print_plans(global, &home, &view).await?;
    }
    conclude(global, &home, &view).await?;
    match view.steps.iter().find(|step| is_approval && step.progress.awaits_approval()) {
        Some(step) => Err(unsuccessful(format!("the plan of `{}` still waits", step.workspace))),
        None => Ok(()),
    }
}

async fn read_the_waiting_one(global: &Global, home: &Home) -> Result<RolloutView> {
    let mut waiting = home.list(op::Rollouts { after: None }, 100, |page| page.rollouts).await?;
    let is_ours = project::may_be_meant()?;
    waiting.retain(|it| {
        it.status == Status::Planned && concerns(global, it) && it.steps.iter().all(|step| is_ours(&step.workspace))
    });
    ensure!(
        waiting.len() == 1,
        "{} rollouts wait for approval here; `furrow rollout list` has their ids",
        waiting.len()
    );
    let view = waiting.remove(0);
    if can_ask() {
        print_plans(global, home, &view).await?;
        ensure!(is_confirmed(global, &view).await?, "nothing was approved");
    }
    Ok(view)
}

fn concerns(global: &Global, view: &RolloutView) -> bool {
    global.workspace.iter().all(|name| view.steps.iter().any(|it| it.workspace == *name))
}

async fn list(global: &Global, home: &Home, limit: usize) -> Result<()> {
    let concerns = |view: &RolloutView| concerns(global, view);
    let mut rollouts =
        home.list(op::Rollouts { after: None }, limit, |page| page.rollouts.into_iter().filter(concerns)).await?;
    rollouts.truncate(limit);
    let row = |RolloutView { id, mode, status, steps, by, at, provenance, .. }| {
        let done = steps
            .iter()
            .filter(|step| step.progress.is_done() || (mode.only_looks() && step.progress == StepStatus::Previewed));
        let (done, subject) =
            (format!("{}/{}", done.count(), steps.len()), or_dash(provenance.and_then(|from| from.headline())));
        [id.to_string(), mode.to_string(), status.to_string(), done, time(at), by.to_string(), subject]
    };
    global.print_list("rollouts", rollouts, ["ROLLOUT", "MODE", "STATUS", "DONE", "SUBMITTED", "BY", "SUBJECT"], row)
}

async fn show(global: &Global, home: &Home, rollout: RolloutId, format: Format) -> Result<()> {
    let view = home.call(op::Rollout { rollout }).await?;
    match if global.json { Format::Json } else { format } {
        Format::Markdown => print_markdown(home, &view).await,
        Format::Json => print_result(&global.as_json(), home, &view).await,
        Format::Text => {
            let own = [("mode", view.mode.to_string()), ("submitted", format!("{} by {}", time(view.at), view.by))];
            let facts = own.into_iter().chain(view.provenance.iter().flat_map(|from| from.shown()));
            let facts = facts.chain(view.approvers.iter().map(|by| ("approved", format!("by {by}"))));
            print_table(["", ""], facts.map(|(name, value)| [name.to_owned(), value]))?;
            print("")?;
            print_plans(global, home, &view).await?;
            print_result(global, home, &view).await
        }
    }
}
