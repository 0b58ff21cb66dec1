//! The write-ahead journal of an apply, with no I/O.
//!
//! A provider's call carries no address. [`Matcher`] finds the planned change that each is for, and says what to store.
//! After a crash, [`Repair`] makes of those records the state that the engine would have written.

mod dependencies;
mod marks;
mod matcher;
mod planned;
mod repair;
mod state;
#[cfg(test)]
mod tests;

use furrow_proxy::change::Answer;
use serde::{Deserialize, Serialize};

pub use crate::dependencies::Modules;
pub use crate::matcher::{Event, Matcher};
pub use crate::planned::Planned;
pub use crate::repair::Repair;
pub use crate::state::after_planning;

/// Counts an apply's calls from 0.
pub type CallId = usize;
/// A place among a plan's steps.
pub type StepId = usize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// The call may have reached the cloud. It is for one of these steps.
    Intent {
        call: CallId,
        candidates: Vec<StepId>,
    },
    Answer {
        call: CallId,
        answer: Answer,
    },
    /// For a call that had several candidates.
    Match {
        call: CallId,
        step: StepId,
    },
    /// The engine is done with a create, and with its provisioners.
    End {
        step: StepId,
        has_failed: bool,
    },
}
