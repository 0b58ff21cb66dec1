//! Checks out git sources, and gives any child `git` each stored credential for its own host only.
//!
//! Everything here blocks, and needs the programs `git` (2.31 or later), `ssh` and `sh`.
//! A credential travels in a private file or a variable, never in an argument or as shell text.

mod checkout;
mod command;
mod credential;
mod environment;
mod error;
mod local;
mod mirror;
mod reference;
#[cfg(test)]
mod tests;
mod url;

pub use self::checkout::{checkout, checkout_within};
pub use self::credential::Credential;
pub use self::environment::{Environment, environment, expect_host_keys, seen_host_keys};
pub use self::error::GitError;
pub use self::local::local;
pub use self::mirror::Mirror;
pub use self::url::{secrets_in_url, without_credentials};

pub type Result<T> = std::result::Result<T, GitError>;
