//! What several functions must do alike: the lease, and each change of a run or workspace as one transaction.
//!
//! [`rules`] decides, with no I/O. Everything else here reads, stores and rings through the ports.

mod all_runs;
mod concealment;
mod deletion;
mod files;
mod host_keys;
mod inbox;
mod index;
mod instance_sets;
mod instances;
mod journal;
pub mod layout;
mod lease;
mod ledger;
mod log;
mod outbox;
mod pages;
mod prune;
mod recovery;
mod releases;
mod requests;
mod rules;
mod secrets;
#[cfg(test)]
mod simulation;
mod states;
mod sweep;
mod tasks;
#[cfg(test)]
mod tests;
mod transaction;
mod uploads;

use furrow_shared::refusal::Refusal;
use furrow_store::StoreError;

pub use crate::instances::Standing;
pub use crate::lease::{Claim, Tenure};
pub use crate::ledger::Ledger;
pub use crate::pages::Scan;
pub use crate::recovery::KEPT_STATE;
pub use crate::requests::{Caller, Verdict};
pub use crate::rules::{Claimant, Edited, Intent, Outcome, Signal, WORKER_DIED};
pub use crate::sweep::Repaired;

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
