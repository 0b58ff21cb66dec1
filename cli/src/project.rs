//! The workspaces that a repository's `furrow.yaml` lists, and which of them a command means.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use furrow_repository::{Comparison, Member, Project};
use furrow_shared::model::WorkspaceName;
use furrow_shared::refusal::Refusal;
use tokio::task::block_in_place;

use crate::terminal::{note, warn};

pub fn here() -> Result<Project> {
    Project::find(&std::env::current_dir()?)?
        .context("no furrow.yaml here or above lists `workspaces`; run `furrow init` at the top of the repository")
}

/// Whether a command that names no run may mean that workspace's. In a repository, another one's is never meant.
pub fn may_be_meant() -> Result<impl Fn(&WorkspaceName) -> bool> {
    let project = Project::find(&std::env::current_dir()?)?;
    Ok(move |name: &WorkspaceName| project.as_ref().is_none_or(|project| project.members.contains_key(name)))
}

pub fn compare(project: &Project, since: Option<&str>) -> Result<Comparison> {
    let comparison = block_in_place(|| project.compare(since))?;
    for name in &comparison.unlisted {
        warn(format!("the project file no longer lists `{name}`; its resources stay until `furrow destroy -w {name}`"));
    }
    Ok(comparison)
}

pub fn warn_of_untraced<'a>(members: impl Iterator<Item = &'a Member>) {
    for member in members.filter(|member| !member.untraced.is_empty()) {
        let (name, addresses) = (&member.name, member.untraced.join(", "));
        warn(format!(
            "`{name}`: furrow cannot tell whose state {addresses} reads; name that workspace in `after`, or pass its outputs by `inputs`"
        ));
    }
}

pub fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    Vec::from_iter(names.into_iter().map(|name| format!("`{name}`"))).join(", ")
}

/// The one workspace of a directory.
pub fn workspace_at(directory: &Path) -> Result<WorkspaceName> {
    let directory = directory.canonicalize().ok().filter(|found| found.is_dir());
    let project = directory.as_deref().map(Project::find).transpose()?.flatten();
    match &project.as_ref().zip(directory).map(|(project, directory)| project.at(&directory)).unwrap_or_default()[..] {
        [] => bail!("this command needs a workspace; add `-w NAME`"),
        [member] => Ok(member.name.clone()),
        all => bail!("this directory has the workspaces {}; choose one with -w", quoted(all.iter().map(|it| &it.name))),
    }
}

/// The project that lists `name`, if the configuration `directory` lies in one. Without a directory, that of the
/// current one.
pub fn listing(directory: Option<&Path>, name: &WorkspaceName) -> Result<Option<Project>> {
    let start = directory.unwrap_or(".".as_ref()).canonicalize().ok().filter(|found| found.is_dir());
    let Some(start) = start.filter(|start| Project::lists(start, name)) else { return Ok(None) };
    let Some(project) = Project::find(&start)? else { return Ok(None) };
    let (Some(member), others) = (project.members.get(name), project.at(&start)) else { return Ok(None) };
    let is_its_own = others.iter().any(|other| other.name == *name);
    let is_neutral = directory.is_none() && (others.is_empty() || start == project.root);
    if !is_its_own && !is_neutral {
        let (own, given) = (&member.directory, start.strip_prefix(&project.root).unwrap_or(&start).display());
        bail!(Refusal::conflict(format!(
            "furrow.yaml has `{name}` in `{own}`, and this is `./{given}`; check the workspace's name, or go there"
        )));
    }
    Ok(Some(project))
}

pub type Names<'a> = BTreeSet<&'a WorkspaceName>;

pub fn dependants<'a>(project: &'a Project, of: &Names, except: &Names) -> Vec<&'a WorkspaceName> {
    let reads = |member: &&Member| member.upstreams.iter().any(|upstream| of.contains(&upstream.workspace));
    project.members.values().filter(reads).map(|member| &member.name).filter(|name| !except.contains(name)).collect()
}

/// Names the workspaces that read from those that have changed, and have not been planned with them.
pub fn note_dependants(project: &Project, changed: &Names, planned: &Names) {
    if let names @ [_, ..] = &dependants(project, changed, planned)[..] {
        note(format!("Outputs have changed that {} may use; `furrow plan --all` shows what follows", quoted(names)));
    }
}
