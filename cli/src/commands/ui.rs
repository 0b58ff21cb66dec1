//! `furrow ui`: the dashboard, served on loopback with the caller's own credentials.

mod assets;
mod calls;
mod crew;
mod gate;
mod server;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use furrow_shared::api::{Query, WorkspacesAnswer};
use serde_json::json;
use tokio::net::TcpListener;

use self::crew::Crew;
use self::gate::Gate;
use crate::args::Global;
use crate::home::Home;
use crate::terminal::{note, print, print_json};
use crate::{interrupts, relay};

#[derive(clap::Args)]
pub struct Options {
    /// The port on 127.0.0.1. The default is any that is free
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let home = Arc::new(Home::open_to_change(global).await?);
    let first_page = first_page(global, &home).await?;
    let port = options.port.unwrap_or(0);
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .with_context(|| format!("cannot listen on port {port}; choose another --port, or leave it out"))?;
    let gate = Gate::new();
    let url = format!("http://{}{}{first_page}", listener.local_addr()?, gate.root());

    let interrupt = interrupts::catch_next()?;
    let (errands, inbox) = relay::channel();
    let server = tokio::spawn(axum::serve(listener, server::router(gate, errands)).into_future());
    if global.json { print_json(&json!({ "url": url })) } else { print(url) }?;
    note("Open that address in a browser. Whoever has it can act as you, until Ctrl-C stops the dashboard.");

    let crew = Crew::new(home.clone());
    inbox.answer_until(interrupt, async |call| calls::answer(&home, &crew, call).await).await;
    server.abort();
    crew.dismiss();
    Ok(())
}

/// Asks the home at once, so that wrong credentials or a wrong name are reported at the terminal.
async fn first_page(global: &Global, home: &Home) -> Result<String> {
    match &global.workspace {
        Some(name) => home.workspace(name).await.map(|_| format!("#/workspaces/{name}")),
        None => home.query::<WorkspacesAnswer>(Query::Workspaces { after: None }).await.map(|_| String::new()),
    }
}
