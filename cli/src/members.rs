//! Holds what a project file says of its workspaces against what the home has of them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use furrow_api::{WorkspaceView, op};
use furrow_repository::{Member, Project};
use furrow_shared::model::WorkspaceName;
use furrow_shared::refusal::Refusal;

use crate::home::{Home, is_forbidden, is_not_found};
use crate::project::{Names, dependants, quoted};
use crate::terminal::warn;

pub async fn find(home: &Home, name: &WorkspaceName) -> Result<Option<WorkspaceView>> {
    match home.workspace(name).await {
        Err(error) if is_not_found(&error) => Ok(None),
        found => found.map(Some),
    }
}

/// These choose a state, so the project file sets them only while the workspace has none.
pub async fn settle_backend(home: &Home, member: &Member, found: Option<&WorkspaceView>) -> Result<()> {
    let (name, known) = (&member.name, found.map(|found| found.settings.clone()).unwrap_or_default());
    let is_fixed = found.is_some_and(|found| found.state.is_some() || found.base_release.is_some());
    let settings = member.state_settings(&known, is_fixed);
    ensure!(
        settings.is_empty() || !is_fixed,
        "furrow.yaml and the workspace `{name}` differ in {}, which chooses its state; correct the file, or change the setting with `furrow workspace set -w {name}`",
        quoted(settings.keys())
    );
    if !settings.is_empty() {
        let set = home.call(op::SetSettings { workspace: name.clone(), settings }).await;
        set.with_context(|| format!("furrow.yaml gives `{name}` a backend, which only an administrator can set"))?;
    }
    Ok(())
}

/// Refuses an edge to a workspace, or to an output, that neither exists nor is about to.
pub async fn require_upstreams(home: &Home, project: &Project, chosen: &[&Member]) -> Result<()> {
    let names = BTreeSet::from_iter(chosen.iter().map(|member| &member.name));
    let edges = chosen.iter().flat_map(|member| member.upstreams.iter().map(move |upstream| (&member.name, upstream)));
    for (name, upstream) in edges.filter(|(_, upstream)| !names.contains(&upstream.workspace)) {
        let (other, is_member) = (&upstream.workspace, project.members.contains_key(&upstream.workspace));
        if is_member && upstream.inputs.is_empty() {
            continue;
        }
        let outputs = match home.redacted_outputs(other).await {
            Err(error) if is_not_found(&error) && is_member => Default::default(),
            Err(error) if is_not_found(&error) => {
                bail!(Refusal::invalid(format!("{name} -> {other}: there is no such workspace; correct furrow.yaml")))
            }
            // Its administrator may have let this workspace read what its deployers cannot, and the run will tell.
            Err(error) if is_forbidden(&error) => continue,
            Err(_) if upstream.inputs.is_empty() => continue,
            outputs => outputs?,
        };
        if let Some(missing) = upstream.inputs.values().find(|output| !outputs.contains_key(*output)) {
            bail!(Refusal::invalid(format!(
                "{name} -> {other}.{missing}: that output is null or not there yet; apply `{other}` with a value for it, or correct furrow.yaml"
            )));
        }
    }
    Ok(())
}

/// Of those that would outlive what they stand on.
pub async fn warn_of_dependants(home: &Home, project: &Project, destroyed: &Names<'_>) {
    for name in dependants(project, destroyed, destroyed) {
        if home.workspace(name).await.is_ok_and(|found| has_objects(&found)) {
            warn(format!("`{name}` depends on what this destroys, and keeps its own resources"));
        }
    }
}

pub fn has_objects(workspace: &WorkspaceView) -> bool {
    workspace.state.as_ref().is_some_and(|state| state.resources != Some(0))
}
