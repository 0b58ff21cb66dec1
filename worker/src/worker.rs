//! A worker, and the frame around each job that it takes.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_engine::Scratch;
use furrow_runs::{Claim, Claimant, Error, Ledger, Outcome};
use furrow_shared::job::Delivery;
use furrow_shared::name::RunId;
use furrow_shared::run::Phase;
use furrow_store::StoreError;
use furrow_store::aws::{Aws, Resources};
use furrow_tools::{Cache, Limits};
use tokio::sync::OnceCell;
use tracing::Instrument;

use crate::Session;

const LEASE_TIME: Duration = Duration::from_secs(60);

pub struct Worker {
    pub ledger: Ledger,
    pub(crate) work_root: PathBuf,
    pub(crate) mirror: Option<PathBuf>,
    /// Outside `work_root`, whose unlocked folders are cleared.
    cache_folder: PathBuf,
    cache_limits: Limits,
    pub(crate) lease_time: Duration,
    pub(crate) role_refresh: Duration,
    /// On a stack the engine must not get the worker's environment.
    pub(crate) is_isolated: bool,
    build_project: Option<String>,
    aws: OnceCell<Aws>,
}

/// The terms on which a worker was started.
#[derive(Clone, Debug, Default)]
pub struct Shift {
    /// When the platform will kill it.
    pub deadline: Option<SystemTime>,
    /// Set in a build.
    pub token: Option<String>,
}

fn variable(name: &str) -> Option<String> {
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

impl Shift {
    /// The run that this build was started for, and its terms.
    pub fn of_build() -> furrow_runs::Result<(RunId, Self)> {
        let (Some(run), token @ Some(_)) = (variable("FURROW_RUN"), variable("FURROW_TOKEN")) else {
            return Err(StoreError::Misconfigured(
                "a build needs FURROW_RUN and FURROW_TOKEN; a worker starts it".into(),
            )
            .into());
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

impl Worker {
    pub fn embedded(ledger: Ledger, home: &Path) -> Result<Self, StoreError> {
        Self::new(ledger, &home.join("work"))
    }

    pub async fn on_stack() -> Result<Self, StoreError> {
        let aws = Aws::from_environment().await?;
        let ledger = Ledger::new(aws.store(&Resources::from_environment()?));
        let worker =
            Self::new(ledger, Path::new(&variable("FURROW_WORK_DIR").unwrap_or_else(|| "/tmp/furrow".into())))?;
        Ok(Self {
            is_isolated: true,
            build_project: variable("FURROW_BUILD_PROJECT"),
            aws: OnceCell::from(aws),
            ..worker
        })
    }

    fn new(ledger: Ledger, work_root: &Path) -> Result<Self, StoreError> {
        let unusable = |error| StoreError::unavailable("find a folder", error);
        let mirror = variable("FURROW_PROVIDER_MIRROR").map(fs_err::canonicalize).transpose();
        let beside_the_work = || work_root.components().as_path().with_added_extension("tools");
        let cache_folder = variable("FURROW_CACHE_DIR").map_or_else(beside_the_work, PathBuf::from);
        let disk = number("FURROW_CACHE_MB")?.map_or(Limits::default().disk, |limit| u64::from(limit) << 20);
        Ok(Self {
            ledger,
            cache_folder: std::path::absolute(cache_folder).map_err(unusable)?,
            cache_limits: Limits { disk, ..Limits::default() },
            work_root: fs_err::create_dir_all(work_root)
                .and_then(|()| fs_err::canonicalize(work_root))
                .map_err(unusable)?,
            mirror: mirror
                .map_err(|error| StoreError::Misconfigured(format!("FURROW_PROVIDER_MIRROR is wrong: {error}")))?,
            lease_time: seconds("FURROW_LEASE_SECONDS")?.unwrap_or(LEASE_TIME),
            role_refresh: seconds("FURROW_ROLE_REFRESH_SECONDS")?.unwrap_or(crate::credentials::REFRESH_EVERY),
            is_isolated: false,
            build_project: None,
            aws: OnceCell::new(),
        })
    }

    pub(crate) fn cache(&self) -> Cache<'_> {
        Cache::new(self.ledger.objects(), &self.cache_folder, self.cache_limits)
    }

    /// The embedded home needs AWS only for some settings, so it looks for it only then.
    pub async fn aws(&self) -> Result<&Aws, StoreError> {
        self.aws.get_or_try_init(Aws::from_environment).await
    }

    /// Handles one message of the queue of `phase`.
    pub async fn handle(
        &self,
        phase: Phase,
        delivery: &Delivery,
        shift: &Shift,
        job: impl Job,
    ) -> furrow_runs::Result<()> {
        match self.ledger.receive(phase, delivery).await? {
            Some(run) => self.work(phase, &run, shift, job).await,
            None => Ok(()),
        }
    }

    /// Does `job` under the lease, if the run needs that now and the workspace is free.
    pub async fn work(&self, phase: Phase, run: &RunId, shift: &Shift, job: impl Job) -> furrow_runs::Result<()> {
        let claimant = Claimant {
            phase,
            holder: format!("{phase} worker {}", std::process::id()),
            lease_time: self.lease_time,
            can_hand_over: self.build_project.is_some() && shift.token.is_none(),
            token: shift.token.clone(),
        };
        let span = tracing::info_span!("run", workspace = %run.workspace(), %run, %phase);
        let work = async {
            let asked_at = self.ledger.clock().now();
            let tenure = match self.ledger.claim(run, &claimant).await? {
                Claim::Nothing => return Ok(()),
                Claim::HandOver { token } => return self.hand_over(phase, run, &token).await,
                Claim::Held(tenure) => *tenure,
            };
            let session = Session::start(self, tenure, phase, shift, asked_at);
            tokio::task::block_in_place(|| Scratch::clear_abandoned(&self.work_root));
            let outcome = job(&session).await.unwrap_or_else(|halt| *halt.0);
            session.store_debug_log().await;
            match session.finish(outcome).await {
                Err(Error::LeaseLost) => tracing::warn!("the lease ran out, so the result was not recorded"),
                other => other?,
            }
            if let Err(error) = self.ledger.index(&run.workspace()).await {
                tracing::warn!(%error, "could not index the state; the sweep will");
            }
            Ok(())
        };
        work.instrument(span).await
    }

    async fn hand_over(&self, phase: Phase, run: &RunId, token: &str) -> furrow_runs::Result<()> {
        let project = self.build_project.as_deref().unwrap_or_default();
        let Err(error) = self.aws().await?.start_build(project, phase, run, token).await else {
            tracing::info!("handed over to CodeBuild");
            return Ok(());
        };
        let why = format!(
            "the run needs CodeBuild, but furrow {error}. Nothing was applied. Check the account's build quota and retry, or set `runner=lambda`"
        );
        self.ledger.refuse_handover(run, token, &why).await
    }
}

/// What a worker does once it has the lease.
pub trait Job: AsyncFnOnce(&Session) -> crate::Result<Outcome> {}

impl<F: AsyncFnOnce(&Session) -> crate::Result<Outcome>> Job for F {}
