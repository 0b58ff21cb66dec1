//! The engine's `http` state backend, served on loopback by the worker itself.
//!
//! It is configured only through the environment, so a saved plan holds neither its port nor its password.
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
use furrow_shared::limits::STATE_BYTES;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::Result;
use crate::environment::Environment;

#[async_trait]
pub trait StateStore: Send + Sync {
    /// `None` only when there certainly is no state. An engine that is told so plans to create everything.
    async fn read(&self) -> std::result::Result<Option<Vec<u8>>, ()>;

    async fn write(&self, state: Vec<u8>) -> std::result::Result<(), WriteError>;
}

pub enum WriteError {
    Refused,
    /// The engine tries twice more.
    Unavailable,
}

pub struct Backend {
    address: String,
    password: String,
    server: JoinHandle<std::io::Result<()>>,
}

impl Backend {
    pub async fn serve(store: Arc<dyn StateStore>) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = format!("http://{}/state", listener.local_addr()?);
        let password = uuid::Uuid::new_v4().simple().to_string();
        let expected = sha256(format!("Basic {}", BASE64_STANDARD.encode(format!("furrow:{password}"))).as_bytes());
        let authorise = move |request: Request, next: Next| {
            let given = request.headers().get(header::AUTHORIZATION).map(|value| sha256(value.as_bytes()));
            let is_allowed = given.as_ref() == Some(&expected);
            async move { if is_allowed { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() } }
        };
        let router = (Router::new().route("/state", get(read).post(write)))
            .layer(DefaultBodyLimit::max(STATE_BYTES as usize))
            .layer(from_fn(authorise))
            .with_state(store);
        Ok(Self { address, password, server: tokio::spawn(axum::serve(listener, router).into_future()) })
    }

    pub fn password(&self) -> &str {
        &self.password
    }

    pub fn configure(&self, environment: &mut Environment) {
        environment.retain(|name, _| !name.to_string_lossy().starts_with("TF_HTTP_"));
        let variables = [("ADDRESS", self.address.as_str()), ("USERNAME", "furrow"), ("PASSWORD", &self.password)];
        environment.extend(variables.map(|(name, value)| (format!("TF_HTTP_{name}").into(), value.into())));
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
