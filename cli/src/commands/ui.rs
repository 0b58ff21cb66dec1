//! `furrow ui`: the dashboard, served on loopback with the caller's own credentials.

mod backend;
mod gate;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use furrow_api::{dashboard, json_response, op};
use serde_json::json;
use tokio::net::TcpListener;
use tower::ServiceExt;

use self::backend::Backend;
use self::gate::Gate;
use crate::global::Global;
use crate::home::{Embedded, Home};
use crate::interrupts;
use crate::terminal::note;

#[derive(clap::Args)]
pub struct Options {
    /// The port on 127.0.0.1. The default is any that is free
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(global: &Global, options: Options) -> Result<()> {
    let home = Home::open_to_change(global).await?;
    let first_page = first_page(global, &home).await?;
    let port = options.port.unwrap_or(0);
    let listener = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await)
        .with_context(|| format!("cannot listen on port {port}; choose another --port, or leave it out"))?;
    let gate = Gate::new();
    let url = format!("http://{}{}{first_page}", listener.local_addr()?, gate.root());

    let interrupt = interrupts::catch_next()?;
    let label = match &home {
        Home::Embedded(_) => "Embedded home".to_owned(),
        Home::Stack(stack) => format!("{} · {}", stack.name, stack.aws.region()),
        Home::Door(door) => door.login.url.clone(),
    };
    let (about, backend) = (json!({"label": label, "name": home.name()}), Arc::new(Backend::new(home)));
    let (gate, inner) = (Arc::new(gate), dashboard::router(backend.clone(), about));
    let router = Router::new().fallback(async move |request| (dashboard::HEADERS, admit(&gate, inner, request).await));
    let server = tokio::spawn(axum::serve(listener, router).into_future());
    global.print(&json!({ "url": url }), &url)?;
    note("Open that address in a browser. Whoever has it can act as you, until Ctrl-C stops the dashboard.");

    let _ = interrupt.await;
    server.abort();
    backend.stop().await;
    Ok(())
}

async fn admit(gate: &Gate, dashboard: Router, request: Request) -> Response {
    let (mut request, body) = request.into_parts();
    request.uri = match gate.admit(&request) {
        Ok(below) => format!("/{below}").parse().unwrap_or_default(),
        Err(reason) => return json_response(StatusCode::FORBIDDEN, &json!({"error": {"message": reason}})),
    };
    request.extensions.insert(Embedded::user());
    let Ok(response) = dashboard.oneshot(Request::from_parts(request, body)).await;
    response
}

/// Asks the home at once, so that wrong credentials or a wrong name are reported at the terminal.
async fn first_page(global: &Global, home: &Home) -> Result<String> {
    match &global.workspace {
        Some(name) => home.workspace(name).await.map(|_| format!("#/workspaces/{name}")),
        None => home.call(op::Workspaces { after: None }).await.map(|_| String::new()),
    }
}
