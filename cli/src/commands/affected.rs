//! `furrow affected`.

use anyhow::Result;
use furrow_repository::Comparison;

use crate::global::Global;
use crate::project;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Options {
    /// Compare with where HEAD left this branch, tag or commit [default: the default branch]
    #[arg(long, value_name = "REF")]
    since: Option<String>,
}

pub fn run(global: &Global, options: Options) -> Result<()> {
    let Comparison { since, affected, .. } = project::compare(&project::here()?, options.since.as_deref())?;
    if affected.is_empty() {
        note(format!("No workspace is affected since {since}."));
    }
    global
        .print_list("workspaces", affected, ["WORKSPACE", "BECAUSE"], |it| [it.name.to_string(), it.because.join(", ")])
}
