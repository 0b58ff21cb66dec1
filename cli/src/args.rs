//! The top of the command line. Each command declares its own options beside its code.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use furrow_shared::model::WorkspaceName;

use crate::commands::{
    cache, deploy, describe, drift, import, instance, machine, output, prune, recover, render, run, secret, state, ui,
    workspace,
};

/// Run OpenTofu and Terraform for a team, with no server to keep.
#[derive(Parser)]
#[command(name = "furrow", version)]
pub struct Args {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The workspace
    #[arg(short, long, global = true, value_name = "WS")]
    pub workspace: Option<WorkspaceName>,
    /// Use this deployed stack, and not the embedded home
    #[arg(long, global = true, env = "FURROW_STACK", value_name = "NAME")]
    pub stack: Option<String>,
    /// Print data as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Freeze a source and its variables into a release, without running anything
    Render(render::Options),
    /// Plan a source, and leave the plan waiting for approval
    Plan(deploy::Plan),
    /// Plan a source, ask, and apply exactly that plan
    Apply(deploy::Apply),
    /// Plan the removal of a workspace's resources, ask, and apply that plan
    Destroy(deploy::Destroy),
    /// Name what has changed from outside since the last deploy
    Drift(drift::Options),
    /// Read, approve or stop runs
    #[command(subcommand)]
    Run(run::Command),
    /// Show a workspace's outputs
    Output(output::Options),
    /// Find resources, in one workspace or all
    Describe(describe::Options),
    /// Provision single resources on request
    #[command(subcommand)]
    Instance(instance::Command),
    /// Converge files, packages and services on a machine
    #[command(subcommand)]
    Machine(machine::Command),
    /// Write configuration that adopts what already runs
    #[command(subcommand)]
    Import(import::Command),
    /// Read or edit a workspace's state
    #[command(subcommand)]
    State(state::Command),
    /// Settle what a killed apply left unrecorded, and lift the hold
    Recover(recover::Options),
    /// List, configure or delete workspaces
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Free old runs, logs and releases, in one workspace or all
    Prune(prune::Options),
    /// Store secrets for runs to use
    #[command(subcommand)]
    Secret(secret::Command),
    /// Fill or list the cache of providers and engines
    #[command(subcommand)]
    Cache(cache::Command),
    /// Repair after crashes, then do the embedded home's waiting work
    Work {
        /// Keep waiting for more work
        #[arg(long)]
        watch: bool,
    },
    /// Serve a dashboard on this machine, with your own credentials
    Ui(ui::Options),
    /// Check that the home, and with -w a workspace, has what its runs need
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Global {
    pub fn workspace(&self) -> Result<WorkspaceName> {
        self.workspace.clone().context("this command needs a workspace; add `-w NAME`")
    }

    pub fn stack(&self) -> Option<&str> {
        self.stack.as_deref().filter(|name| !name.is_empty())
    }
}

pub fn embedded_home() -> Result<PathBuf> {
    let named = std::env::var_os("FURROW_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = named.or_else(|| Some(std::env::home_dir()?.join(".furrow")));
    Ok(std::path::absolute(path.context("there is no home directory; set FURROW_HOME")?)?)
}

/// Turns the engine's spellings, such as `-var-file=x`, into long flags.
pub fn with_long_flags(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    // The last line is of those that furrow lacks, so that it refuses each by its whole name.
    const NAMES: &str = "var var-file auto-approve detailed-exitcode json raw force
        target replace exclude destroy refresh refresh-only parallelism generate-config-out
        chdir compact-warnings exclude-file input invoke lock lock-timeout no-color out state target-file upgrade";
    let mut are_operands = false;
    arguments.map(move |argument| {
        are_operands |= argument == "--";
        let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
        if are_operands || !name.is_some_and(|name| NAMES.split_whitespace().any(|known| known == name)) {
            return argument;
        }
        let argument = if argument == "-auto-approve=true" { "-auto-approve".into() } else { argument };
        OsString::from_iter(["-".into(), argument])
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_declarations_agree() {
        Args::command().debug_assert();
    }

    #[test]
    fn only_the_engines_flags_gain_a_dash() {
        let given = ["-var", "a=-var", "-var-file=f", "-w", "-variety", "--", "-var"].map(OsString::from);
        let expected = ["--var", "a=-var", "--var-file=f", "-w", "-variety", "--", "-var"];
        assert_eq!(Vec::from_iter(with_long_flags(given.into_iter())), expected);
    }
}
