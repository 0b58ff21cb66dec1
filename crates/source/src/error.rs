//! Why a render failed.

use std::fmt::{self, Display};

/// Its display names the step, the cause and what to do, and never holds a variable's value.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {}", fault.message.replace(char::is_control, "?"))]
pub struct RenderError {
    step: Step,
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

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    Start,
    Source,
    Overlay,
    Parameters,
    Variables,
    Seal,
    Zip,
}

impl Step {
    pub(crate) fn run<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T, RenderError> {
        tracing::debug!(step = %self, "rendering");
        work().map_err(|fault| RenderError { step: self, fault })
    }
}

impl Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Start => "start the render",
            Self::Source => "read the source",
            Self::Overlay => "add the overlay",
            Self::Parameters => "read the parameters",
            Self::Variables => "write the variables file",
            Self::Seal => "set the sealed part aside",
            Self::Zip => "pack the release",
        })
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
