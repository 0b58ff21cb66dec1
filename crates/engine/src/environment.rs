//! The environment that the engine starts with.

use std::path::Path;

pub use furrow_shared::environment::Environment;
use furrow_shared::model::is_owned_by_furrow;

/// The user's own environment, credentials included.
pub fn inherited() -> Environment {
    automated(std::env::vars_os().filter(|(name, _)| !is_owned_by_furrow(&name.to_string_lossy())).collect())
}

/// Only what is allowed, with a home of its own in `scratch`.
pub fn isolated(scratch: &Path) -> Environment {
    automated(furrow_shared::environment::isolated(std::env::vars_os(), scratch))
}

fn automated(mut environment: Environment) -> Environment {
    let fixed = [("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0"), ("CHECKPOINT_DISABLE", "1")];
    environment.extend(fixed.map(|(name, value)| (name.into(), value.into())));
    environment
}
