//! All that furrow stores, and each change of it as one transaction. The rules that decide are in `furrow_shared`.

mod access;
mod all_runs;
mod audit;
mod broker;
mod defaults;
mod handover;
mod inbox;
mod index;
mod instances;
mod jobs;
pub mod layout;
mod lease;
mod ledger;
mod outbox;
mod pages;
mod policies;
mod port;
mod prune;
mod recovery;
mod releases;
mod remote;
mod repositories;
mod rollouts;
mod runs;
mod secrets;
mod sign_ins;
#[cfg(test)]
mod simulation;
mod speculative;
mod states;
mod sweep;
#[cfg(test)]
mod tests;
mod tokens;
mod transaction;
mod upstreams;
mod views;
mod workspaces;

use furrow_shared::refusal::{Failure, Refusal};
use furrow_store::StoreError;

pub use crate::broker::{Broker, Stack};
pub use crate::jobs::direct_caller;
pub use crate::lease::HeldLease;
pub use crate::ledger::Ledger;
pub use crate::pages::Scan;
pub use crate::policies::NewPolicySet;
pub use crate::port::{Amendment, BrokerCall, Leased, Port, Request, RunSecrets, UpstreamOutputs, Wanted};
pub use crate::recovery::KEPT_STATE;
pub use crate::remote::{Remote, Wire};
pub use crate::repositories::Due;
pub use crate::rollouts::Decision;
pub use crate::sweep::Repaired;
pub use crate::views::Views;

#[derive(Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(StoreError),
    #[error("{}", StoreError::LeaseLost)]
    LeaseLost,
    /// Stored data that cannot be what furrow wrote.
    #[error("{0}")]
    Damaged(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Sets a refusal, which is an answer, apart from a failure.
pub fn refused<T>(answer: Result<T>) -> Result<std::result::Result<T, Refusal>> {
    match answer {
        Err(Error::Refused(refusal)) => Ok(Err(refusal)),
        other => other.map(Ok),
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::LeaseLost) { Self::LeaseLost } else { Self::Store(error) }
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error,
            Error::LeaseLost => Self::LeaseLost,
            other => Self::Misconfigured(other.to_string()),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
