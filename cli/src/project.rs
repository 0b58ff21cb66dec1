//! The workspaces that a repository's `furrow.yaml` lists, and which of them a command means.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use furrow_api::{WorkspaceView, op};
use furrow_repository::{Comparison, Member, Project};
use furrow_shared::model::{Pattern, StateHome, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::text::plural;
use tokio::task::block_in_place;

use crate::commands::output;
use crate::global::Global;
use crate::home::{Home, is_forbidden, is_not_found};
use crate::terminal::{note, warn};

/// Chooses several workspaces of the repository.
#[derive(clap::Args)]
#[command(next_help_heading = "Several workspaces")]
pub struct Selection {
    /// Every workspace that furrow.yaml lists, in order
    #[arg(long, conflicts_with_all = ["changed", "on"])]
    all: bool,
    /// Those that `furrow affected` names
    #[arg(long)]
    changed: bool,
    /// What --changed compares with. The default is the default branch
    #[arg(long, value_name = "REF", requires = "changed")]
    since: Option<String>,
    /// Those whose names match, such as 'prod-*'. Give it again for more
    #[arg(long, value_name = "PATTERN")]
    on: Vec<Pattern>,
}

impl Selection {
    pub fn is_given(&self) -> bool {
        self.all || self.changed || !self.on.is_empty()
    }

    /// Upstreams first.
    pub fn of<'a>(&self, global: &Global, project: &'a Project) -> Result<Vec<&'a Member>> {
        ensure!(
            global.typed_workspace().is_none(),
            "-w names one workspace; leave out that, or --all, --changed and --on"
        );
        let mut members = project.ordered();
        if let Some(on) = self.on.iter().find(|on| !members.iter().any(|member| on.matches(&member.name))) {
            bail!("no workspace in furrow.yaml matches `{on}`; `furrow graph` shows them");
        }
        members.retain(|member| self.on.is_empty() || self.on.iter().any(|on| on.matches(&member.name)));
        if self.changed {
            let Comparison { since: base, affected, .. } = compare(project, self.since.as_deref())?;
            let names = BTreeSet::from_iter(affected.into_iter().map(|affected| affected.name));
            members.retain(|member| names.contains(&member.name));
            note(format!("The changes since {base} affect {}", plural(members.len(), "workspace")));
        }
        warn_of_untraced(members.iter().copied().filter(|member| member.upstreams.is_empty()));
        Ok(members)
    }
}

pub fn here() -> Result<Project> {
    Project::find(&std::env::current_dir()?)?
        .context("no furrow.yaml here or above lists `workspaces`; run `furrow init` at the top of the repository")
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
        warn(format!("`{name}`: furrow cannot tell whose state {addresses} reads; name that workspace in `after`"));
    }
}

fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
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

pub async fn find(home: &Home, name: &WorkspaceName) -> Result<Option<WorkspaceView>> {
    match home.workspace(name).await {
        Err(error) if is_not_found(&error) => Ok(None),
        found => found.map(Some),
    }
}

/// A directory stands for its workspace only in the repository that has deployed it. Without a source the home cannot
/// tell.
pub async fn require_own_directory(home: &Home) -> Result<()> {
    let Ok(name) = workspace_at(".".as_ref()) else { return Ok(()) };
    let Ok(found) = home.workspace(&name).await else { return Ok(()) };
    Ok(found.settings.require_repository(&name, &here()?.repository())?)
}

/// These choose a state, so the project file sets them only while the workspace has none.
pub async fn settle_backend(home: &Home, member: &Member, found: Option<&WorkspaceView>) -> Result<()> {
    let (name, known) = (&member.name, found.map(|found| found.settings.clone()).unwrap_or_default());
    let is_fixed = found.is_some_and(|found| found.state.is_some() || found.base_release.is_some());
    let mut settings = BTreeMap::new();
    let now = known.engine_workspace.as_deref().or(is_fixed.then_some("default"));
    let chosen = member.engine_workspace.clone().filter(|chosen| Some(&**chosen) != now);
    settings.extend(chosen.map(|chosen| ("engine_workspace".to_owned(), chosen)));
    for (key, value) in member.backend_config.iter().filter(|_| known.state != Some(StateHome::Managed)) {
        let differs = known.backend_config.get(key) != Some(value);
        settings.extend(differs.then(|| (format!("backend_config.{key}"), value.clone())));
    }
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
        let outputs = match output::redacted(home, other).await {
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

type Names<'a> = BTreeSet<&'a WorkspaceName>;

fn dependants<'a>(project: &'a Project, of: &Names, except: &Names) -> Vec<&'a WorkspaceName> {
    let reads = |member: &&Member| member.upstreams.iter().any(|upstream| of.contains(&upstream.workspace));
    project.members.values().filter(reads).map(|member| &member.name).filter(|name| !except.contains(name)).collect()
}

/// Names the workspaces that read from those that have changed, and have not been planned with them.
pub fn note_dependants(project: &Project, changed: &Names, planned: &Names) {
    if let names @ [_, ..] = &dependants(project, changed, planned)[..] {
        note(format!("Outputs have changed that {} may use; `furrow plan --all` shows what follows", quoted(names)));
    }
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
