//! `furrow state migrate --all`: each workspace of a repository gets its state, upstreams first.

use anyhow::{Result, ensure};
use furrow_api::op;
use furrow_repository::{Member, Project};
use furrow_shared::engine::place::Place;
use furrow_shared::model::{Edit, Provenance, StateHome};
use serde::Serialize;
use serde_json::json;

use super::{edit, stage};
use crate::global::Global;
use crate::home::Home;
use crate::selection::Selection;
use crate::source::RenderOptions;
use crate::terminal::note;
use crate::unsuccessful;
use crate::{members, project};

#[derive(Serialize)]
struct Moved {
    name: String,
    /// `migrated`, `unchanged`, `new` or `failed`.
    status: &'static str,
    error: Option<String>,
}

struct Move<'a> {
    home: &'a Home,
    project: &'a Project,
    render: &'a RenderOptions,
    provenance: Provenance,
    to: StateHome,
}

impl Move<'_> {
    async fn of(&self, member: &Member) -> Result<&'static str> {
        let (home, name, to) = (self.home, &member.name, self.to);
        let found = members::find(home, name).await?;
        if let Some((found, repository)) = found.as_ref().zip(self.provenance.repository.as_ref()) {
            found.settings.require_repository(name, repository)?;
        }
        let has_state = found.as_ref().is_some_and(|found| found.state.is_some());
        if found.as_ref().is_some_and(|found| found.settings.state == Some(to)) {
            return Ok("unchanged");
        }
        members::settle_backend(home, member, found.as_ref()).await?;
        let source = self.render.publish_member(home, self.project, member, &self.provenance).await?;
        let is_local = member.local_state.is_some() && !has_state && !(member.is_unit && source.has_backend);
        ensure!(!is_local || to == StateHome::Managed, "it declares no remote backend to keep; use --to managed");
        let change = match member.local_state.as_ref().filter(|file| file.metadata().is_ok_and(|it| it.len() > 0)) {
            _ if !is_local => Edit::Migrate { to, force: false },
            Some(file) => Edit::Push {
                sha256: stage(home, name, file).await?,
                force: false,
                from: Some(Place::of_file(file.display())),
            },
            None => {
                let settings = [("state".to_owned(), "managed".to_owned())].into();
                return home.call(op::SetSettings { workspace: name.clone(), settings }).await.map(|_| "new");
            }
        };
        let (_, run) = edit(home, name.clone(), change, source).await?;
        ensure!(run.status.is_success(), run.error.unwrap_or_else(|| format!("run {} is {}", run.id, run.status)));
        Ok("migrated")
    }
}

/// One failure keeps no other state from moving, and a second run takes up what is left.
pub async fn run(global: &Global, selection: &Selection, render: &RenderOptions, to: StateHome) -> Result<()> {
    let project = project::here()?;
    let (members, home) = (selection.of(global, &project)?, Home::open_aloud(global).await?);
    let (step, mut all) =
        (Move { home: &home, project: &project, render, provenance: project.provenance(), to }, Vec::new());
    for member in members {
        let moved = step.of(member).await.map_err(|error| format!("{error:#}"));
        let aside =
            if moved == Ok("unchanged") { "; it has moved already, so its old state was not read again" } else { "" };
        note(format!("{}: {}{aside}", member.name, moved.clone().map_or_else(|why| why, str::to_owned)));
        all.push(Moved {
            name: member.name.to_string(),
            status: moved.clone().unwrap_or("failed"),
            error: moved.err(),
        });
    }
    let failed = Vec::from_iter(all.iter().filter(|moved| moved.error.is_some()).map(|moved| moved.name.clone()));
    if global.json {
        global.print(&json!({ "workspaces": all }), "")?;
    }
    if failed.is_empty() {
        note("Next: furrow plan --all");
        return Ok(());
    }
    Err(unsuccessful(format!(
        "{} did not move; correct that and run this again. One that has no state yet starts with `furrow workspace set -w NAME state=managed`",
        failed.join(", ")
    )))
}
