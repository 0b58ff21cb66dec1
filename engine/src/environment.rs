//! The environment that the engine starts with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

pub type Environment = BTreeMap<OsString, OsString>;

/// What a worker on a stack passes on. Its own keys are not among them.
const ALLOWED: &[&str] = &[
    "PATH",
    "LANG",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "AWS_CA_BUNDLE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "TF_CLI_CONFIG_FILE",
];

/// Prefixes of what would change the commands that furrow gives, move their data, or put secrets in the log.
const OWNED: &[&str] =
    &["TF_CLI_ARGS", "TF_WORKSPACE", "TF_DATA_DIR", "TF_LOG", "TF_REATTACH_PROVIDERS", "TF_STATE_PERSIST_INTERVAL"];

pub fn is_owned_by_furrow(name: &str) -> bool {
    OWNED.iter().any(|prefix| name.starts_with(prefix))
}

/// The user's own environment, credentials included.
pub fn inherited() -> Environment {
    automated(std::env::vars_os().filter(|(name, _)| !is_owned_by_furrow(&name.to_string_lossy())).collect())
}

/// Only what is allowed, with a home of its own in `scratch`.
pub fn isolated(scratch: &Path) -> Environment {
    let is_allowed = |name: &OsString| ALLOWED.iter().any(|allowed| name.eq_ignore_ascii_case(allowed));
    let mut environment: Environment = std::env::vars_os().filter(|(name, _)| is_allowed(name)).collect();
    environment.extend(["HOME", "TMPDIR"].map(|name| (name.into(), scratch.into())));
    environment.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    automated(environment)
}

fn automated(mut environment: Environment) -> Environment {
    let fixed = [("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0"), ("CHECKPOINT_DISABLE", "1")];
    environment.extend(fixed.map(|(name, value)| (name.into(), value.into())));
    environment
}
