//! The machine that a worker runs on, and the terms on which it was started.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_lambda::{number, optional, seconds};
use furrow_shared::model::Phase;
use furrow_store::aws::Aws;
use furrow_store::{Objects, StoreError};
use furrow_tools::{Cache, Limits, Mirror};
use tokio::sync::OnceCell;

use crate::Result;

/// Keys last an hour, and some SDKs ask for new ones a quarter of an hour early.
const ROLE_REFRESH: Duration = Duration::from_secs(20 * 60);

const WORK_FOLDER: &str = "work";

pub struct Host {
    pub(crate) work_root: PathBuf,
    pub(crate) mirror: Option<Mirror>,
    /// Outside `work_root`, whose unlocked folders are cleared.
    cache_folder: PathBuf,
    cache_limits: Limits,
    pub(crate) role_refresh: Duration,
    /// On a stack the engine must not get the runner's environment.
    pub(crate) is_isolated: bool,
    /// Lambda and CodeBuild give each runner a disk of its own.
    pub(crate) shares_disk: bool,
    aws: OnceCell<Aws>,
}

impl Host {
    pub fn embedded(home: &Path) -> Result<Self, StoreError> {
        Self::new(&home.join(WORK_FOLDER), None)
    }

    /// What a killed worker left there holds secrets, and no other run may come.
    pub fn clear_embedded(home: &Path) {
        furrow_engine::Scratch::clear_abandoned(&home.join(WORK_FOLDER));
    }

    pub fn on_stack(aws: Aws) -> Result<Self, StoreError> {
        Self::new(optional("FURROW_WORK_DIR").as_deref().unwrap_or("/tmp/furrow").as_ref(), Some(aws))
    }

    fn new(work_root: &Path, stack: Option<Aws>) -> Result<Self, StoreError> {
        let unusable = |error| StoreError::unavailable("find a folder", error);
        let mirrors = [("FURROW_PROVIDER_MIRROR", true), ("FURROW_IMAGE_PROVIDERS", false)];
        let mirror = mirrors.into_iter().find_map(|(name, replaces_registries)| {
            let folder = fs_err::canonicalize(optional(name)?);
            let folder = folder.map_err(|why| StoreError::Misconfigured(format!("{name} is wrong: {why}")));
            Some(folder.map(|folder| Mirror { folder, replaces_registries }))
        });
        let beside_the_work = || work_root.components().as_path().with_added_extension("tools");
        let cache_folder = optional("FURROW_CACHE_DIR").map_or_else(beside_the_work, PathBuf::from);
        let disk = number("FURROW_CACHE_MB")?.map_or(Limits::default().disk, |limit| u64::from(limit) << 20);
        fs_err::create_dir_all(work_root).map_err(unusable)?;
        Ok(Self {
            cache_folder: std::path::absolute(cache_folder).map_err(unusable)?,
            cache_limits: Limits { disk, ..Limits::default() },
            work_root: fs_err::canonicalize(work_root).map_err(unusable)?,
            mirror: mirror.transpose()?,
            role_refresh: seconds("FURROW_ROLE_REFRESH_SECONDS")?.unwrap_or(ROLE_REFRESH),
            is_isolated: stack.is_some(),
            shares_disk: stack.is_none() || optional("FURROW_WORK_DIR").is_some(),
            aws: OnceCell::new_with(stack),
        })
    }

    pub(crate) fn cache<'a>(&self, objects: &'a dyn Objects) -> Cache<'a> {
        Cache::new(objects, &self.cache_folder, self.cache_limits)
    }

    /// The embedded home needs AWS only for some settings, so it looks for it only then.
    pub(crate) async fn aws(&self) -> Result<&Aws, StoreError> {
        self.aws.get_or_try_init(Aws::from_environment).await
    }
}

/// The terms on which a runner was started.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub phase: Phase,
    /// When the platform will kill it.
    pub deadline: Option<SystemTime>,
}

/// How this process is named in a lease.
pub fn holder(phase: Phase) -> String {
    format!("{phase} worker {}", std::process::id())
}
