//! Why an import stopped.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("cannot load the kubeconfig {}: {cause}. Name another with --kubeconfig or KUBECONFIG", file.display())]
    Unloadable { file: PathBuf, cause: String },
    #[error("cannot use the kubeconfig {files}: {cause}")]
    Unusable { files: String, cause: String },
    #[error("invalid --{flag}: {cause}")]
    Override { flag: &'static str, cause: String },
    #[error(
        "cannot reach the cluster at {server}: {cause}. Check the address, the network and the certificate authority"
    )]
    Unreachable { server: String, cause: String },
    #[error(
        "the cluster at {server} refused the credentials (401 Unauthorized); log in again, or choose another --context"
    )]
    Unauthorized { server: String },
    #[error("cannot get credentials for the cluster: {0}")]
    Credentials(String),
    #[error("the cluster answered {code} to {path}: {message}")]
    Answered { path: String, code: u16, message: String },
    #[error("{}\nAsk for the right to list and get them, narrow the import with --namespace, or leave them out with --exclude", .0.join("\n"))]
    Forbidden(Vec<String>),
    #[error("kubernetes: {name} not supported resource; {advice}")]
    Unsupported { name: String, advice: String },
    #[error("the cluster has no namespace `{0}`; check --namespace and --context")]
    NoNamespace(String),
    #[error("invalid filter `{text}`: {cause}")]
    Filter { text: String, cause: String },
    #[error("cannot install the provider hashicorp/kubernetes; with no registry, set FURROW_PROVIDER_MIRROR. {0}")]
    NoProvider(String),
    #[error("the engine could not plan the import: {0}")]
    Plan(String),
    #[error("nothing was written, because it would overwrite {}; choose another --out, or add --force", .0.join(", "))]
    Exists(Vec<String>),
    #[error(transparent)]
    Engine(#[from] furrow_engine::EngineError),
    #[error("cannot read the engine's JSON: {0}")]
    Json(serde_json::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T, E = ImportError> = std::result::Result<T, E>;

pub(crate) fn invalid(flag: &'static str, cause: impl Into<String>) -> ImportError {
    ImportError::Override { flag, cause: cause.into() }
}
