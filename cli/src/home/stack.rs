//! A client of a deployed stack's API.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use furrow_api::Call;
use furrow_shared::refusal::Refusal;
use furrow_shared::text::shorten;
use furrow_store::aws::{Aws, Response};
use serde::Deserialize;
use serde_json::Value;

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

    pub async fn call(&self, Call { route, fields }: &Call) -> Result<Value> {
        let name = route.name;
        let mut url = format!("{}/v1/{name}", self.output("ApiUrl")?.trim_end_matches('/'));
        let body = (route.method == "POST").then(|| fields.to_string().into_bytes());
        let pairs = fields.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)));
        // A signature covers `%20`, and not every server reads `+` as that.
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.filter(|_| body.is_none())).finish();
        url.extend((!query.is_empty()).then(|| format!("?{}", query.replace('+', "%20"))));
        let Response { status, body } =
            self.aws.call("execute-api", &url, &[("content-type", "application/json")], body.as_deref()).await?;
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
