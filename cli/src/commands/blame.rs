//! `furrow blame`.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use furrow_api::{BlamedRun, op};

use crate::global::Global;
use crate::home::{ALL, Home};
use crate::terminal::{note, or_dash, time};

#[derive(clap::Args)]
pub struct Options {
    /// A resource, one of its instances, or a module. Without a workspace, each that has it is searched
    address: String,
    /// Show at most this many runs
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

pub async fn run(global: &Global, Options { address, limit }: Options) -> Result<()> {
    let home = Home::open(global).await?;
    let mut names = Vec::from_iter(global.workspace().ok());
    if names.is_empty() {
        let address = Some(address.clone());
        let query = op::Resources { workspace: None, r#type: None, tag: None, id: None, address, after: None };
        names = home.list(query, ALL, |page| page.resources.into_iter().map(|found| found.workspace)).await?;
        names.dedup();
    }
    ensure!(
        !names.is_empty(),
        "no workspace has `{address}` now; if it has been destroyed, name its workspace with -w"
    );
    let mut runs = Vec::new();
    for workspace in names {
        runs.extend(
            home.list(op::Blame { workspace, address: address.clone(), after: None }, limit, |page| page.runs).await?,
        );
    }
    runs.sort_by_key(|blamed| Reverse(blamed.run.trail.last().map(|step| step.at)));
    runs.truncate(limit);
    if runs.is_empty() {
        note(format!("No stored run has changed `{address}`"));
    }
    let row = |BlamedRun { run, touched }| {
        let change = match &touched[..] {
            [one] if one.actions == ["update"] => {
                format!("update {}", Vec::from_iter(one.attributes.iter().map(|it| it.path.as_str())).join(", "))
            }
            all => Vec::from_iter(std::collections::BTreeSet::from_iter(all.iter().map(|it| it.effect().verb())))
                .join(", "),
        };
        let from = run.provenance.clone().unwrap_or_default();
        let commit = run.commit.clone().or(from.commit.clone()).map(|commit| String::from_iter(commit.chars().take(8)));
        let commit = commit.map(|commit| format!("{commit} {}", from.headline().unwrap_or_default()));
        let [by, approver] =
            [run.trail.first(), run.approval()].map(|step| or_dash(step.and_then(|step| step.by.as_ref())));
        let at = or_dash(run.trail.last().map(|step| time(step.at)));
        [run.id.to_string(), run.status.to_string(), at, by, approver, change, or_dash(commit)]
    };
    global.print_list("runs", runs, ["RUN", "STATUS", "WHEN", "BY", "APPROVED BY", "CHANGE", "COMMIT"], row)
}
