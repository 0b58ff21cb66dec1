//! Secrets as SecureString parameters in SSM.

use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::ProvideErrorMetadata;
use aws_sdk_ssm::types::{ParameterTier, ParameterType};

use super::failed;
use crate::{Result, Secrets};

const ABSENT: Option<&str> = Some("ParameterNotFound");
const NAMES_PER_CALL: usize = 10;
/// An account gets about 40 reads a second, which many runs may want at once. The SDK's pauses have jitter.
const ATTEMPTS: u32 = 8;

pub struct Parameters {
    client: Client,
    prefix: String,
}

impl Parameters {
    /// They are named after the table, which lists them and outlives the stack as they do.
    pub fn new(config: &SdkConfig, table: &str) -> Self {
        let retries = config.retry_config().cloned().map(|retries| retries.with_max_attempts(ATTEMPTS));
        let mut patient = config.to_builder();
        patient.set_retry_config(retries);
        Self { client: Client::new(&patient.build()), prefix: format!("/furrow/{table}/") }
    }
}

impl super::Aws {
    /// One that is not furrow's own, by its whole name.
    pub async fn parameter(&self, name: &str) -> Result<Option<String>> {
        Parameters { prefix: String::new(), ..Parameters::new(&self.impatient(10), "") }.get(name).await
    }
}

#[async_trait]
impl Secrets for Parameters {
    async fn get(&self, path: &str) -> Result<Option<String>> {
        Ok(self.get_all(&[path.to_owned()]).await?.pop().flatten())
    }

    async fn get_all(&self, paths: &[String]) -> Result<Vec<Option<String>>> {
        let mut values = Vec::new();
        for batch in paths.chunks(NAMES_PER_CALL) {
            let names = Vec::from_iter(batch.iter().map(|path| self.prefix.clone() + path));
            let request = self.client.get_parameters().set_names(Some(names.clone())).with_decryption(true);
            let answer = request.send().await.map_err(failed(format!("read {}", names.join(", "))))?;
            let found = |name: &String| answer.parameters().iter().find(|found| found.name() == Some(name));
            values.extend(names.iter().map(|name| found(name)?.value.clone()));
        }
        Ok(values)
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
