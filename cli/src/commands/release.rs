//! `furrow release`.

use anyhow::Result;
use clap::Subcommand;
use furrow_api::{ReleaseView, RunView, Submission, op};
use furrow_shared::model::{Mode, Options, Provenance, ReleaseName, WorkspaceName};

use super::deploy;
use crate::global::Global;
use crate::home::{ALL, Home};
use crate::terminal::{note, or_dash, time, warn};

/// How far back a release's commit is looked for.
const RUNS_READ: usize = 500;

#[derive(Subcommand)]
pub enum Command {
    /// List a workspace's releases, newest first
    List,
    /// Plan a stored release, ask, and apply it. An earlier one rolls back
    Deploy {
        release: ReleaseName,
        /// Take the source of this workspace's release, and keep the target's own variables
        #[arg(long, value_name = "WS")]
        from: Option<WorkspaceName>,
        /// Approve the plan without being asked
        #[arg(long)]
        auto_approve: bool,
    },
}

async fn runs(home: &Home, workspace: &WorkspaceName) -> Result<Vec<RunView>> {
    home.list(op::Runs { workspace: Some(workspace.clone()), after: None }, RUNS_READ, |page| page.runs).await
}

/// As its first known run told it.
fn provenance(runs: &[RunView], release: &ReleaseName) -> Option<Provenance> {
    runs.iter().rev().filter(|run| run.release.as_ref() == Some(release)).find_map(|run| run.provenance.clone())
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let workspace = global.workspace()?;
    let Command::Deploy { mut release, from, auto_approve } = command else { return list(global, workspace).await };
    let home = Home::open_to_change(global).await?;
    let provenance = provenance(&runs(&home, from.as_ref().unwrap_or(&workspace)).await?, &release);
    if let Some(from) = from.filter(|from| *from != workspace) {
        let promoted =
            home.call(op::PromoteRelease { workspace: workspace.clone(), from: from.clone(), release }).await?;
        for file in promoted.left_out {
            warn(format!(
                "`{file}` is sealed in `{from}`, so it stays behind; `{workspace}` keeps its own, if it has one"
            ));
        }
        note(format!("With the variables of `{workspace}`, that source is release {}", promoted.release));
        release = promoted.release;
    }
    // The workspace stays where it is now.
    let provenance = provenance.map(|from| Provenance { repository: None, directory: None, ..from });
    let submission = deploy::submission(workspace, Mode::Deploy, Options::default())?;
    deploy::plan_and_apply(global, &home, Submission { release: Some(release), provenance, ..submission }, auto_approve)
        .await
}

async fn list(global: &Global, workspace: WorkspaceName) -> Result<()> {
    let home = Home::open(global).await?;
    let runs = runs(&home, &workspace).await?;
    let mut releases = home.list(op::Releases { workspace, after: None }, ALL, |page| page.releases).await?;
    releases.sort_by_key(|release| std::cmp::Reverse(release.created_at));
    for release in &mut releases {
        release.commit = release.commit.take().or_else(|| provenance(&runs, &release.name)?.commit);
    }
    let row = |ReleaseView { name, commit, created_at, is_base }| {
        let latest = runs.iter().find(|run| run.release.as_ref() == Some(&name)).map(|run| run.status);
        let status = if is_base { "deployed".to_owned() } else { or_dash(latest) };
        let commit = commit.map(|commit| String::from_iter(commit.chars().take(12)));
        let subject = provenance(&runs, &name).and_then(|from| from.headline());
        [name.to_string(), status, or_dash(created_at.map(time)), or_dash(commit), or_dash(subject)]
    };
    global.print_list("releases", releases, ["RELEASE", "STATUS", "CREATED", "COMMIT", "SUBJECT"], row)
}
