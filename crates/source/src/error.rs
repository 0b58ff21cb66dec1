//! Why a render failed.

use std::fmt::Display;

/// Its display names the step, the cause and what to do, and never holds a variable's value.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {}", fault.message.replace(char::is_control, "?"))]
pub struct RenderError {
    step: &'static str,
    fault: Fault,
}

impl RenderError {
    /// The source asks for something that furrow does not know.
    pub fn is_unsupported(&self) -> bool {
        self.fault.kind == Cause::Unsupported
    }

    /// This machine is at fault and not the source, so another try may succeed.
    pub fn is_local_fault(&self) -> bool {
        self.fault.kind == Cause::Local
    }
}

/// What a render is doing, in words that follow "cannot".
pub(crate) struct Step(&'static str);

impl Step {
    pub(crate) const START: Self = Self("start the render");
    pub(crate) const SOURCE: Self = Self("read the source");
    pub(crate) const OVERLAY: Self = Self("add the overlay");
    pub(crate) const PARAMETERS: Self = Self("read the parameters");
    pub(crate) const VARIABLES: Self = Self("write the variables file");
    pub(crate) const SEAL: Self = Self("set the sealed part aside");
    pub(crate) const ZIP: Self = Self("pack the release");

    pub(crate) fn run<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T, RenderError> {
        tracing::debug!(step = %self.0, "rendering");
        work().map_err(|fault| RenderError { step: self.0, fault })
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A failure before it is put down to a step.
#[derive(Debug)]
pub(crate) struct Fault {
    kind: Cause,
    message: String,
}

#[derive(Debug, PartialEq, Eq)]
enum Cause {
    Input,
    Unsupported,
    Local,
}

impl Fault {
    pub(crate) fn input(message: impl Display) -> Self {
        Self { kind: Cause::Input, message: message.to_string() }
    }

    pub(crate) fn in_file(file: &str, cause: impl Display) -> Self {
        Self::input(format!("{file}: {cause}"))
    }

    pub(crate) fn local(cause: impl Display) -> Self {
        Self { kind: Cause::Local, message: format!("{cause}; check this machine's free space and permissions") }
    }

    pub(crate) fn unsupported(self) -> Self {
        Self { kind: Cause::Unsupported, ..self }
    }
}
