//! Why git could not do what was asked.

use std::time::Duration;

/// What git, curl and ssh say, in lower case, of a fault in the network or a busy server.
const PASSING: &[&str] = &[
    "could not resolve",
    "temporary failure",
    "failed to connect",
    "couldn't connect",
    "connection refused",
    "connection reset",
    "connection closed",
    "closed by remote host",
    "timed out",
    "network is unreachable",
    "no route to host",
    "empty reply",
    "early eof",
    "unexpected disconnect",
    "transfer closed",
    "recv failure",
    "non-properly terminated",
    "returned error: 408",
    "returned error: 429",
    "returned error: 5",
];

const DENIED: &[&str] = &[
    "authentication failed",
    "could not read username",
    "could not read password",
    "permission denied (",
    "returned error: 401",
    "returned error: 403",
];

/// No message holds a password, a token or a key.
#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("the git credential for {host} cannot be used: {problem}")]
    Credential { host: String, problem: &'static str },
    #[error("the git URL cannot be used: {0}")]
    Url(&'static str),
    #[error("{0}")]
    Reference(String),
    #[error("cannot reach {url}: {said}; check the address and the network, then try again")]
    Unreachable { url: String, said: String },
    #[error(
        "access to {url} was denied: {said}; store a token or a key with `furrow secret set HOST --git-host`, \
         named after the host that refused"
    )]
    Denied { url: String, said: String },
    #[error(
        "the SSH host of {url} is not the one that is known: {said}; \
         if its new key is right, store the credential again, with its known_hosts lines after the private key"
    )]
    HostKey { url: String, said: String },
    #[error("cannot check out {url}: {said}; check the URL, and that the credential may read the repository")]
    Failed { url: String, said: String },
    #[error("{url} was not checked out within {} s; try again, or upload an archive instead", limit.as_secs())]
    TimedOut { url: String, limit: Duration },
    #[error("cannot run git: {0}; install git 2.31 or later, and put it on PATH")]
    NotInstalled(std::io::Error),
    #[error("cannot work on git's files: {0}")]
    Local(#[from] std::io::Error),
}

impl GitError {
    /// Whether the same call may succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::TimedOut { .. })
    }

    /// Both texts are free of secrets already.
    pub(crate) fn of_failure(url: String, said: String) -> Self {
        let lower = said.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        if says(&["host key verification failed"]) {
            Self::HostKey { url, said }
        } else if says(DENIED) {
            Self::Denied { url, said }
        } else if says(PASSING) {
            Self::Unreachable { url, said }
        } else {
            Self::Failed { url, said }
        }
    }
}
