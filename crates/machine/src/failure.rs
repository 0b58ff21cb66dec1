//! Why a task could not be carried out. The caller adds the file and the task.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}{hint}", hint = io_hint(.0))]
    Io(#[from] std::io::Error),
    #[error("cannot run `{program}`: {cause}; check that it is installed and on PATH")]
    Spawn { program: String, cause: std::io::Error },
    #[error("`{command}` failed ({status}){}{output}", if .output.is_empty() { "" } else { ":\n" })]
    Command { command: String, status: std::process::ExitStatus, output: String },
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error("{0}")]
    Refused(String),
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

fn io_hint(error: &std::io::Error) -> &'static str {
    if error.kind() == std::io::ErrorKind::PermissionDenied { "; run furrow as root" } else { "" }
}
