//! The names of engines and providers, and what the tool cache knows of each.

use std::collections::BTreeSet;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::refusal::Refusal;

/// One build of an engine or a provider.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[display("{name} {version} for {platform}")]
pub struct Tool {
    /// `opentofu`, `terraform`, or a provider's `host/namespace/type`.
    pub name: String,
    pub version: String,
    /// Such as `linux_arm64`.
    pub platform: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// By an administrator. It is preferred to the registry, and never evicted.
    Pushed,
    /// By a worker, which can fetch it again.
    Fetched,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CachedTool {
    #[serde(flatten)]
    pub tool: Tool,
    pub origin: Origin,
    /// Of the unpacked files: a lock file's `h1:` hash, in hexadecimal.
    pub digest: String,
    /// `zh:` hashes, one of which is that of the zip that the files came from. Empty when that is unknown.
    pub zip_hashes: BTreeSet<String>,
    /// As stored.
    pub bytes: u64,
    #[schemars(with = "String")]
    pub added_at: Timestamp,
}

/// This machine as the engines name it.
pub fn host_platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let processor = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    format!("{system}_{processor}")
}

impl Tool {
    pub fn for_host(name: &str, version: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), platform: host_platform() }
    }

    pub fn is_engine(&self) -> bool {
        matches!(self.name.as_str(), "opentofu" | "terraform")
    }

    /// Its parts become paths, keys and URLs.
    pub fn check(&self) -> Result<(), Refusal> {
        let is_plain = |part: &str| {
            part.len() <= 128
                && part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-:".contains(&byte))
        };
        let has_shape = self.is_engine() || self.name.split('/').count() == 3;
        if has_shape && self.name.split('/').chain([self.version.as_str(), &self.platform]).all(is_plain) {
            return Ok(());
        }
        Err(Refusal::invalid(format!(
            "`{self}` names no tool; the form is `opentofu`, `terraform` or HOST/NAMESPACE/TYPE, a version such as 1.9.8, and a platform such as linux_arm64"
        )))
    }
}
