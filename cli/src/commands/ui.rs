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
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use self::crew::Crew;
use self::gate::Gate;
use crate::args::Global;
use crate::home::Home;
use crate::interrupts;
use crate::terminal::{note, print, print_json};

const CALLS_AT_ONCE: usize = 16;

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
    let (sender, mut inbox) = mpsc::channel(CALLS_AT_ONCE);
    let server = tokio::spawn(axum::serve(listener, server::router(gate, sender)).into_future());
    if global.json { print_json(&json!({ "url": url })) } else { print(url) }?;
    note("Open that address in a browser. Whoever has it can act as you, until Ctrl-C stops the dashboard.");

    // Calls are answered here and not by their connections, so that a page that closes cuts none short.
    let crew = Crew::new(home.clone());
    let answer = async |(call, reply): server::Errand| drop(reply.send(calls::answer(&home, &crew, call).await));
    let errands = stream::poll_fn(move |context| inbox.poll_recv(context));
    errands.take_until(interrupt).for_each_concurrent(CALLS_AT_ONCE, answer).await;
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
