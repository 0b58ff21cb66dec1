//! `furrow machine`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use furrow_machine::{Materials, Outcome, Root, Tasks};
use furrow_shared::limits::DOCUMENT_BYTES;
use serde_json::json;

use crate::global::Global;
use crate::home::Home;
use crate::terminal::{print, print_bytes, print_json, read_input, warn};

const EC2_USER_DATA_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make this machine's files, packages and services match a task file
    Apply {
        /// The task file, or - for stdin
        file: PathBuf,
        /// Treat this directory as /
        #[arg(long, value_name = "DIR", default_value = "/")]
        root: PathBuf,
        /// Show what would change, and touch nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print a task file as a cloud-init document
    CloudInit {
        /// The task file, or - for stdin
        file: PathBuf,
    },
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::Apply { file, root, dry_run } => {
            let root = Root::open(&root).context("--root must be a directory that exists")?;
            let (tasks, materials) = load(global, &file).await?;
            tokio::task::block_in_place(|| apply(global, &tasks, &root, &materials, dry_run))
        }
        Command::CloudInit { file } => {
            let (tasks, materials) = load(global, &file).await?;
            cloud_init(global, &tasks, &materials)
        }
    }
}

/// A home is opened only for a file that needs one, since most machines have none.
async fn load(global: &Global, file: &Path) -> Result<(Tasks, Materials)> {
    let tasks = Tasks::read(&file.display().to_string(), &read_input(file, DOCUMENT_BYTES)?)?;
    let wanted = tasks.wanted();
    let Some(first) = wanted.first() else { return Ok((tasks, Materials::new())) };
    let workspace = global.workspace().with_context(|| format!("{} uses {first}", file.display()))?;
    let materials = Home::open(global).await?.material(&workspace, &wanted).await?;
    Ok((tasks, materials))
}

fn apply(global: &Global, tasks: &Tasks, root: &Root, materials: &Materials, dry_run: bool) -> Result<()> {
    let mut outcomes = Vec::new();
    let report = |outcome: Outcome| {
        for warning in &outcome.warnings {
            warn(format!("{} `{}`: {warning}", outcome.kind, outcome.name));
        }
        if !global.json && !outcome.changes.is_empty() {
            // Lost output is no reason to leave a machine half converged. The summary reports it.
            let _ = print(describe(&outcome));
        }
        outcomes.push(outcome);
    };
    let result = if dry_run { tasks.dry_run(root, materials, report) } else { tasks.apply(root, materials, report) };
    let changed = outcomes.iter().filter(|outcome| !outcome.changes.is_empty()).count();
    if global.json {
        let error = result.as_ref().err().map(|error| json!({"code": "failed", "message": error.to_string()}));
        print_json(&json!({"dry_run": dry_run, "changed": changed, "tasks": outcomes, "error": error}))?;
    }
    result.map_err(|error| crate::unsuccessful(error.to_string()))?;
    match (changed, dry_run) {
        _ if global.json => Ok(()),
        (0, _) => print("No changes."),
        (_, true) => print(format!("Would change {changed} of {} tasks.", outcomes.len())),
        (_, false) => print(format!("Changed {changed} of {} tasks.", outcomes.len())),
    }
}

fn describe(Outcome { kind, name, changes, diff, .. }: &Outcome) -> String {
    let heading = format!("{kind} {name}: {}", changes.join("; "));
    diff.as_ref().map_or(heading.clone(), |diff| format!("{heading}\n{}", diff.trim_end_matches('\n')))
}

fn cloud_init(global: &Global, tasks: &Tasks, materials: &Materials) -> Result<()> {
    let document = tasks.cloud_init(materials)?;
    for secret in materials.keys().filter(|material| material.is_secret()) {
        warn(format!("the document holds {secret}, which anyone who can read the user data can read"));
    }
    if document.len() > EC2_USER_DATA_BYTES {
        let (length, limit) = (document.len(), EC2_USER_DATA_BYTES);
        warn(format!("the document has {length} bytes, and EC2 takes {limit}; give large files a `source`"));
    }
    if global.json { print_json(&json!({ "document": document })) } else { print_bytes(document.as_bytes()) }
}
