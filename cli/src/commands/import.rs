//! `furrow import`.

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(_: &crate::args::Global, command: Command) -> anyhow::Result<()> {
    match command {}
}
