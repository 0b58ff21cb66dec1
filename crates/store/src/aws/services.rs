//! CloudFormation, CodeBuild and Lambda.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_sdk_codebuild::types::EnvironmentVariable;
use aws_sdk_lambda::operation::invoke::builders::InvokeFluentBuilder;
use aws_sdk_lambda::types::InvocationType;
use furrow_shared::model::Ticket;
use serde::Serialize;

use super::{Aws, failed};
use crate::{Result, StoreError};

pub(super) const CALL_SECONDS: u64 = 35;

/// A Lambda function. It may be invoked more than once for one call.
#[derive(Clone)]
pub struct Function {
    client: aws_sdk_lambda::Client,
    name: String,
}

impl Function {
    fn request(&self, event: &impl Serialize) -> Result<InvokeFluentBuilder> {
        let payload = serde_json::to_vec(event).map_err(|error| StoreError::Misconfigured(error.to_string()))?;
        Ok(self.client.invoke().function_name(&self.name).payload(payload.into()))
    }

    /// Its answer.
    pub async fn invoke(&self, event: &impl Serialize) -> Result<Vec<u8>> {
        let action = format!("invoke {}", self.name);
        let answer = self.request(event)?.send().await.map_err(failed(&action))?;
        let body = answer.payload.unwrap_or_default().into_inner();
        match answer.function_error {
            None => Ok(body),
            Some(_) => Err(StoreError::Unavailable { action, cause: String::from_utf8_lossy(&body).into() }),
        }
    }

    /// Does not wait for it.
    pub async fn start(&self, event: &impl Serialize, tenant: Option<String>) -> Result<()> {
        let request = self.request(event)?.invocation_type(InvocationType::Event).set_tenant_id(tenant);
        request.send().await.map(drop).map_err(failed(format!("invoke {}", self.name)))
    }
}

impl Aws {
    pub async fn stack_outputs(&self, stack: &str) -> Result<BTreeMap<String, String>> {
        let request = aws_sdk_cloudformation::Client::new(&self.impatient(CALL_SECONDS)).describe_stacks();
        let answer = request.stack_name(stack).send().await;
        let stacks = answer.map_err(failed(format!("find the stack `{stack}` in {}", self.region())))?.stacks;
        let outputs = stacks.into_iter().flatten().filter_map(|stack| stack.outputs).flatten();
        Ok(outputs.filter_map(|output| output.output_key.zip(output.output_value)).collect())
    }

    pub fn function(&self, name: &str) -> Function {
        Function { client: aws_sdk_lambda::Client::new(&self.impatient(CALL_SECONDS)), name: name.to_owned() }
    }

    /// How many invocations the account may have at once, besides those that are reserved for some function.
    pub async fn lambda_concurrency(&self) -> Result<Option<i32>> {
        let request = aws_sdk_lambda::Client::new(&self.impatient(CALL_SECONDS)).get_account_settings();
        let limits = request.send().await.map_err(failed("read the account's limits"))?.account_limit;
        Ok(limits.and_then(|limits| limits.unreserved_concurrent_executions))
    }

    pub async fn start_build(&self, project: &str, Ticket { run, phase, token }: &Ticket) -> Result<()> {
        let variables = [("FURROW_PHASE", &*phase.to_string()), ("FURROW_RUN", run.as_str()), ("FURROW_TOKEN", token)]
            .map(|(name, value)| EnvironmentVariable::builder().name(name).value(value).build());
        let request = (aws_sdk_codebuild::Client::new(&self.impatient(CALL_SECONDS)).start_build())
            .set_environment_variables_override(Some(variables.into_iter().flatten().collect()));
        request.project_name(project).idempotency_token(token).send().await.map(drop).map_err(failed("start a build"))
    }

    /// Some accounts give a build less than its project asks for.
    pub async fn build_timeout(&self, id: &str) -> Result<Option<Duration>> {
        let request = aws_sdk_codebuild::Client::new(&self.impatient(5)).batch_get_builds().ids(id);
        let answer = request.send().await.map_err(failed("read the build's time limit"))?;
        let minutes = answer.builds().first().and_then(|build| build.timeout_in_minutes);
        Ok(minutes.map(|minutes| Duration::from_secs(60 * u64::from(minutes.unsigned_abs()))))
    }
}
