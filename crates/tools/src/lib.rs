//! The tool cache: engines and providers by digest, in the state bucket and unpacked on the worker's disk.
//!
//! It needs a multi-threaded runtime, because it hashes, unpacks and waits for file locks in place.

mod archive;
mod cache;
mod catalog;
mod disk;
mod engines;
mod hash;
mod installation;
mod lock_file;
mod mirror;
mod providers;
mod push;
mod stream;
#[cfg(test)]
mod tests;

use furrow_shared::model::{CachedTool, Origin, Tool, host_platform};
use furrow_shared::refusal::Refusal;
use furrow_store::StoreError;

pub use crate::cache::{Cache, Limits, SchemaFile};
pub use crate::catalog::Catalog;
pub use crate::disk::Package;
pub use crate::engines::{EngineProgram, Releases};
pub use crate::installation::{Installation, Mirror, Supply};
pub use crate::providers::Provider;
pub use crate::push::{PackedTool, Pushable};

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "cannot download {url}: {cause}. Check the version; with no internet, use `furrow cache push --engine` or set FURROW_ENGINE_MIRROR"
    )]
    Download { url: String, cause: String },
    #[error(
        "{url} does not match its published checksum, so it was not used; check FURROW_ENGINE_MIRROR and any proxy"
    )]
    BadChecksum { url: String },
    #[error(
        "{0} matches no hash in .terraform.lock.hcl. If the lock file was written on another platform, add this one with \
         `tofu providers lock -platform={platform}` or `terraform providers lock -platform={platform}`, and commit it. \
         Otherwise this is not the provider that was locked",
        platform = .0.platform
    )]
    NotLocked(Tool),
    #[error("cannot unpack {path}: {cause}; replace that file")]
    Unzip { path: String, cause: zip::result::ZipError },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the tool cache failed: {0}; check FURROW_CACHE_DIR and the space on its disk")]
    Io(#[from] std::io::Error),
}

impl ToolError {
    fn invalid(message: impl Into<String>) -> Self {
        Refusal::invalid(message).into()
    }

    /// For callers whose own errors tell a store's failure, which may pass, from all others.
    pub fn into_either<E: From<StoreError> + From<Refusal>>(self) -> E {
        match self {
            Self::Store(error) => error.into(),
            other => Refusal::invalid(other.to_string()).into(),
        }
    }
}

pub type Result<T> = std::result::Result<T, ToolError>;
