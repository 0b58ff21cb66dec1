//! Gives the engine the keys of the workspace's role, and keeps them fresh in a run that may outlast them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backon::Retryable;
use furrow_engine::environment::Environment;
use furrow_ledger::HeldLease;
use furrow_shared::Timestamp;
use furrow_shared::model::LineKind;
use furrow_store::StoreError;
use furrow_store::aws::{Aws, Credentials};
use furrow_store::embedded::copy_atomically;
use tokio::task::JoinSet;

use crate::log::Log;
use crate::retry::every;
use crate::{Result, Session};

const FIXED_KEYS_SUFFICE: Duration = Duration::from_secs(40 * 60);
const RETRY_EVERY: Duration = Duration::from_secs(30);

/// Every other place where an SDK would look for keys first.
const RIVALS: &[&str] = &[
    "AWS_ACCESS_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_KEY",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SECURITY_TOKEN",
    "AWS_CREDENTIAL_EXPIRATION",
    "AWS_PROFILE",
    "AWS_DEFAULT_PROFILE",
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
];

pub(crate) struct Role {
    aws: Aws,
    arn: String,
    lease: HeldLease,
}

impl Session<'_> {
    pub(crate) async fn role(&self, arn: &str) -> Result<Role> {
        Ok(Role { aws: self.host.aws().await?.clone(), arn: arn.to_owned(), lease: self.lease.clone() })
    }

    /// The keys stay fresh until the returned tasks are dropped.
    pub(crate) async fn assume(&self, arn: &str, scratch: &Path, environment: &mut Environment) -> Result<JoinSet<()>> {
        let role = self.role(arn).await?;
        let (aws, keys) = (&role.aws, role.keys().await?);
        environment.retain(|name, _| !RIVALS.iter().any(|rival| name == rival));
        let mut set = |name: &str, value: &OsStr| drop(environment.insert(name.into(), value.into()));
        if let Some(endpoint) = aws.endpoint() {
            set("AWS_ENDPOINT_URL", endpoint.as_ref());
        }

        let mut tasks = JoinSet::new();
        if self.budget.is_some_and(|budget| budget < FIXED_KEYS_SUFFICE) {
            set("AWS_ACCESS_KEY_ID", keys.access_key_id().as_ref());
            set("AWS_SECRET_ACCESS_KEY", keys.secret_access_key().as_ref());
            set("AWS_SESSION_TOKEN", keys.session_token().unwrap_or_default().as_ref());
            set("AWS_SECURITY_TOKEN", keys.session_token().unwrap_or_default().as_ref());
            return Ok(tasks);
        }
        // An environment cannot be changed later, but every SDK runs a `credential_process` again when its keys expire.
        let (config, file) = (scratch.join("aws-config"), scratch.join("aws-keys"));
        let quoted = file.display().to_string().replace('\'', r"'\''");
        fs_err::write(&config, format!("[default]\nregion = {}\ncredential_process = cat '{quoted}'\n", aws.region()))?;
        write(&keys, &file)?;
        set("AWS_CONFIG_FILE", config.as_ref());
        set("AWS_SHARED_CREDENTIALS_FILE", "/dev/null".as_ref());
        set("AWS_SDK_LOAD_CONFIG", "1".as_ref());
        tasks.spawn(role.refresh(file, self.host.role_refresh, self.log().clone()));
        Ok(tasks)
    }
}

impl Role {
    pub(crate) async fn keys(&self) -> Result<Credentials, StoreError> {
        let keys = self.aws.assume_role(&self.arn, self.lease.run.id.as_str()).await?;
        self.lease.conceal([keys.secret_access_key()].into_iter().chain(keys.session_token()).map(str::to_owned));
        Ok(keys)
    }

    async fn refresh(self, file: PathBuf, period: Duration, log: Log) {
        loop {
            tokio::time::sleep(period).await;
            let renew = || async { write(&self.keys().await?, &file) };
            let warn = |error: &_, _| {
                log.say(LineKind::Warning, format!("Warning: the role's keys were not renewed: {error}"))
            };
            let _ = renew.retry(every(RETRY_EVERY)).notify(warn).await;
        }
    }
}

fn write(keys: &Credentials, file: &Path) -> Result<(), StoreError> {
    let answer = serde_json::json!({
        "Version": 1,
        "AccessKeyId": keys.access_key_id(),
        "SecretAccessKey": keys.secret_access_key(),
        "SessionToken": keys.session_token(),
        "Expiration": keys.expiry().and_then(|time| Timestamp::try_from(time).ok()).map(|time| format!("{time:.0}")),
    });
    copy_atomically(answer.to_string().as_bytes(), file)
        .map_err(|error| StoreError::unavailable("save the role's keys", error))
}
