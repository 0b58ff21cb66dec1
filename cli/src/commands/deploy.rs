//! `furrow plan`, `apply` and `destroy`.

use std::path::PathBuf;

use anyhow::Result;
use furrow_shared::api::{Command, RunView, Submission};
use furrow_shared::name::ReleaseName;
use furrow_shared::refusal::Refusal;
use furrow_shared::run::Mode;
use furrow_shared::status::Status;

use super::{output, run};
use crate::args::Global;
use crate::follow::Follower;
use crate::home::{Home, new_job_id};
use crate::source::RenderOptions;
use crate::terminal::{ask, can_ask, note};
use crate::{Unsuccessful, unsuccessful};

#[derive(clap::Args)]
struct Deploy {
    /// A directory, an archive or a git URL
    source: PathBuf,
    #[command(flatten)]
    render: RenderOptions,
    /// Plan only this address and what it depends on
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Plan to replace this object even if it has not changed
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
}

#[derive(clap::Args)]
pub struct Plan {
    #[command(flatten)]
    deploy: Deploy,
    /// Make a plan that can never be applied, and supersedes no other
    #[arg(long)]
    preview: bool,
    /// Exit with 2 when the plan has changes
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    deploy: Deploy,
    /// Approve the plan without being asked
    #[arg(long)]
    auto_approve: bool,
}

#[derive(clap::Args)]
pub struct Destroy {
    /// Destroy only this address and what depends on it
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Approve the plan without being asked
    #[arg(long)]
    auto_approve: bool,
}

pub fn submission(
    global: &Global,
    release: Option<ReleaseName>,
    mode: Mode,
    target: Vec<String>,
) -> Result<Submission> {
    Ok(Submission {
        workspace: global.workspace()?,
        id: new_job_id(),
        release,
        mode,
        manual: false,
        target,
        replace: Vec::new(),
    })
}

impl Deploy {
    async fn publish(self, global: &Global, mode: Mode) -> Result<(Home, Submission)> {
        let workspace = global.workspace()?;
        let home = Home::open_to_change(global).await?;
        let release = self.render.publish(&home, &self.source, &workspace).await?;
        Ok((home, Submission { replace: self.replace, ..submission(global, Some(release), mode, self.target)? }))
    }
}

pub async fn plan(global: &Global, options: Plan) -> Result<()> {
    let (home, submission) =
        options.deploy.publish(global, if options.preview { Mode::Preview } else { Mode::Deploy }).await?;
    let submission = Submission { manual: true, ..submission };
    let command = if options.preview { Command::Preview(submission) } else { Command::Submit(submission) };
    let (mut follower, submitted) = start(global, &home, command).await?;
    let view = follower.until_rest(&submitted.run.id).await?;
    run::conclude(global, &follower, &view)?;
    exit_on_changes(options.detailed_exitcode, &view)
}

pub fn exit_on_changes(detailed_exitcode: bool, view: &RunView) -> Result<()> {
    if detailed_exitcode && view.run.plan.as_ref().is_some_and(|plan| plan.has_changes) {
        return Err(Unsuccessful { status: 2, message: String::new() }.into());
    }
    Ok(())
}

pub async fn apply(global: &Global, options: Apply) -> Result<()> {
    let (home, submission) = options.deploy.publish(global, Mode::Deploy).await?;
    plan_and_apply(global, &home, submission, options.auto_approve).await?;
    if !global.json {
        // The run has succeeded, whether or not its outputs can be read.
        let _ = output::print_all(&home, &global.workspace()?).await;
    }
    Ok(())
}

pub async fn destroy(global: &Global, options: Destroy) -> Result<()> {
    let submission = submission(global, None, Mode::Destroy, options.target)?;
    plan_and_apply(global, &Home::open_to_change(global).await?, submission, options.auto_approve).await
}

async fn start<'a>(global: &Global, home: &'a Home, command: Command) -> Result<(Follower<'a>, RunView)> {
    let view: RunView = home.command(command).await?;
    note(format!("Submitted run {}", view.run.id));
    let mut follower = Follower::new(home);
    follower.prints_plans = !global.json;
    Ok((follower, view))
}

async fn plan_and_apply(global: &Global, home: &Home, submission: Submission, auto_approve: bool) -> Result<()> {
    let (mut follower, mut view) = start(global, home, Command::Submit(submission)).await?;
    let mut is_agreed = false;
    loop {
        let is_same;
        (view, is_same) = follower.successor(&view.run).await?;
        if view.run.status != Status::Planned {
            return run::conclude(global, &follower, &view);
        }
        let (run, id) = (view.run.id.clone(), new_job_id());
        let verdict = match (auto_approve || (is_agreed && is_same), can_ask()) {
            (true, _) => Command::Approve { run, id },
            (_, true) if is_confirmed(global, home, &view).await? => Command::Approve { run, id },
            (_, true) => Command::Abort { run, id },
            (false, false) => {
                run::conclude(global, &follower, &view)?;
                return Err(unsuccessful(
                    "nothing was applied, because there is no terminal to ask at; add --auto-approve",
                ));
            }
        };
        let is_approval = matches!(verdict, Command::Approve { .. });
        let answer = home.command::<RunView>(verdict).await;
        // An approval that was not taken is still unused.
        is_agreed = is_approval && answer.is_err();
        if let Err(error) = answer {
            // It may have been superseded, or approved by someone else, in the meantime.
            if !error.is::<Refusal>() || home.run(&view.run.id).await?.run.status == Status::Planned {
                run::print_result(global, &view)?;
                return Err(unsuccessful(format!("{error:#}")));
            }
        }
    }
}

async fn is_confirmed(global: &Global, home: &Home, view: &RunView) -> Result<bool> {
    if global.json {
        note(home.plan_text(&view.run.id).await?);
    }
    let question = format!("Apply this plan to `{}`? Only `yes` approves it:", view.run.workspace);
    Ok(ask(&question)?.is_some_and(|answer| answer == "yes"))
}
