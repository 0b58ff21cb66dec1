//! The stack's home: DynamoDB, S3 and SQS, and the few other calls that furrow makes to AWS.

mod dynamodb;
mod eventbridge;
mod lookup;
pub(crate) mod s3;
mod services;
mod signed;
mod sqs;
mod ssm;

use std::sync::Arc;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_smithy_http_client::tls;
use furrow_shared::Timestamp;

pub use aws_credential_types::Credentials;

pub use self::lookup::{Element, Keys, Lookup, Service};
pub use self::services::ForeignObject;
pub use self::signed::Response;
use crate::{Result, Store, StoreError};

/// The caller's AWS configuration: credentials, region and endpoint, found as the AWS CLI finds them.
#[derive(Clone)]
pub struct Aws {
    pub(crate) config: SdkConfig,
    http: reqwest::Client,
    credentials: Arc<tokio::sync::Mutex<Option<aws_credential_types::Credentials>>>,
}

/// The stack's resources.
#[derive(Clone, Debug)]
pub struct Resources {
    pub stack: String,
    pub event_bus: String,
    pub table: String,
    pub uploads_bucket: String,
    pub artifacts_bucket: String,
    pub state_bucket: String,
    pub plan_queue: String,
    pub apply_queue: String,
    /// Only the sweep is told of these.
    pub dead_plans: Option<String>,
    pub dead_applies: Option<String>,
    pub dead_uploads: Option<String>,
}

impl Resources {
    pub fn from_environment() -> Result<Self> {
        let optional = |name| std::env::var(name).ok();
        let required = |name| {
            optional(name).ok_or_else(|| StoreError::Misconfigured(format!("{name} is not set; template.yaml sets it")))
        };
        Ok(Self {
            stack: required("FURROW_STACK_NAME")?,
            event_bus: required("FURROW_EVENT_BUS")?,
            table: required("FURROW_TABLE")?,
            uploads_bucket: required("FURROW_UPLOADS_BUCKET")?,
            artifacts_bucket: required("FURROW_ARTIFACTS_BUCKET")?,
            state_bucket: required("FURROW_STATE_BUCKET")?,
            plan_queue: required("FURROW_PLAN_QUEUE_URL")?,
            apply_queue: required("FURROW_APPLY_QUEUE_URL")?,
            dead_plans: optional("FURROW_PLAN_DEAD_LETTERS_URL"),
            dead_applies: optional("FURROW_APPLY_DEAD_LETTERS_URL"),
            dead_uploads: optional("FURROW_UPLOADS_DEAD_LETTERS_URL"),
        })
    }
}

impl Aws {
    pub async fn from_environment() -> Result<Self> {
        Self::load(aws_config::defaults(BehaviorVersion::latest())).await
    }

    pub(crate) async fn load(loader: aws_config::ConfigLoader) -> Result<Self> {
        let provider = tls::Provider::Rustls(tls::rustls_provider::CryptoMode::Ring);
        let connections =
            aws_smithy_http_client::Builder::new().build_with_connector_fn(move |settings, components| {
                let mut builder = aws_smithy_http_client::Connector::builder().tls_provider(provider.clone());
                builder.set_connector_settings(settings.cloned());
                builder.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
                builder.proxy_config(aws_smithy_http_client::proxy::ProxyConfig::from_env()).build()
            });
        let retries = RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(200));
        let config = loader.http_client(connections).retry_config(retries).load().await;
        if config.region().is_none() {
            return Err(StoreError::Misconfigured("no AWS region is chosen; set AWS_REGION or AWS_PROFILE".into()));
        }
        Ok(Self { config, http: signed::client()?, credentials: Arc::default() })
    }

    pub fn region(&self) -> &str {
        self.config.region().map_or("", AsRef::as_ref)
    }

    /// Set when the calls go to an emulator.
    pub fn endpoint(&self) -> Option<&str> {
        self.config.endpoint_url()
    }

    pub fn store(&self, resources: &Resources) -> Store {
        Store {
            records: Arc::new(dynamodb::Table::new(&self.config, &resources.table)),
            objects: Arc::new(s3::Buckets::new(&self.config, resources)),
            queues: Arc::new(sqs::SqsQueues::new(&self.config, resources)),
            secrets: Arc::new(ssm::Parameters::new(self, &resources.table)),
            events: Arc::new(eventbridge::Bus::new(self, resources)),
            clock: Arc::new(Timestamp::now),
            boot: None,
        }
    }
}
