//! The keys of a role.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_sts::types::PolicyDescriptorType;
use furrow_shared::Timestamp;
use furrow_shared::model::Hidden;
use serde::{Deserialize, Serialize};

use super::services::CALL_SECONDS;
use super::{Aws, failed};
use crate::{Result, StoreError};

/// As a `credential_process` prints them, but for its `Version`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RoleKeys {
    pub access_key_id: String,
    pub secret_access_key: Hidden,
    pub session_token: Hidden,
    pub expiration: Timestamp,
}

/// A session may do only what both its role and one of these allow.
#[derive(Default)]
pub struct SessionPolicy {
    pub managed: Option<String>,
    pub inline: Option<serde_json::Value>,
}

impl From<RoleKeys> for Credentials {
    fn from(keys: RoleKeys) -> Self {
        let (token, expiry) = (Some(keys.session_token.0), SystemTime::try_from(keys.expiration).ok());
        Self::new(keys.access_key_id, keys.secret_access_key.0, token, expiry, "a role")
    }
}

impl Aws {
    /// Keys that last an hour, the most that one role may ask of another.
    pub async fn assume_role(&self, role: &str, session: &str, policy: SessionPolicy) -> Result<RoleKeys> {
        let session = &session[session.ceil_char_boundary(session.len().saturating_sub(64))..];
        let request = (aws_sdk_sts::Client::new(&self.impatient(CALL_SECONDS)).assume_role().role_arn(role))
            .set_policy(policy.inline.map(|document| document.to_string()))
            .set_policy_arns(policy.managed.map(|arn| vec![PolicyDescriptorType::builder().arn(arn).build()]));
        let answer = request.role_session_name(session).send().await.map_err(failed(format!("assume {role}")))?;
        let no_keys = || StoreError::Misconfigured(format!("STS gave no keys for {role}"));
        let keys = answer.credentials.ok_or_else(no_keys)?;
        let expiration = SystemTime::try_from(keys.expiration).ok().and_then(|time| time.try_into().ok());
        Ok(RoleKeys {
            access_key_id: keys.access_key_id,
            secret_access_key: Hidden(keys.secret_access_key),
            session_token: Hidden(keys.session_token),
            expiration: expiration.ok_or_else(no_keys)?,
        })
    }

    pub fn acting_as(&self, keys: RoleKeys) -> Self {
        let provider = SharedCredentialsProvider::new(Credentials::from(keys));
        let config = self.config.to_builder().credentials_provider(provider).build();
        Self { config, http: self.http.clone(), credentials: Default::default() }
    }
}
