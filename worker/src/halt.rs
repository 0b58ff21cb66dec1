//! An early end of a worker's job. Every error becomes an outcome of the run, so none circles in a queue.

use furrow_engine::EngineError;
use furrow_runs::Outcome;
use furrow_shared::refusal::Refusal;
use furrow_store::StoreError;
use furrow_tools::ToolError;

pub struct Halt(pub Box<Outcome>);

pub type Result<T> = std::result::Result<T, Halt>;

impl Halt {
    pub fn failed(error: impl ToString) -> Self {
        Outcome::Failed { error: error.to_string(), may_pass: false }.into()
    }

    pub fn stale(cause: &str) -> Self {
        Outcome::Stale(format!("{cause}; plan again")).into()
    }
}

impl std::fmt::Display for Halt {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.clone().text().map_or("it was stopped", |text| text))
    }
}

impl From<Outcome> for Halt {
    fn from(outcome: Outcome) -> Self {
        Self(Box::new(outcome))
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        let is_denial = error.to_string().contains("AccessDenied");
        let may_pass = !matches!(error, StoreError::Misconfigured(_)) && !is_denial;
        Outcome::Failed { error: error.to_string(), may_pass }.into()
    }
}

impl From<furrow_runs::Error> for Halt {
    fn from(error: furrow_runs::Error) -> Self {
        match error {
            furrow_runs::Error::Store(error) => error.into(),
            other => Self::failed(other),
        }
    }
}

impl From<ToolError> for Halt {
    fn from(error: ToolError) -> Self {
        error.into_either()
    }
}

impl From<furrow_tasks::Error> for Halt {
    fn from(error: furrow_tasks::Error) -> Self {
        match error {
            furrow_tasks::Error::Lookup(error) => error.into(),
            other => Self::failed(other),
        }
    }
}

macro_rules! lasting {
    ($($error:ty),*) => {$(
        impl From<$error> for Halt {
            fn from(error: $error) -> Self {
                Self::failed(error)
            }
        }
    )*};
}

lasting!(EngineError, Refusal, std::io::Error, furrow_shared::tfstate::StateError);
