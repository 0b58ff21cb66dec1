//! The options that every command takes, and where the embedded home lies.

use std::path::PathBuf;

use anyhow::{Context, Result};
use furrow_shared::model::WorkspaceName;
use serde::Serialize;

use crate::terminal::{print, print_json, print_table};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The workspace. The default is FURROW_WORKSPACE, or that of the current directory
    #[arg(short, long, global = true, value_name = "WS")]
    pub workspace: Option<WorkspaceName>,
    /// Use this deployed stack, and not the embedded home
    #[arg(long, global = true, env = "FURROW_STACK", value_name = "NAME")]
    pub stack: Option<String>,
    /// Use the front door at this address, with FURROW_TOKEN or the token of `furrow login`
    #[arg(long = "door", global = true, env = "FURROW_URL", value_name = "URL")]
    pub door: Option<String>,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// `workspace` came from the environment, so it gives way to whatever the command names.
    #[arg(skip)]
    is_inherited: bool,
}

impl Global {
    pub fn with_environment(mut self) -> Result<Self> {
        if self.workspace.is_none()
            && let Some(name) = path_variable("FURROW_WORKSPACE")
        {
            self.workspace = Some(name.to_string_lossy().parse().context("FURROW_WORKSPACE")?);
            self.is_inherited = true;
        }
        Ok(self)
    }

    /// That of `-w`.
    pub fn typed_workspace(&self) -> Option<&WorkspaceName> {
        self.workspace.as_ref().filter(|_| !self.is_inherited)
    }

    pub fn workspace(&self) -> Result<WorkspaceName> {
        self.workspace.clone().map_or_else(|| crate::project::workspace_at(".".as_ref()), Ok)
    }

    pub fn as_json(&self) -> Self {
        Self { json: true, ..self.clone() }
    }

    pub fn stack(&self) -> Option<&str> {
        self.stack.as_deref().filter(|name| !name.is_empty())
    }

    /// Prints `data` with --json, and otherwise `text`.
    pub fn print(&self, data: &impl Serialize, text: impl AsRef<str>) -> Result<()> {
        if self.json { print_json(data) } else { print(text) }
    }

    /// Prints the items under `key` with --json, and otherwise as a table.
    pub fn print_list<T: Serialize, const N: usize>(
        &self,
        key: &str,
        items: Vec<T>,
        heading: [&str; N],
        row: impl Fn(T) -> [String; N],
    ) -> Result<()> {
        match self.json {
            true => print_json(&serde_json::json!({ key: items })),
            false => print_table(heading, items.into_iter().map(row)),
        }
    }
}

/// An empty variable counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn embedded_home() -> Result<PathBuf> {
    let path = path_variable("FURROW_HOME").or_else(|| Some(std::env::home_dir()?.join(".furrow")));
    Ok(std::path::absolute(path.context("there is no home directory; set FURROW_HOME")?)?)
}
