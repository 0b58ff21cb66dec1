//! Checks out git sources, and gives any child `git` each stored credential for its own host only.
//!
//! Everything here blocks, and needs the programs `git` (2.31 or later), `ssh` and `sh`.
//! A credential travels in a private file or a variable, never in an argument or as shell text.

mod checkout;
mod command;
mod credential;
mod environment;
mod error;
mod reference;
#[cfg(test)]
mod tests;
mod url;

pub use crate::checkout::{checkout, checkout_within};
pub use crate::credential::Credential;
pub use crate::environment::{Environment, environment, expect_host_keys, seen_host_keys};
pub use crate::error::GitError;
pub use crate::url::{secrets_in_url, without_credentials};

pub type Result<T> = std::result::Result<T, GitError>;
