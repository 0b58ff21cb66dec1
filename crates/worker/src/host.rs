//! The machine that a worker runs on, and the terms on which it was started.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_shared::model::RunId;
use furrow_store::aws::Aws;
use furrow_store::{Objects, StoreError};
use furrow_tools::{Cache, Limits};
use tokio::sync::OnceCell;

use crate::Result;

const LEASE_TIME: Duration = Duration::from_secs(60);
/// Keys last an hour, and some SDKs ask for new ones a quarter of an hour early.
const ROLE_REFRESH: Duration = Duration::from_secs(20 * 60);

pub(crate) struct Host {
    pub work_root: PathBuf,
    pub mirror: Option<PathBuf>,
    /// Outside `work_root`, whose unlocked folders are cleared.
    cache_folder: PathBuf,
    cache_limits: Limits,
    pub lease_time: Duration,
    pub role_refresh: Duration,
    /// On a stack the engine must not get the worker's environment.
    pub is_isolated: bool,
    aws: OnceCell<Aws>,
}

impl Host {
    /// `stack` is the AWS configuration of a stack's function.
    pub fn new(work_root: &Path, stack: Option<Aws>) -> Result<Self, StoreError> {
        let unusable = |error| StoreError::unavailable("find a folder", error);
        let mirror = variable("FURROW_PROVIDER_MIRROR").map(fs_err::canonicalize).transpose();
        let beside_the_work = || work_root.components().as_path().with_added_extension("tools");
        let cache_folder = variable("FURROW_CACHE_DIR").map_or_else(beside_the_work, PathBuf::from);
        let disk = number("FURROW_CACHE_MB")?.map_or(Limits::default().disk, |limit| u64::from(limit) << 20);
        fs_err::create_dir_all(work_root).map_err(unusable)?;
        Ok(Self {
            cache_folder: std::path::absolute(cache_folder).map_err(unusable)?,
            cache_limits: Limits { disk, ..Limits::default() },
            work_root: fs_err::canonicalize(work_root).map_err(unusable)?,
            mirror: mirror
                .map_err(|why| StoreError::Misconfigured(format!("FURROW_PROVIDER_MIRROR is wrong: {why}")))?,
            lease_time: seconds("FURROW_LEASE_SECONDS")?.unwrap_or(LEASE_TIME),
            role_refresh: seconds("FURROW_ROLE_REFRESH_SECONDS")?.unwrap_or(ROLE_REFRESH),
            is_isolated: stack.is_some(),
            aws: OnceCell::new_with(stack),
        })
    }

    pub fn cache<'a>(&self, objects: &'a dyn Objects) -> Cache<'a> {
        Cache::new(objects, &self.cache_folder, self.cache_limits)
    }

    /// The embedded home needs AWS only for some settings, so it looks for it only then.
    pub async fn aws(&self) -> Result<&Aws, StoreError> {
        self.aws.get_or_try_init(Aws::from_environment).await
    }
}

/// The terms on which a worker was started.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// When the platform will kill it.
    pub deadline: Option<SystemTime>,
    /// Set in a build.
    pub token: Option<String>,
}

impl Launch {
    /// The run that this build was started for, and its terms.
    pub fn of_build() -> furrow_ledger::Result<(RunId, Self)> {
        let (Some(run), token @ Some(_)) = (variable("FURROW_RUN"), variable("FURROW_TOKEN")) else {
            let message = "a build needs FURROW_RUN and FURROW_TOKEN; a worker starts it";
            return Err(StoreError::Misconfigured(message.into()).into());
        };
        // The build's clock started before its image was pulled.
        let started = variable("CODEBUILD_START_TIME").and_then(|text| text.parse().ok());
        let started =
            started.map_or_else(SystemTime::now, |millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis));
        let deadline =
            number("FURROW_BUILD_MINUTES")?.map(|minutes| started + Duration::from_secs(u64::from(minutes) * 60));
        Ok((run.parse()?, Self { deadline, token }))
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn number(name: &str) -> Result<Option<u32>, StoreError> {
    let parse = |text: String| text.parse().ok().filter(|number| *number > 0).ok_or(text);
    let parsed = variable(name).map(parse).transpose();
    parsed.map_err(|text| StoreError::Misconfigured(format!("{name} must be a whole number above 0, not {text:?}")))
}

fn seconds(name: &str) -> Result<Option<Duration>, StoreError> {
    Ok(number(name)?.map(|seconds| Duration::from_secs(seconds.into())))
}
