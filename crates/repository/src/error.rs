//! Why a repository cannot be read.

use std::fmt::Display;

use furrow_source::RenderError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It names the place, the cause and the next step.
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Render(#[from] RenderError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    pub(crate) fn in_file(file: &str, cause: impl Display) -> Self {
        Self::Invalid(format!("{file}: {cause}"))
    }
}
