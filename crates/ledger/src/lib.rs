//! All that furrow stores, and each change of it as one transaction. The rules that decide are in `furrow_shared`.

mod all_runs;
mod fenced;
mod inbox;
mod index;
mod instances;
mod jobs;
pub mod layout;
mod lease;
mod ledger;
mod outbox;
mod pages;
mod port;
mod prune;
mod recovery;
mod releases;
mod runs;
mod secrets;
#[cfg(test)]
mod simulation;
mod states;
mod sweep;
#[cfg(test)]
mod tests;
mod transaction;
mod views;
mod workspaces;

use furrow_shared::refusal::{Failure, Refusal};
use furrow_store::StoreError;

pub use crate::jobs::direct_caller;
pub use crate::lease::HeldLease;
pub use crate::ledger::Ledger;
pub use crate::pages::Scan;
pub use crate::port::{Amendment, Port, RunSecrets};
pub use crate::recovery::KEPT_STATE;
pub use crate::runs::Claim;
pub use crate::sweep::Repaired;
pub use crate::views::Views;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("this worker's lease has run out, so it may write nothing more")]
    LeaseLost,
    /// Stored data that cannot be what furrow wrote.
    #[error("{0}")]
    Damaged(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}
