//! The top of the command line. Each command declares its own options beside its code.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    access, affected, audit, blame, cache, deploy, describe, doctor, drift, graph, import, init, instance, login,
    machine, output, policy, prune, recover, release, render, repo, rollout, run, secret, serve, state, token, ui,
    work, workspace,
};
use crate::global::Global;

/// Run OpenTofu and Terraform for a team, with no server to keep.
#[derive(Parser)]
#[command(name = "furrow", version)]
pub struct Args {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a furrow.yaml that lists this repository's workspaces
    Init,
    /// List the workspaces that your changes affect, and why
    Affected(affected::Options),
    /// Show how this repository's workspaces depend on each other
    Graph(graph::Options),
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
    /// Read, approve or stop the runs of several workspaces
    #[command(subcommand)]
    Rollout(rollout::Command),
    /// Connect a repository, to review and deploy from its pull requests
    #[command(subcommand)]
    Repo(repo::Command),
    /// List releases, promote one or go back to one
    #[command(subcommand)]
    Release(release::Command),
    /// List the runs that have changed a resource
    Blame(blame::Options),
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
    /// Judge every plan by Rego policies
    #[command(subcommand)]
    Policy(policy::Command),
    /// Store secrets for runs to use
    #[command(subcommand)]
    Secret(secret::Command),
    /// Give people roles on some workspaces
    #[command(subcommand)]
    Access(access::Command),
    /// Make, list or revoke tokens for the front door
    #[command(subcommand)]
    Token(token::Command),
    /// Get a token of a front door's, and use that home from now on
    Login(login::Options),
    /// Revoke and forget that token
    Logout,
    /// Show who you are, and what you may do
    Whoami,
    /// List who changed settings, secrets and grants, read states and decided on runs
    Audit(audit::Options),
    /// Fill or list the cache of providers and engines
    #[command(subcommand)]
    Cache(cache::Command),
    /// Repair after crashes, then do the embedded home's waiting work
    Work {
        /// Keep waiting for more work
        #[arg(long)]
        watch: bool,
    },
    /// Serve the embedded home to a team, take its webhooks, and do its work
    Serve(serve::Options),
    /// Serve a dashboard on this machine, with your own credentials
    Ui(ui::Options),
    /// Check that the home, and with -w a workspace, has what its runs need
    Doctor,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub async fn run(Args { global, command }: Args) -> Result<()> {
    let global = global.with_environment()?;
    match command {
        Command::Init => init::run(&global),
        Command::Affected(options) => affected::run(&global, options),
        Command::Graph(options) => graph::run(&global, options),
        Command::Render(options) => render::run(&global, options).await,
        Command::Plan(options) => deploy::plan(&global, options).await,
        Command::Apply(options) => deploy::apply(&global, options).await,
        Command::Destroy(options) => deploy::destroy(&global, options).await,
        Command::Drift(options) => drift::run(&global, options).await,
        Command::Run(command) => run::run(&global, command).await,
        Command::Rollout(command) => rollout::run(&global, command).await,
        Command::Repo(command) => repo::run(&global, command).await,
        Command::Release(command) => release::run(&global, command).await,
        Command::Blame(options) => blame::run(&global, options).await,
        Command::Output(options) => output::run(&global, options).await,
        Command::Describe(options) => describe::run(&global, options).await,
        Command::Instance(command) => instance::run(&global, command).await,
        Command::Machine(command) => machine::run(&global, command).await,
        Command::Import(command) => import::run(&global, command).await,
        Command::State(command) => state::run(&global, command).await,
        Command::Recover(options) => recover::run(&global, options).await,
        Command::Workspace(command) => workspace::run(&global, command).await,
        Command::Prune(options) => prune::run(&global, options).await,
        Command::Policy(command) => policy::run(&global, command).await,
        Command::Secret(command) => secret::run(&global, command).await,
        Command::Access(command) => access::run(&global, command).await,
        Command::Token(command) => token::run(&global, command).await,
        Command::Login(options) => login::run(&global, options).await,
        Command::Logout => login::logout(&global).await,
        Command::Whoami => access::whoami(&global).await,
        Command::Audit(options) => audit::run(&global, options).await,
        Command::Cache(command) => cache::run(&global, command).await,
        Command::Work { watch } => work::run(&global, watch).await,
        Command::Serve(options) => serve::run(&global, options).await,
        Command::Ui(options) => ui::run(&global, options).await,
        Command::Doctor => doctor::run(&global).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "furrow", &mut script);
            crate::terminal::print_bytes(&script)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use super::*;
    use crate::options::with_long_flags;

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
