//! `furrow affected`.

use anyhow::Result;
use furrow_repository::Comparison;

use super::graph::project_here;
use crate::global::Global;
use crate::terminal::{note, warn};

#[derive(clap::Args)]
pub struct Options {
    /// Compare with where HEAD left this branch, tag or commit [default: the default branch]
    #[arg(long, value_name = "REF")]
    since: Option<String>,
}

pub fn run(global: &Global, options: Options) -> Result<()> {
    let Comparison { since, affected, unlisted } = project_here()?.compare(options.since.as_deref())?;
    for name in unlisted {
        warn(format!("the project file no longer lists `{name}`; its resources stay until `furrow destroy -w {name}`"));
    }
    if affected.is_empty() {
        note(format!("No workspace is affected since {since}."));
    }
    global
        .print_list("workspaces", affected, ["WORKSPACE", "BECAUSE"], |it| [it.name.to_string(), it.because.join(", ")])
}
