//! What a function on a stack passes on to the programs that it starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

pub type Environment = BTreeMap<OsString, OsString>;

/// The function's own keys are not among them.
const ALLOWED: &[&str] = &[
    "PATH",
    "LANG",
    "TZ",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
    "AWS_CA_BUNDLE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "TF_CLI_CONFIG_FILE",
];

/// Only what is allowed of `own`, with a home in `scratch`.
pub fn isolated(own: impl Iterator<Item = (OsString, OsString)>, scratch: &Path) -> Environment {
    let is_allowed = |name: &OsString| ALLOWED.iter().any(|allowed| name.eq_ignore_ascii_case(allowed));
    let mut environment: Environment = own.filter(|(name, _)| is_allowed(name)).collect();
    environment.extend(["HOME", "TMPDIR"].map(|name| (name.into(), scratch.into())));
    environment.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    environment
}
