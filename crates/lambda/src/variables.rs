//! Settings that come from the environment. An empty variable counts as unset.

use std::time::Duration;

use furrow_store::{Result, StoreError};

const LEASE_TIME: Duration = Duration::from_secs(60);

pub fn optional(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn required(name: &str) -> Result<String> {
    optional(name).ok_or_else(|| StoreError::Misconfigured(format!("{name} is not set; the stack sets it")))
}

pub fn number(name: &str) -> Result<Option<u32>> {
    let parse = |text: String| text.parse().ok().filter(|number| *number > 0).ok_or(text);
    let parsed = optional(name).map(parse).transpose();
    parsed.map_err(|text| StoreError::Misconfigured(format!("{name} must be a whole number above 0, not {text:?}")))
}

pub fn seconds(name: &str) -> Result<Option<Duration>> {
    Ok(number(name)?.map(|seconds| Duration::from_secs(seconds.into())))
}

pub fn lease_time() -> Result<Duration> {
    Ok(seconds("FURROW_LEASE_SECONDS")?.unwrap_or(LEASE_TIME))
}
