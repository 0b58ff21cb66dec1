//! `furrow state`.

mod move_in;
mod pull;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Subcommand, ValueEnum};
use furrow_api::{Flag, RunView, op};
use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::State;
use furrow_shared::limits::STATE_BYTES;
use furrow_shared::model::{Edit, StateHome, StateVersion, WorkspaceName};
use serde_json::json;

use super::run::conclude;
use crate::follow::Follower;
use crate::global::Global;
use crate::home::{ALL, Home, new_job_id};
use crate::selection::Selection;
use crate::source::{Published, RenderOptions};
use crate::terminal::{or_dash, print_json, print_table, read_input, time};

#[derive(Subcommand)]
pub enum Command {
    /// List the addresses of the managed resources
    List,
    /// Print one object as the engine does, masked as in a plan
    Show { address: String },
    /// Print the state exactly as it is stored, secrets included
    Pull(pull::Options),
    /// Make a state file the current state
    Push {
        /// `-` reads stdin
        file: PathBuf,
        /// Even if it is of another lineage, older, or empty
        #[arg(long)]
        force: bool,
    },
    /// List the versions of the state, newest first
    History {
        /// Of a deleted workspace, although its name has been used again
        #[arg(long)]
        deleted: bool,
    },
    /// Make an earlier version the current state. No resource is changed
    Rollback {
        version: u64,
        /// Even if it is of another lineage
        #[arg(long)]
        force: bool,
    },
    /// Give an object another address
    Mv { from: String, to: String },
    /// Forget objects without destroying them
    Rm {
        #[arg(required = true, value_name = "ADDRESS")]
        addresses: Vec<String>,
    },
    /// Keep an object that the next apply would replace
    Untaint { address: String },
    /// Free a lock that a killed engine left in your own backend, or at the front door
    Unlock { lock_id: String },
    /// Move the state between furrow and the backend that the source declares
    Migrate {
        #[arg(long)]
        to: Destination,
        /// The source that declares the backend. The default is the release last applied
        #[arg(conflicts_with_all = ["all", "changed", "on"])]
        source: Option<PathBuf>,
        #[command(flatten)]
        render: RenderOptions,
        /// Even over another state in that backend
        #[arg(long, conflicts_with_all = ["all", "changed", "on"])]
        force: bool,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(Clone, ValueEnum)]
pub enum Destination {
    Managed,
    Own,
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    let open = async || anyhow::Ok((global.workspace()?, Home::open_to_change(global).await?));
    let mut release = Published::default();
    let ((workspace, home), change) = match command {
        Command::Pull(options) => return pull::run(global, options).await,
        Command::List => return list(global).await,
        Command::Show { address } => return show(global, address).await,
        Command::History { deleted } => return history(global, deleted).await,
        Command::Push { file, force } => {
            let (workspace, home) = open().await?;
            let sha256 = stage(&home, &workspace, &file).await?;
            ((workspace, home), Edit::Push { sha256, force, from: None })
        }
        Command::Rollback { version, force } => (open().await?, Edit::Rollback { version, force }),
        Command::Mv { from, to } => (open().await?, Edit::Move { from, to }),
        Command::Rm { addresses } => (open().await?, Edit::Remove { addresses }),
        Command::Untaint { address } => (open().await?, Edit::Untaint { address }),
        Command::Unlock { lock_id } => {
            let (workspace, home) = open().await?;
            if let Some(lock) = home.workspace(&workspace).await?.reservation.filter(|it| it.locked_by.is_some()) {
                let freed = home.call(op::Unlock { workspace, force: true }).await?;
                return global.print(&freed, format!("Ended {}", lock.owner));
            }
            ((workspace, home), Edit::Unlock { lock_id })
        }
        Command::Migrate { to, source, render, force, selection } => {
            let to = if matches!(to, Destination::Own) { StateHome::Own } else { StateHome::Managed };
            if selection.is_given() {
                return move_in::run(global, &selection, &render, to).await;
            }
            let (workspace, home) = open().await?;
            release = render.publish(&home, source.as_deref(), &workspace).await?;
            ((workspace, home), Edit::Migrate { to, force })
        }
    };
    let (follower, view) = edit(&home, workspace, change, release).await?;
    conclude(global, &follower, &view)
}

/// Follows the edit's run to its end, whatever that is.
pub async fn edit(
    home: &Home,
    workspace: WorkspaceName,
    edit: Edit,
    Published { release, folder, provenance, .. }: Published,
) -> Result<(Follower<'_>, RunView)> {
    let submitted = home.call(op::EditState { workspace, edit, release, folder, provenance, id: new_job_id() }).await?;
    let mut follower = Follower::new(home);
    let view = follower.until_rest(&submitted.id).await?;
    Ok((follower, view))
}

/// Uploads a state that parses, and returns its digest.
async fn stage(home: &Home, workspace: &WorkspaceName, file: &Path) -> Result<String> {
    let mut bytes = read_input(file, STATE_BYTES)?;
    // PowerShell's `>` writes UTF-16 or a byte-order mark, neither of which an engine reads.
    if matches!(bytes.first(), Some(0xef | 0xfe | 0xff)) {
        bytes = furrow_shared::text::decode(&bytes).map_or(bytes, String::into_bytes);
    }
    State::parse(&bytes).with_context(|| format!("{} was not pushed", file.display()))?;

    let (sha256, copy) = (sha256(&bytes), tempfile::NamedTempFile::new()?);
    fs_err::write(copy.path(), bytes)?;
    let link = home.call(op::StageState { workspace: workspace.clone(), sha256: sha256.clone() }).await?;
    home.upload(&link, copy.path()).await.map(|()| sha256)
}

async fn show(global: &Global, address: String) -> Result<()> {
    let (workspace, home) = (global.workspace()?, Home::open(global).await?);
    let (follower, run) = edit(&home, workspace, Edit::Show { address: address.clone() }, Published::default()).await?;
    ensure!(run.status.is_success(), follower.ending(&run));
    let text = home.engine_output(&run.id).await?;
    global.print(&json!({"address": address, "text": text}), text.trim_end())
}

async fn list(global: &Global) -> Result<()> {
    let workspace = Some(global.workspace()?);
    let request = op::Resources { workspace, r#type: None, tag: None, id: None, address: None, after: None };
    let found = Home::open(global).await?.list(request, ALL, |page| page.resources).await?;
    if global.json {
        return print_json(&json!({ "resources": found }));
    }
    let mut addresses = Vec::from_iter(found.into_iter().map(|view| [view.resource.address]));
    addresses.dedup();
    print_table([""], addresses)
}

pub async fn versions(home: &Home, workspace: &WorkspaceName, deleted: bool) -> Result<Vec<StateVersion>> {
    let request =
        op::StateVersions { workspace: workspace.clone(), after: None, deleted: deleted.then_some(Flag::True) };
    home.list(request, ALL, |page| page.versions).await
}

async fn history(global: &Global, deleted: bool) -> Result<()> {
    let workspace = global.workspace()?;
    let versions = versions(&Home::open(global).await?, &workspace, deleted).await?;
    let row = |StateVersion { version, serial, resources, created_at, run, .. }: StateVersion| {
        [version.to_string(), serial.to_string(), or_dash(resources), time(created_at), run.to_string()]
    };
    global.print_list("versions", versions, ["VERSION", "SERIAL", "RESOURCES", "WRITTEN", "RUN"], row)
}
