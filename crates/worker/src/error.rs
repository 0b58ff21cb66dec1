//! An early end of a worker's job. Every error becomes an outcome of the run, so none circles in a queue.

use furrow_engine::EngineError;
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Outcome;
use furrow_store::StoreError;
use furrow_tools::ToolError;

#[derive(Debug, derive_more::Display, derive_more::From)]
#[display("{}", _0.clone().text().map_or("it was stopped", |text| text))]
#[from(Outcome)]
pub struct JobError(Box<Outcome>);

pub type Result<T, E = JobError> = std::result::Result<T, E>;

impl JobError {
    pub fn failed(error: impl ToString) -> Self {
        Outcome::Failed { error: error.to_string(), may_pass: false }.into()
    }

    pub fn stale(cause: &str) -> Self {
        Outcome::Stale(format!("{cause}; plan again")).into()
    }
}

impl From<JobError> for Outcome {
    fn from(error: JobError) -> Self {
        *error.0
    }
}

impl From<StoreError> for JobError {
    fn from(error: StoreError) -> Self {
        Outcome::Failed { error: error.to_string(), may_pass: error.may_pass() }.into()
    }
}

impl From<furrow_ledger::Error> for JobError {
    fn from(error: furrow_ledger::Error) -> Self {
        match error {
            furrow_ledger::Error::Store(error) => error.into(),
            other => Self::failed(other),
        }
    }
}

impl From<ToolError> for JobError {
    fn from(error: ToolError) -> Self {
        error.into_either()
    }
}

impl From<furrow_tasks::Error> for JobError {
    fn from(error: furrow_tasks::Error) -> Self {
        match error {
            furrow_tasks::Error::Lookup(error) => error.into(),
            other => Self::failed(other),
        }
    }
}

macro_rules! lasting {
    ($($error:ty),*) => {$(
        impl From<$error> for JobError {
            fn from(error: $error) -> Self {
                Self::failed(error)
            }
        }
    )*};
}

lasting!(EngineError, Refusal, std::io::Error, furrow_shared::engine::tfstate::StateError);
