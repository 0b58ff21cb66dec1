//! `furrow state pull`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use furrow_shared::model::{StateVersion, WorkspaceName};
use serde_json::value::RawValue;

use crate::commands::workspace;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{print_bytes, print_json};

#[derive(clap::Args)]
pub struct Options {
    /// An earlier version
    #[arg(long = "version", value_name = "N", conflicts_with = "all")]
    number: Option<u64>,
    /// Every workspace's state or, with -w, every version of one, as a JSON object of them by name
    #[arg(long)]
    all: bool,
    /// With --all, write each to a file in this directory instead
    #[arg(long, value_name = "DIR", requires = "all")]
    out: Option<PathBuf>,
    /// Of a deleted workspace, although its name has been used again
    #[arg(long, requires = "workspace")]
    deleted: bool,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    if !options.all {
        let workspace = global.workspace()?;
        return print_bytes(&Home::open(global).await?.state(&workspace, options.number, options.deleted).await?);
    }
    let home = Home::open(global).await?;
    let (mut states, mut files) = (BTreeMap::new(), Vec::new());
    for (name, workspace, version) in everything(global, &home, options.deleted).await? {
        let bytes = home.state(&workspace, Some(version), options.deleted).await?;
        match &options.out {
            Some(out) => {
                let file = std::path::absolute(out.join(format!("{name}.tfstate")))?;
                // It leaves a file that only its owner can read.
                furrow_store::embedded::copy_atomically(&bytes[..], &file)?;
                files.push(file.display().to_string());
            }
            None => drop(states.insert(name, serde_json::from_slice::<Box<RawValue>>(&bytes)?)),
        }
    }
    match options.out {
        None => print_json(&states),
        Some(_) => global.print_list("files", files, [""], |file| [file]),
    }
}

async fn everything(global: &Global, home: &Home, deleted: bool) -> Result<Vec<(String, WorkspaceName, u64)>> {
    let is_kept = |state: &StateVersion| !state.is_stand_in();
    let Some(name) = &global.workspace else {
        let all = workspace::all(home).await?.into_iter();
        return Ok(all
            .filter_map(|found| Some((found.name.to_string(), found.name, found.state.filter(is_kept)?.version)))
            .collect());
    };
    let versions = super::versions(home, name, deleted).await?.into_iter().filter(is_kept);
    Ok(versions.map(|state| (format!("{name}.{}", state.version), name.clone(), state.version)).collect())
}
