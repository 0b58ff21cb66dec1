//! A repository as its project file lists it: the workspaces, the edges between them, and what a change affects.
//!
//! Everything here blocks, and none of it runs the engine. Paths held as text are [`furrow_source::paths`].

mod affected;
mod changes;
mod edges;
mod error;
mod git;
pub mod init;
mod listing;
mod member;
mod modules;
mod order;
mod project;
mod provenance;
#[cfg(test)]
mod tests;
mod trace;

pub use crate::affected::{Affected, Comparison};
pub use crate::error::Error;
pub use crate::member::Member;
pub use crate::project::Project;
pub use crate::provenance::provenance;
pub use crate::trace::{HostedState, hosted_states};
