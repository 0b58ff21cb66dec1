//! A client of a deployed stack's API.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use furrow_shared::api::{Command, Query};
use furrow_shared::refusal::{Refusal, shorten};
use furrow_store::aws::{Aws, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub struct Stack {
    pub name: String,
    pub aws: Aws,
    outputs: BTreeMap<String, String>,
}

impl Stack {
    pub async fn find(name: &str) -> Result<Self> {
        let aws = Aws::from_environment().await?;
        let outputs = aws.stack_outputs(name).await;
        let outputs = outputs.map_err(|error| anyhow::anyhow!("{error}; check --stack, AWS_REGION and AWS_PROFILE"))?;
        Ok(Self { name: name.to_owned(), aws, outputs })
    }

    pub fn output(&self, key: &str) -> Result<&str> {
        let missing = || format!("the stack `{}` has no output {key}; is it furrow's, and fully deployed?", self.name);
        self.outputs.get(key).map(String::as_str).with_context(missing)
    }

    pub async fn query(&self, query: &Query) -> Result<Value> {
        let (name, fields) = split(query, "query")?;
        let pairs = fields.iter().filter_map(|(key, value)| Some((key, value.as_str()?)));
        // A signature covers `%20`, and not every server reads `+` as that.
        let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().replace('+', "%20");
        self.call(&name, &if text.is_empty() { text } else { format!("?{text}") }, None).await
    }

    pub async fn command(&self, command: &Command) -> Result<Value> {
        let (name, fields) = split(command, "action")?;
        self.call(&name, "", Some(&serde_json::to_vec(&fields)?)).await
    }

    async fn call(&self, name: &str, query: &str, body: Option<&[u8]>) -> Result<Value> {
        let url = format!("{}/v1/{name}{query}", self.output("ApiUrl")?.trim_end_matches('/'));
        let Response { status, body } =
            self.aws.call("execute-api", &url, &[("content-type", "application/json")], body).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (status, Refusal::deserialize(&answer["error"])) {
            (200, _) => Ok(answer),
            (_, Ok(refusal)) => Err(refusal.into()),
            (403, _) => bail!(
                "your AWS credentials may not call `{name}` on the stack `{}`; ask for the policy of the stack that allows it",
                self.name
            ),
            _ => {
                let text =
                    answer["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
                bail!("the stack answered `{name}` with HTTP {status}: {}", shorten(&text, 1000))
            }
        }
    }
}

/// The route's name, and the other fields.
fn split(request: &impl Serialize, tag: &str) -> Result<(String, Map<String, Value>)> {
    let mut fields: Map<String, Value> = serde_json::from_value(serde_json::to_value(request)?)?;
    Ok((serde_json::from_value(fields.remove(tag).unwrap_or_default())?, fields))
}
