//! Starts a rollout from a repository, follows it, and shows what it has planned.

mod follow;
mod report;

use anyhow::{Result, bail};
use furrow_api::op::{self, RolloutRequest};
use furrow_api::{RolloutView, WorkspaceView};
use furrow_repository::{Member, Project};
use furrow_shared::model::{Defaults, Mode, Options, Status, StepRequest, StepStatus};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::RunAction;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

pub use self::follow::{EMBEDDED_RUNS, follow, follow_until};
pub use self::report::{conclude, print_markdown, print_plans, print_result};
use crate::exit_on_changes;
use crate::global::Global;
use crate::home::{Home, new_job_id};
use crate::options::warn_of_ignored_variables;
use crate::selection::Selection;
use crate::source::{Published, RenderOptions};
use crate::terminal::{ask, can_ask, note, warn};
use crate::unsuccessful;
use crate::{members, project};

/// Calls to the home.
const AT_ONCE: usize = 8;

/// What a command asks of several workspaces.
pub struct Request {
    pub selection: Selection,
    pub render: RenderOptions,
    pub mode: Mode,
    pub options: Options,
}

/// A rollout that has begun.
struct Started {
    home: Home,
    project: Project,
    view: RolloutView,
}

impl Request {
    fn takes_base(&self) -> bool {
        self.mode == Mode::Drift || self.options.destroys(self.mode) || self.options.refresh_only
    }

    /// Nothing if no workspace is chosen.
    async fn start(self, global: &Global, manual: bool) -> Result<Option<Started>> {
        self.options.check(self.mode)?;
        warn_of_ignored_variables();
        let project = project::here()?;
        let chosen = self.selection.of(global, &project)?;
        let home = Home::open_aloud(global).await?;
        let found = stream::iter(&chosen).map(|member| members::find(&home, &member.name)).buffered(AT_ONCE);
        let mut chosen = Vec::from_iter(chosen.iter().copied().zip(found.try_collect::<Vec<_>>().await?));
        let repository = project.repository();
        for found in chosen.iter().filter_map(|(_, found)| found.as_ref()).filter(|_| self.mode != Mode::Preview) {
            found.settings.require_repository(&found.name, &repository)?;
        }
        let is_deployed =
            |it: &WorkspaceView| it.base_release.is_some() || (self.mode != Mode::Drift && members::has_objects(it));
        chosen.retain(|(_, found)| !self.takes_base() || found.as_ref().is_some_and(is_deployed));
        if chosen.is_empty() {
            let why =
                if self.takes_base() { "none of the chosen workspaces is deployed" } else { "no workspace is chosen" };
            return global.print(&json!({"rollout": null, "runs": []}), format!("Nothing to do: {why}")).map(|()| None);
        }
        if self.options.destroys(self.mode) {
            members::warn_of_dependants(&home, &project, &chosen.iter().map(|(member, _)| &member.name).collect())
                .await;
        }
        let (steps, provenance) = self.steps(&home, &project, &chosen).await?;
        let request =
            RolloutRequest { id: new_job_id(), mode: self.mode, steps, provenance, manual, options: self.options };
        let view = match self.mode.only_looks() {
            true => home.call(op::PreviewRollout(request)).await?,
            false => home.call(op::StartRollout(request)).await?,
        };
        note(format!("Started {}", view.id));
        Ok(Some(Started { home, project, view }))
    }

    async fn steps(
        &self,
        home: &Home,
        project: &Project,
        chosen: &[(&Member, Option<WorkspaceView>)],
    ) -> Result<(Vec<StepRequest>, Option<furrow_shared::model::Provenance>)> {
        let members = Vec::from_iter(chosen.iter().map(|(member, _)| *member));
        let provenance = (!self.takes_base()).then(|| project.provenance());
        let published = match &provenance {
            Some(provenance) => {
                members::require_upstreams(home, project, &members).await?;
                let publish = async |(member, found): &(&Member, Option<WorkspaceView>)| {
                    members::settle_backend(home, member, found.as_ref()).await?;
                    self.render.publish_member(home, project, member, provenance).await
                };
                stream::iter(chosen).map(publish).buffered(AT_ONCE).try_collect().await?
            }
            None => {
                self.render.publish(home, None, &members[0].name).await?;
                Vec::from_iter(members.iter().map(|_| Published::default()))
            }
        };
        require_moved_in(home, chosen, &published).await?;

        let (after, destroys) = (project.waits_for(&members), self.options.destroys(self.mode));
        let step = |(member, published): (&&Member, Published)| {
            let name = &member.name;
            let dependants = after.iter().filter(|(_, upstreams)| upstreams.contains(name)).map(|(other, _)| *other);
            let after = match self.mode {
                Mode::Drift => Vec::new(),
                _ if destroys => dependants.cloned().collect(),
                _ => after[name].iter().copied().cloned().collect(),
            };
            let Published { release, folder, .. } = published;
            StepRequest { workspace: name.clone(), release, folder, directory: Some(member.directory.clone()), after }
        };
        let mut steps = Vec::from_iter(members.iter().zip(published).map(step));
        if destroys {
            steps.reverse();
        }
        Ok((steps, provenance))
    }

    /// `plan` and `drift`.
    pub async fn plan(self, global: &Global, detailed_exitcode: bool) -> Result<()> {
        let Some(Started { home, view, .. }) = self.start(global, true).await? else { return Ok(()) };
        let view = follow(&home, &view.id, true).await?;
        print_plans(global, &home, &view).await?;
        conclude(global, &home, &view).await?;
        let has_changes = view.steps.iter().any(|step| step.has_changes || step.progress == StepStatus::Deferred);
        exit_on_changes(detailed_exitcode, has_changes)
    }

    /// `apply` and `destroy`.
    pub async fn apply(self, global: &Global, auto_approve: bool) -> Result<()> {
        let Some(Started { home, project, mut view }) = self.start(global, false).await? else { return Ok(()) };
        let approval = |view: &RolloutView, unseen: bool| {
            let seen = (!unseen).then(|| view.plans_sha256.clone());
            op::ApproveRollout { rollout: view.id.clone(), seen, unseen, id: new_job_id() }
        };
        // The caller may lack the right, and a workspace's own setting may approve its plan all the same.
        if auto_approve && let Err(why) = home.call(approval(&view, true)).await {
            warn(format!("{why:#}"));
        }
        let mut has_saved = auto_approve;
        loop {
            view = follow(&home, &view.id, true).await?;
            if view.status == Status::Planned && can_ask() && !auto_approve {
                print_plans(global, &home, &view).await?;
                match is_confirmed(global, &view).await? {
                    true => home.call(approval(&view, false)).await?,
                    false => home.call(op::CancelRollout { rollout: view.id.clone(), id: new_job_id() }).await?,
                };
                continue;
            }
            // Like the engine, this asks nobody about plans with no changes.
            let is_unsaved = view.status.has_ended() && view.actions.contains(&RunAction::Approve);
            if !is_unsaved
                || std::mem::replace(&mut has_saved, true)
                || home.call(approval(&view, false)).await.is_err()
            {
                break;
            }
        }
        if view.status == Status::Planned {
            print_plans(global, &home, &view).await?;
        }
        let applied = view.steps.iter().filter(|step| step.progress == StepStatus::Applied).map(|step| &step.workspace);
        project::note_dependants(
            &project,
            &applied.collect(),
            &view.steps.iter().map(|step| &step.workspace).collect(),
        );
        conclude(global, &home, &view).await?;
        match view.status {
            Status::Planned if auto_approve => Err(unsuccessful("some plans wait for an approver")),
            Status::Planned => {
                Err(unsuccessful("the plans wait, because there is no terminal to ask at; add --auto-approve"))
            }
            _ => Ok(()),
        }
    }
}

/// One word for all, in place of a failed run for each.
async fn require_moved_in(
    home: &Home,
    chosen: &[(&Member, Option<WorkspaceView>)],
    published: &[Published],
) -> Result<()> {
    let mut outside = Vec::from_iter(chosen.iter().zip(published).filter(|(_, it)| it.has_backend).map(|(it, _)| it));
    outside.retain(|(_, found)| found.as_ref().is_none_or(|found| found.settings.state.is_none()));
    if outside.is_empty() {
        return Ok(());
    }
    let defaults = home.call(op::ListDefaults {}).await?.defaults;
    outside.retain(|(member, found)| found.is_some() || !Defaults::of(&defaults, &member.name).contains_key("state"));
    let Some((first, _)) = outside.first() else { return Ok(()) };
    let more = if outside.len() > 1 { format!(", like {} more,", outside.len() - 1) } else { String::new() };
    bail!(Refusal::conflict(format!(
        "`{0}`{more} has its state outside furrow. Move the states in with `furrow state migrate --to managed --all`, \
         keep their backends with `--to own`, or start one from nothing with `furrow workspace set -w {0} state=managed`",
        first.name
    )))
}

pub async fn is_confirmed(global: &Global, view: &RolloutView) -> Result<bool> {
    if !global.json {
        report::print_summary(view)?;
    }
    Ok(ask("Apply these plans, in order? Only `yes` approves them:").await?.is_some_and(|answer| answer == "yes"))
}
