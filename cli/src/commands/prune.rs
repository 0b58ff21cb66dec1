//! `furrow prune`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use furrow_api::op;
use furrow_shared::model::{Edit, Pruned, WorkspaceName, parse_age};
use furrow_shared::text::plural;
use indicatif::HumanBytes;
use serde_json::json;

use super::{state, workspace};
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Options {
    /// Such as 30d. The default is the workspace's `retention`, or else 90d
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<u64>,
    /// Erase this earlier version of the state, and nothing else
    #[arg(long, value_name = "N", requires = "workspace", conflicts_with = "older_than")]
    state_version: Vec<u64>,
    /// Only say what would be freed
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let home = if options.dry_run { Home::open(global).await? } else { Home::open_to_change(global).await? };
    let verb = if options.dry_run { "Would free" } else { "Freed" };
    if !options.state_version.is_empty() {
        let versions = BTreeSet::from_iter(options.state_version);
        erase_states(&home, global.workspace()?, &versions, options.dry_run).await?;
        let text = format!("{verb} {}", plural(versions.len(), "state version"));
        return global.print(&json!({"dry_run": options.dry_run, "state_versions": versions}), text);
    }
    let names = match &global.workspace {
        Some(name) => vec![name.clone()],
        None => workspace::all(&home).await?.into_iter().map(|found| found.name).collect(),
    };
    let mut all = Vec::new();
    for name in names {
        let Pruned { runs, releases, bytes, .. } = prune(&home, &name, &options).await?;
        if !global.json {
            let (runs, releases) = (plural(runs, "run"), plural(releases, "release"));
            print(format!("{verb} {} of `{name}`: {runs} and {releases}", HumanBytes(bytes)))?;
        }
        all.push(json!({"workspace": name, "runs": runs, "releases": releases, "bytes": bytes}));
    }
    if global.json { print_json(&json!({"dry_run": options.dry_run, "workspaces": all})) } else { Ok(()) }
}

async fn prune(home: &Home, name: &WorkspaceName, &Options { older_than, dry_run, .. }: &Options) -> Result<Pruned> {
    let mut sum = Pruned::default();
    loop {
        let command = op::Prune { workspace: name.clone(), older_than, dry_run, after: sum.next };
        let Pruned { runs, releases, bytes, next } = home.call(command).await?;
        sum = Pruned { runs: sum.runs + runs, releases: sum.releases + releases, bytes: sum.bytes + bytes, next };
        if sum.next.is_none() {
            return Ok(sum);
        }
    }
}

async fn erase_states(home: &Home, name: WorkspaceName, versions: &BTreeSet<u64>, is_dry: bool) -> Result<()> {
    let current = home.workspace(&name).await?.state.map(|state| state.version);
    let all = [state::versions(home, &name, false).await?, state::versions(home, &name, true).await?].concat();
    for version in versions {
        ensure!(
            Some(*version) != current && all.iter().any(|state| state.version == *version),
            "{version} is no earlier version of the state; see `furrow state history -w {name}`"
        );
    }
    if !is_dry {
        let (follower, view) =
            state::edit(home, name, Edit::Prune { versions: versions.clone() }, Default::default()).await?;
        ensure!(view.status.is_success(), follower.ending(&view));
    }
    Ok(())
}
