//! The stack's home: DynamoDB, S3 and SQS, and the few other calls that furrow makes to AWS.

mod dynamodb;
mod eventbridge;
mod foreign;
pub mod s3;
mod services;
mod signed;
mod sqs;
mod ssm;
mod sts;

use std::sync::Arc;
use std::time::Duration;

use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls;
use furrow_shared::Timestamp;

pub use aws_credential_types::Credentials;

pub use self::foreign::ForeignObject;
pub use self::services::Function;
pub use self::signed::{Links, Response, client_builder as http_client_builder};
pub use self::sts::{RoleKeys, SessionPolicy};
use crate::{Result, Store, StoreError};

/// The caller's AWS configuration: credentials, region and endpoint, found as the AWS CLI finds them.
#[derive(Clone)]
pub struct Aws {
    pub config: SdkConfig,
    http: reqwest::Client,
    credentials: Arc<tokio::sync::Mutex<Option<Credentials>>>,
}

/// Whose credentials to use.
pub enum Keys {
    Fixed(Credentials),
    /// A profile of this process's user, or whatever that user has by default.
    Profile(Option<String>),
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
    pub sync_queue: Option<String>,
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
            sync_queue: optional("FURROW_SYNC_QUEUE_URL"),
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

    pub async fn load(loader: aws_config::ConfigLoader) -> Result<Self> {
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

    /// As a provider would connect, given those keys and that region.
    pub async fn with_keys(keys: &Keys, region: Option<String>) -> Result<Self> {
        let mut loader = aws_config::defaults(BehaviorVersion::latest());
        if let Some(region) = region {
            // It becomes part of a host's name.
            if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                return Err(StoreError::Misconfigured(format!("{region:?} is not an AWS region")));
            }
            loader = loader.region(Region::new(region));
        }
        let aws = match keys {
            Keys::Fixed(keys) => Self::load(loader.credentials_provider(keys.clone())).await?,
            Keys::Profile(Some(name)) => Self::load(loader.profile_name(name)).await?.preferring_profile(name),
            Keys::Profile(None) => Self::load(loader).await?,
        };
        // Waiting does not bring back a login that has expired.
        aws.credentials().await.map_err(|error| StoreError::Misconfigured(error.to_string()))?;
        Ok(aws)
    }

    /// This SDK puts keys in the environment before a named profile, and the provider puts them after it.
    fn preferring_profile(self, name: &str) -> Self {
        let config = &self.config;
        let (Some(client), Some(usual)) = (config.http_client(), config.credentials_provider()) else { return self };
        let settings = ProviderConfig::without_region().with_region(config.region().cloned()).with_http_client(client);
        let profile = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(name).build();
        let keys = CredentialsProviderChain::first_try("profile", profile).or_else("usual", usual);
        Self { config: config.to_builder().credentials_provider(SharedCredentialsProvider::new(keys)).build(), ..self }
    }

    pub fn in_region(&self, region: &str) -> Self {
        Self { config: self.config.to_builder().region(Region::new(region.to_owned())).build(), ..self.clone() }
    }

    /// For small calls, where one that hangs must give way to its retry.
    fn impatient(&self, seconds: u64) -> SdkConfig {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(seconds)).build();
        self.config.to_builder().timeout_config(timeouts).build()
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
            records: Arc::new(dynamodb::Table::new(&self.impatient(5), &resources.table)),
            objects: Arc::new(s3::Buckets::new(&self.config, resources)),
            queues: Arc::new(sqs::SqsQueues::new(&self.config, resources)),
            secrets: Arc::new(ssm::Parameters::new(&self.impatient(35), &resources.table)),
            events: Arc::new(eventbridge::Bus::new(&self.impatient(35), resources)),
            clock: Arc::new(Timestamp::now),
            boot: None,
        }
    }
}

/// Turns the error of an SDK's call into a store's, by its code.
fn failed<E>(action: impl Into<String>) -> impl FnOnce(SdkError<E, HttpResponse>) -> StoreError
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    |error| match (error.code(), error.raw_response().map(|response| response.status().as_u16())) {
        (Some(code), _) => StoreError::of_code(action.into(), code, error.message().unwrap_or_default()),
        // The answer to a HEAD has no body, and so no code.
        (None, Some(403)) => StoreError::Denied { action: action.into(), cause: "HTTP 403".into() },
        (None, _) => StoreError::unavailable(action, error),
    }
}
