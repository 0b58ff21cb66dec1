//! Secrets as SecureString parameters in SSM.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::ProvideErrorMetadata;
use aws_sdk_ssm::types::{ParameterTier, ParameterType};

use super::failed;
use crate::{Result, Secrets};

const ABSENT: Option<&str> = Some("ParameterNotFound");

pub struct Parameters {
    client: Client,
    prefix: String,
}

impl Parameters {
    /// They are named after the table, which lists them and outlives the stack as they do.
    pub fn new(config: &SdkConfig, table: &str) -> Self {
        Self { client: Client::new(config), prefix: format!("/furrow/{table}/") }
    }
}

#[async_trait]
impl Secrets for Parameters {
    async fn get(&self, path: &str) -> Result<Option<String>> {
        let name = self.prefix.clone() + path;
        match self.client.get_parameter().name(&name).with_decryption(true).send().await {
            Err(error) if error.code() == ABSENT => Ok(None),
            answer => Ok(answer.map_err(failed(format!("read {name}")))?.parameter.and_then(|found| found.value)),
        }
    }

    async fn put(&self, path: &str, value: &str) -> Result<()> {
        let name = self.prefix.clone() + path;
        let request = self.client.put_parameter().name(&name).value(value).r#type(ParameterType::SecureString);
        // The paid tier is taken only by a value over 4 KB.
        let answer = request.overwrite(true).tier(ParameterTier::IntelligentTiering).send().await;
        answer.map(drop).map_err(failed(format!("write {name}")))
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let name = self.prefix.clone() + path;
        match self.client.delete_parameter().name(&name).send().await {
            Err(error) if error.code() == ABSENT => Ok(()),
            answer => answer.map(drop).map_err(failed(format!("delete {name}"))),
        }
    }
}
