//! The only code that spawns OpenTofu or Terraform.

mod backend;
mod commands;
mod directory;
mod encryption;
pub mod environment;
mod events;
mod guardian;
mod journal;
mod locate;
mod pipe;
mod plan_file;
mod preparation;
mod process;
mod providers;
mod relatives;
mod report;
mod stand_in;
mod terragrunt;
mod trial;
mod written;

pub use furrow_proxy::pace::{Pace, Reads};

pub use crate::backend::{Backend, StateStore, WriteError};
pub use crate::commands::{Engine, ProviderSource};
pub use crate::directory::{Directory, Scratch};
pub use crate::journal::Tap;
pub use crate::locate::{Binary, Surroundings};
pub use crate::pipe::Drain;
pub use crate::preparation::Preparation;
pub use crate::process::{Exit, Permit, Stop};
pub use crate::providers::Link;
pub use crate::relatives::Relatives;
pub use crate::report::Report;
pub use crate::stand_in::{Call, StandIn};
pub use crate::terragrunt::{Said, Terragrunt};
pub use crate::trial::{Objection, Trial};
pub use crate::written::{Inventory, Written};

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("neither `tofu` nor `terraform` is on PATH; install OpenTofu, or set FURROW_ENGINE to an engine's path")]
    NotFound,
    #[error(
        "the source is a Terragrunt unit, and this worker has no `terragrunt`; put it on PATH or set FURROW_TERRAGRUNT to its path, or on a stack deploy with --terragrunt PATH"
    )]
    NoTerragrunt,
    #[error("cannot use `{path}` as the engine: {cause}; set FURROW_ENGINE to the path of tofu or terraform")]
    Unusable { path: String, cause: String },
    #[error("cannot start `{program}`: {cause}")]
    Start { program: String, cause: String },
    #[error("the engine's `{command}` failed: {cause}")]
    Failed { command: String, cause: String },
    #[error("cannot unpack the release: {0}")]
    Unpack(#[from] zip::result::ZipError),
    #[error(transparent)]
    Proxy(#[from] furrow_proxy::ProxyError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, EngineError>;

/// Call this first in `main` of each binary that runs the engine. It does not return in a guardian, a provider proxy or a
/// stand-in for Terragrunt.
pub fn serve_if_asked() {
    stand_in::serve_if_asked();
    guardian::serve_if_asked();
    furrow_proxy::serve_if_asked();
}
