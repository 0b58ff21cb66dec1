//! `furrow plan`, `apply` and `destroy`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use furrow_api::{RunView, Submission, op};
use furrow_shared::model::{Mode, Options, Status, WorkspaceName};
use furrow_shared::refusal::{Code, Refusal};

use super::{output, run};
use crate::follow::Follower;
use crate::global::Global;
use crate::home::{Home, new_job_id};
use crate::options::{Scope, warn_of_ignored_variables};
use crate::selection::Selection;
use crate::source::{Published, RenderOptions};
use crate::terminal::{ask, can_ask, confirm_or_say, note, warn};
use crate::{exit_on_changes, rollout, unsuccessful};
use crate::{judgement, members, project};

#[derive(clap::Args)]
struct Deploy {
    /// A directory, an archive or a git URL. The default is the workspace's directory in furrow.yaml or, for
    /// --destroy and --refresh-only, the release last applied
    #[arg(conflicts_with_all = ["all", "changed", "on"])]
    source: Option<PathBuf>,
    #[command(flatten)]
    render: RenderOptions,
    #[command(flatten)]
    scope: Scope,
    /// Plan to replace this object even if it has not changed
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Plan to destroy the resources
    #[arg(long)]
    destroy: bool,
    /// Plan only to record in the state what has changed from outside
    #[arg(long)]
    refresh_only: bool,
}

#[derive(clap::Args)]
pub struct Plan {
    #[command(flatten)]
    deploy: Deploy,
    /// Make a plan that can never be applied, and supersedes no other
    #[arg(long)]
    preview: bool,
    /// Write configuration for `import` blocks that lack it to this new file. The plan is a preview
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "changed", "on"])]
    generate_config_out: Option<PathBuf>,
    /// Exit with 2 when the plan has changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    deploy: Deploy,
    /// Approve the plan without being asked
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub struct Destroy {
    #[command(flatten)]
    scope: Scope,
    /// Approve the plan without being asked
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    selection: Selection,
}

/// Of the base release.
pub fn submission(workspace: WorkspaceName, mode: Mode, options: Options) -> Result<Submission> {
    options.check(mode)?;
    warn_of_ignored_variables();
    let (id, release, folder, provenance) = (new_job_id(), None, None, None);
    Ok(Submission { workspace, id, release, folder, mode, manual: false, yields: false, provenance, options })
}

impl Deploy {
    fn into_parts(self, is_preview: bool) -> (Option<PathBuf>, RenderOptions, Mode, Options) {
        let Self { source, render, scope, replace, destroy, refresh_only } = self;
        let mode = match (is_preview, destroy) {
            (true, _) => Mode::Preview,
            (false, true) => Mode::Destroy,
            (false, false) => Mode::Deploy,
        };
        (source, render, mode, Options { replace, destroy: destroy && is_preview, refresh_only, ..scope.into() })
    }

    fn of_several(self, selection: Selection, is_preview: bool) -> rollout::Request {
        let (_, render, mode, options) = self.into_parts(is_preview);
        rollout::Request { selection, render, mode, options }
    }

    async fn publish(self, global: &Global, is_preview: bool, generate: Option<String>) -> Result<(Home, Submission)> {
        let (source, render, mode, options) = self.into_parts(is_preview);
        let takes_base = options.destroys(mode) || options.refresh_only;
        let workspace = match (&global.workspace, &source) {
            (None, Some(source)) => project::workspace_at(&render.configuration(source))?,
            _ => global.workspace()?,
        };
        let project = match source.is_none() && !takes_base {
            true => Some(project::listing(None, &workspace)?.with_context(|| {
                format!("no furrow.yaml here lists `{workspace}`; name its <SOURCE>, such as `.` for this directory")
            })?),
            false => None,
        };
        let submission = submission(workspace, mode, Options { generate_config_out: generate, ..options })?;
        let has_source = source.is_some() || !takes_base;
        let home = if has_source { Home::open_aloud(global).await? } else { Home::open_to_change(global).await? };
        let name = &submission.workspace;
        let Published { release, folder, provenance, .. } = match project {
            Some(project) => render.publish_alone(&home, &project, name).await?,
            None => render.publish(&home, source.as_deref(), name).await?,
        };
        Ok((home, Submission { release, folder, provenance, ..submission }))
    }
}

pub async fn plan(global: &Global, options: Plan) -> Result<()> {
    if options.selection.is_given() {
        return options
            .deploy
            .of_several(options.selection, options.preview)
            .plan(global, options.detailed_exitcode)
            .await;
    }
    let generated = options.generate_config_out.as_deref();
    let name = generated.map(|file| {
        ensure!(file.symlink_metadata().is_err(), "{} exists already; name a new file", file.display());
        let name = file.file_name().context("--generate-config-out takes a file, such as generated.tf")?;
        Ok(name.to_string_lossy().into_owned())
    });
    let is_preview = options.preview || generated.is_some();
    let (home, submission) = options.deploy.publish(global, is_preview, name.transpose()?).await?;
    let submission = Submission { manual: true, ..submission };
    let (mut follower, submitted) = start(global, &home, submission, can_ask()).await?;
    let view = follower.until_rest(&submitted.id).await?;
    if let Some(file) = generated {
        run::files::save_generated(&home, &view.id, file).await?;
    }
    run::conclude(global, &follower, &view)?;
    exit_on_changes(options.detailed_exitcode, view.has_changes())
}

pub async fn apply(global: &Global, options: Apply) -> Result<()> {
    if options.selection.is_given() {
        return options.deploy.of_several(options.selection, false).apply(global, options.auto_approve).await;
    }
    let (home, submission) = options.deploy.publish(global, false, None).await?;
    let workspace = submission.workspace.clone();
    plan_and_apply(global, &home, submission, options.auto_approve).await?;
    if !global.json {
        // The run has succeeded, whether or not its outputs can be read.
        let _ = output::print_all(&home, &workspace).await;
    }
    Ok(())
}

pub async fn destroy(global: &Global, options: Destroy) -> Result<()> {
    let (Destroy { scope, auto_approve, selection }, mode) = (options, Mode::Destroy);
    if selection.is_given() {
        let request = rollout::Request { selection, render: RenderOptions::default(), mode, options: scope.into() };
        return request.apply(global, auto_approve).await;
    }
    let submission = submission(global.workspace()?, mode, scope.into())?;
    plan_and_apply(global, &Home::open_to_change(global).await?, submission, auto_approve).await
}

/// Somebody else's waiting plan is superseded only after a word, or where someone can be asked, a question.
async fn submit(home: &Home, submission: Submission, asks: bool) -> Result<RunView> {
    if submission.mode == Mode::Preview {
        return home.call(op::Preview(submission)).await;
    }
    let answer = home.call(op::Submit(Submission { yields: true, ..submission.clone() })).await;
    match answer.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>()) {
        Some(Refusal { code: Code::Taken, message }) => confirm_or_say(message, asks).await?,
        _ => return answer,
    }
    home.call(op::Submit(Submission { id: new_job_id(), ..submission })).await
}

async fn start<'a>(
    global: &Global,
    home: &'a Home,
    submission: Submission,
    asks: bool,
) -> Result<(Follower<'a>, RunView)> {
    if submission.options.destroys(submission.mode)
        && let Ok(project) = project::here()
    {
        members::warn_of_dependants(home, &project, &[&submission.workspace].into()).await;
    }
    let view = submit(home, submission, asks).await?;
    note(format!("Submitted run {}", view.id));
    let mut follower = Follower::new(home);
    follower.prints_plans = !global.json;
    Ok((follower, view))
}

pub async fn plan_and_apply(global: &Global, home: &Home, submission: Submission, auto_approve: bool) -> Result<()> {
    let (mut follower, mut view) = start(global, home, submission, can_ask() && !auto_approve).await?;
    // Like the engine, this asks nobody about a plan with no changes. The caller may lack the right to approve it.
    let approved = home.call(op::ApproveIfEmpty { run: view.id.clone(), id: new_job_id() }).await;
    let mut is_agreed = false;
    loop {
        let is_same;
        (view, is_same) = follower.successor(&view).await?;
        if view.status != Status::Planned {
            if let (Err(why), true) = (&approved, view.is_unsaved) {
                note(format!("The state was not brought up to date: {why:#}"));
            }
            run::note_dependants(home, &view).await;
            return run::conclude(global, &follower, &view);
        }
        if view.is_denied() {
            return run::conclude(global, &follower, &view);
        }
        let (run, id, unseen) = (view.id.clone(), new_job_id(), auto_approve || (is_agreed && is_same));
        let wipe = view.warning.as_ref().filter(|_| view.plan.as_ref().is_some_and(|plan| plan.is_wipe));
        if let Some(warning) = wipe {
            warn(warning);
        }
        let is_approval = match (unseen, can_ask()) {
            (true, _) => true,
            (_, true) => is_confirmed(global, home, &view).await?,
            (false, false) => {
                run::conclude(global, &follower, &view)?;
                return Err(unsuccessful(match wipe {
                    Some(_) => "nothing was applied, because a person should read this plan first",
                    None => "nothing was applied, because there is no terminal to ask at; add --auto-approve",
                }));
            }
        };
        let answer = match is_approval {
            true => home.call(op::Approve { run, unseen, id }).await,
            false => home.call(op::Abort { run, id }).await,
        };
        // An approval that was not taken is still unused.
        is_agreed = is_approval && answer.is_err();
        if let Err(error) = answer {
            // It may have been superseded, or approved by someone else, in the meantime.
            if !error.is::<Refusal>() || home.run(&view.id).await?.status == Status::Planned {
                run::print_result(global, &view)?;
                return Err(unsuccessful(format!("{error:#}")));
            }
        }
    }
}

async fn is_confirmed(global: &Global, home: &Home, view: &RunView) -> Result<bool> {
    if global.json {
        note(home.plan_text(&view.id).await?);
        judgement::report(home, view).await?.into_iter().for_each(note);
    }
    let question = format!("Apply this plan to `{}`? Only `yes` approves it:", view.workspace);
    Ok(ask(&question).await?.is_some_and(|answer| answer == "yes"))
}
