//! One module for each command, or family of commands.

pub mod cache;
pub mod deploy;
pub mod describe;
mod doctor;
pub mod drift;
pub mod import;
pub mod instance;
pub mod machine;
pub mod output;
pub mod prune;
pub mod recover;
pub mod render;
pub mod run;
pub mod secret;
pub mod state;
pub mod ui;
mod work;
pub mod workspace;

use anyhow::Result;
use clap::CommandFactory;

use crate::args::{Args, Command};

pub async fn run(Args { global, command }: Args) -> Result<()> {
    match command {
        Command::Render(options) => render::run(&global, options).await,
        Command::Plan(options) => deploy::plan(&global, options).await,
        Command::Apply(options) => deploy::apply(&global, options).await,
        Command::Destroy(options) => deploy::destroy(&global, options).await,
        Command::Drift(options) => drift::run(&global, options).await,
        Command::Run(command) => run::run(&global, command).await,
        Command::Output(options) => output::run(&global, options).await,
        Command::Describe(options) => describe::run(&global, options).await,
        Command::Instance(command) => instance::run(&global, command).await,
        Command::Machine(command) => machine::run(&global, command).await,
        Command::Import(command) => import::run(&global, command).await,
        Command::State(command) => state::run(&global, command).await,
        Command::Recover(options) => recover::run(&global, options).await,
        Command::Workspace(command) => workspace::run(&global, command).await,
        Command::Prune(options) => prune::run(&global, options).await,
        Command::Secret(command) => secret::run(&global, command).await,
        Command::Cache(command) => cache::run(&global, command).await,
        Command::Work { watch } => work::run(&global, watch).await,
        Command::Ui(options) => ui::run(&global, options).await,
        Command::Doctor => doctor::run(&global).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "furrow", &mut script);
            crate::terminal::print_bytes(&script)
        }
    }
}
