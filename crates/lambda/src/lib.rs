//! What each Lambda function's `main` needs: start-up, and its triggers as plain values.

pub mod events;
pub mod http;
mod variables;

use std::process::ExitCode;
use std::time::SystemTime;

use furrow_store::aws::{Aws, Resources};
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;

pub use crate::variables::{lease_time, number, optional, required, seconds};

pub struct Invocation {
    pub event: Value,
    pub deadline: SystemTime,
    pub account: String,
}

/// A failed invocation, which the trigger will repeat.
#[derive(Debug)]
pub struct InvocationError {
    kind: &'static str,
    message: String,
}

impl InvocationError {
    pub fn bad_event(message: impl ToString) -> Self {
        Self { kind: "BadEvent", message: message.to_string() }
    }
}

impl<E: std::error::Error> From<E> for InvocationError {
    fn from(error: E) -> Self {
        Self { kind: "Unavailable", message: error.to_string() }
    }
}

/// Runs a function's body with structured logs.
pub fn main(body: impl Future<Output = Result<(), InvocationError>>) -> ExitCode {
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    match tokio::runtime::Runtime::new().map_err(InvocationError::from).and_then(|runtime| runtime.block_on(body)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tracing::error!(kind = failure.kind, "{}", failure.message);
            ExitCode::FAILURE
        }
    }
}

/// Answers invocations for as long as Lambda keeps the process.
pub async fn serve(handler: impl AsyncFn(Invocation) -> Result<Value, InvocationError>) -> Result<(), InvocationError> {
    let handler = &handler;
    let service = service_fn(move |LambdaEvent { payload, context }: LambdaEvent<Value>| async move {
        let account = context.invoked_function_arn.split(':').nth(4).unwrap_or_default().to_owned();
        let answer = handler(Invocation { event: payload, deadline: context.deadline(), account }).await;
        answer
            .map_err(|InvocationError { kind, message }| Diagnostic { error_type: kind.into(), error_message: message })
    });
    lambda_runtime::run(service).await.map_err(|error| InvocationError { kind: "Runtime", message: error.to_string() })
}

/// The stack's ledger, and the AWS configuration behind it.
pub async fn connect() -> Result<(furrow_ledger::Ledger, Aws), InvocationError> {
    let aws = Aws::from_environment().await?;
    let mut ledger = furrow_ledger::Ledger::new(aws.store(&Resources::from_environment()?));
    ledger.dashboard = optional("FURROW_DASHBOARD_URL").map(Into::into);
    Ok((ledger, aws))
}
