//! The provider proxy. The engine starts it in place of a provider.
//!
//! It answers the schema calls itself, from a stored schema cut to the types in use, and forwards every other call as
//! bytes to one real provider, which it starts at the first call that needs it. Instances are never shared: each holds
//! one configuration, and so one account. In a plan it also paces the reads, and in an apply it writes each change
//! ahead, through the worker.

pub mod change;
mod codec;
mod gate;
mod grpc;
pub mod pace;
mod protobuf;
mod provider;
mod relay;
mod schema;
mod server;
mod stand_in;
mod value;
mod window;
mod write_ahead;

use std::path::Path;

pub use crate::codec::Codec;
pub use crate::schema::Schema;
pub use crate::stand_in::{ENGINE_VARIABLE, install};

/// Followed by a provider's program and a file, makes a furrow binary write that provider's whole schema there.
pub const CAPTURE_ARGUMENT: &str = "__provider-schema";

#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("the provider did not start: {0}")]
    Start(String),
    #[error("the provider ended by itself")]
    Ended,
    #[error("the provider gave no schema: {0}")]
    NoSchema(String),
    #[error("a provider's schema is damaged, or was stored by another version of furrow")]
    Damaged,
    #[error("the connection to the provider failed: {0}")]
    Connection(#[from] h2::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, ProxyError>;

/// Does not return in a process that was started as a proxy, or to capture a schema.
pub fn serve_if_asked() {
    let arguments: Vec<_> = std::env::args_os().collect();
    match &arguments[..] {
        [program] => {
            if let Some(folder) = stand_in::folder_of(program.as_ref()) {
                finish(server::serve(folder))
            }
        }
        [_, mode, provider, to] if mode == CAPTURE_ARGUMENT => finish(capture(provider.as_ref(), to.as_ref())),
        _ => {}
    }
}

async fn capture(program: &Path, to: &Path) -> Result<()> {
    let mut provider = provider::Provider::start(program, None).await?;
    let schema = Schema::ask(&provider).await;
    provider.shut_down().await;
    schema?.write(to)
}

fn finish(work: impl Future<Output = Result<()>>) -> ! {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    // The runtime is dropped before the exit, so the engine sees its connection break, as when a provider dies.
    let result = runtime.map_err(ProxyError::from).and_then(|runtime| runtime.block_on(work));
    if let Err(error) = &result {
        eprintln!("furrow's provider proxy: {error}");
    }
    std::process::exit(result.is_err().into())
}
