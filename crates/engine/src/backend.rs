//! The engine's `http` state backend, served on loopback by the worker itself.
//!
//! Its address comes through the environment, so a saved plan holds neither its port nor the secret in its path. The
//! user's `TF_HTTP_*` credentials stay in place, for `terraform_remote_state`.
//! It has no lock of its own: the lease is the lock, and each write is fenced.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use furrow_shared::digest::sha256;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::Result;
use crate::environment::Environment;

/// The user and password in furrow's own `backend` block. They are no secret. They tell that backend from any other
/// that finds the address in the environment, such as a `terraform_remote_state` which names none.
pub(crate) const MARK: &str = "furrow-managed";

/// They would send the managed state's locks or writes elsewhere, and reading another state needs none of them.
const OF_WRITING: [&str; 3] = ["TF_HTTP_LOCK_", "TF_HTTP_UNLOCK_", "TF_HTTP_UPDATE_"];

#[async_trait]
pub trait StateStore: Send + Sync {
    /// `None` only when there certainly is no state. An engine that is told so plans to create everything.
    async fn read(&self) -> std::result::Result<Option<Vec<u8>>, ()>;

    async fn write(&self, state: Vec<u8>) -> std::result::Result<(), WriteError>;

    /// Something other than the run's own backend has asked for the state, and was turned away.
    fn turned_away(&self);
}

pub enum WriteError {
    Refused,
    /// The engine tries twice more.
    Unavailable,
}

pub struct Backend {
    address: String,
    secret: String,
    server: JoinHandle<std::io::Result<()>>,
}

impl Backend {
    pub async fn serve(store: Arc<dyn StateStore>, needs_mark: bool) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let address = format!("http://{}/{secret}", listener.local_addr()?);
        let (path, watcher) = (sha256(format!("/{secret}").as_bytes()), store.clone());
        let mark = format!("Basic {}", BASE64_STANDARD.encode(format!("{MARK}:{MARK}")));
        let authorise = move |request: Request, next: Next| {
            let knows_secret = sha256(request.uri().path().as_bytes()) == path;
            let is_ours =
                !needs_mark || request.headers().get(header::AUTHORIZATION).is_some_and(|given| *given == mark);
            if knows_secret && !is_ours {
                watcher.turned_away();
            }
            async move {
                if knows_secret && is_ours { next.run(request).await } else { StatusCode::FORBIDDEN.into_response() }
            }
        };
        let router = (Router::new().route("/{secret}", get(read).post(write)))
            .layer(DefaultBodyLimit::disable())
            .layer(from_fn(authorise))
            .with_state(store);
        Ok(Self { address, secret, server: tokio::spawn(axum::serve(listener, router).into_future()) })
    }

    pub fn secret(&self) -> &str {
        &self.secret
    }

    pub fn configure(&self, environment: &mut Environment) {
        environment.retain(|name, _| !OF_WRITING.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)));
        environment.insert("TF_HTTP_ADDRESS".into(), self.address.as_str().into());
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn read(State(store): State<Arc<dyn StateStore>>) -> Response {
    match store.read().await {
        Ok(Some(state)) => state.into_response(),
        Ok(None) => StatusCode::NO_CONTENT.into_response(),
        Err(()) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn write(State(store): State<Arc<dyn StateStore>>, body: Bytes) -> StatusCode {
    match store.write(body.into()).await {
        Ok(()) => StatusCode::OK,
        Err(WriteError::Refused) => StatusCode::CONFLICT,
        Err(WriteError::Unavailable) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
