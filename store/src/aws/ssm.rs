//! Secrets as SecureString parameters in SSM.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::Aws;
use crate::{Result, Secrets, StoreError};

pub struct Parameters {
    aws: Aws,
    prefix: String,
}

impl Parameters {
    /// They are named after the table, which lists them and outlives the stack as they do.
    pub fn new(aws: &Aws, table: &str) -> Self {
        Self { aws: aws.clone(), prefix: format!("/furrow/{table}/") }
    }

    /// Nothing when there is no such parameter.
    async fn call(&self, operation: &str, path: &str, mut request: Value) -> Result<Option<Value>> {
        let name = format!("{}{path}", self.prefix);
        let action = format!("call {operation} on {name}");
        request["Name"] = name.into();
        let answer = self.aws.call_json("ssm", &format!("AmazonSSM.{operation}"), &request).await?;
        if answer.error_type().is_some_and(|kind| kind == "ParameterNotFound") {
            return Ok(None);
        }
        serde_json::from_slice(&answer.success(&action)?).map_err(|error| StoreError::unavailable(action, error))
    }
}

#[async_trait]
impl Secrets for Parameters {
    async fn get(&self, path: &str) -> Result<Option<String>> {
        let answer = self.call("GetParameter", path, json!({"WithDecryption": true})).await?;
        Ok(answer.and_then(|answer| Some(answer["Parameter"]["Value"].as_str()?.to_owned())))
    }

    async fn put(&self, path: &str, value: &str) -> Result<()> {
        // The paid tier is taken only by a value over 4 KB.
        let request = json!({"Value": value, "Type": "SecureString", "Overwrite": true, "Tier": "Intelligent-Tiering"});
        self.call("PutParameter", path, request).await.map(drop)
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.call("DeleteParameter", path, json!({})).await.map(drop)
    }
}
