//! Gives the engine the keys of the workspace's role, and keeps them fresh in a run that may outlast them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backon::Retryable;
use furrow_engine::environment::Environment;
use furrow_ledger::HeldLease;
use furrow_shared::model::LineKind;
use furrow_store::StoreError;
use furrow_store::aws::RoleKeys;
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

impl Session<'_> {
    /// The keys stay fresh until the returned tasks are dropped.
    pub(crate) async fn assume(&self, arn: &str, scratch: &Path, environment: &mut Environment) -> Result<JoinSet<()>> {
        let (aws, keys) = (self.host.aws().await?, keys_of(&self.lease, arn).await?);
        environment.retain(|name, _| !RIVALS.iter().any(|rival| name == rival));
        if let Some(endpoint) = aws.endpoint() {
            environment.entry("AWS_ENDPOINT_URL".into()).or_insert(endpoint.into());
        }
        let mut set = |name: &str, value: &OsStr| drop(environment.insert(name.into(), value.into()));

        let mut tasks = JoinSet::new();
        if self.budget.is_some_and(|budget| budget < FIXED_KEYS_SUFFICE) {
            set("AWS_ACCESS_KEY_ID", keys.access_key_id.as_ref());
            set("AWS_SECRET_ACCESS_KEY", keys.secret_access_key.0.as_ref());
            set("AWS_SESSION_TOKEN", keys.session_token.0.as_ref());
            set("AWS_SECURITY_TOKEN", keys.session_token.0.as_ref());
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
        tasks.spawn(refresh(self.lease.clone(), arn.to_owned(), file, self.host.role_refresh, self.log().clone()));
        Ok(tasks)
    }
}

/// From here on they are masked.
pub(crate) async fn keys_of(lease: &HeldLease, role: &str) -> Result<RoleKeys> {
    let keys = lease.port.keys(role).await?;
    lease.withhold(vec![keys.secret_access_key.0.clone(), keys.session_token.0.clone()]);
    Ok(keys)
}

async fn refresh(lease: HeldLease, role: String, file: PathBuf, period: Duration, log: Log) {
    loop {
        tokio::time::sleep(period).await;
        let renew = || async { write(&keys_of(&lease, &role).await?, &file) };
        let warn =
            |error: &_, _| log.say(LineKind::Warning, format!("Warning: the role's keys were not renewed: {error}"));
        let _ = renew.retry(every(RETRY_EVERY)).notify(warn).await;
    }
}

fn write(keys: &RoleKeys, file: &Path) -> Result<()> {
    let mut answer = serde_json::json!(keys);
    (answer["Version"], answer["Expiration"]) = (1.into(), format!("{:.0}", keys.expiration).into());
    let written = copy_atomically(answer.to_string().as_bytes(), file);
    Ok(written.map_err(|error| StoreError::unavailable("save the role's keys", error))?)
}
