//! A client of a deployed stack's API.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use furrow_api::{Call, MEMBER_PREFIX, op};
use furrow_shared::refusal::Refusal;
use furrow_store::StoreError;
use furrow_store::aws::Aws;
use serde_json::Value;

use super::wire;

pub struct Stack {
    pub name: String,
    pub aws: Aws,
    outputs: BTreeMap<String, String>,
    /// The operations that IAM has refused under `/v1`, so that grants decide.
    by_grants: Mutex<BTreeSet<&'static str>>,
}

/// Whether the same call may succeed later.
pub fn may_pass(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(StoreError::may_pass)
}

impl Stack {
    pub async fn find(name: &str) -> Result<Self> {
        let aws = Aws::from_environment().await?;
        let outputs = aws.stack_outputs(name).await;
        let outputs = outputs.map_err(|error| match error {
            StoreError::Denied { .. } => {
                anyhow::anyhow!("{error}; ask for one of the stack's policies, such as MemberPolicyArn")
            }
            _ => anyhow::anyhow!("{error}; check --stack, AWS_REGION and AWS_PROFILE"),
        })?;
        Ok(Self { name: name.to_owned(), aws, outputs, by_grants: Mutex::default() })
    }

    pub fn output(&self, key: &str) -> Result<&str> {
        let missing = || format!("the stack `{}` has no output {key}; is it furrow's, and fully deployed?", self.name);
        self.outputs.get(key).map(String::as_str).with_context(missing)
    }

    /// Nothing if IAM refuses the call.
    pub async fn send(&self, prefix: &str, call: &Call) -> Result<Option<Value>> {
        let (path, body) = wire::request(prefix, call);
        let url = format!("{}{path}", self.output("ApiUrl")?.trim_end_matches('/'));
        let response =
            self.aws.call("execute-api", &url, &[("content-type", "application/json")], body.as_deref()).await?;
        match wire::answer(call, &response, "the stack") {
            Err(error) if response.status == 403 && !error.is::<Refusal>() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Only IAM knows which policies a caller has, so the way for the whole stack is tried first.
    pub async fn call(&self, call: &Call) -> Result<Value> {
        let (name, by_grants) = (call.route.name, || self.by_grants.lock().unwrap_or_else(PoisonError::into_inner));
        let is_refused = by_grants().contains(name);
        if !is_refused && let Some(answer) = self.send("/v1", call).await? {
            return Ok(answer);
        }
        if let Some(answer) = self.send(MEMBER_PREFIX, call).await? {
            by_grants().insert(name);
            return Ok(answer);
        }
        let who = self.send("/v1", &Call::of(&op::Whoami {})).await.ok().flatten();
        let who = who.as_ref().and_then(|who| who["name"].as_str()).unwrap_or("your AWS credentials");
        let role = call.route.roles.first().map_or("Administrator".to_owned(), |role| format!("{role:?}"));
        Err(Refusal::forbidden(format!(
            "{who} may not call `{name}` on the stack `{}`; whoever administers IAM can attach the policy that its output \
             {role}PolicyArn names, or MemberPolicyArn for a grant on some workspaces",
            self.name
        )).into())
    }
}
