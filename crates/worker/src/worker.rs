//! A worker, and the frame around each job that it takes.

use std::path::Path;
use std::process::ExitCode;

use furrow_engine::Scratch;
use furrow_ledger::{Claim, Error, Ledger};
use furrow_shared::model::{Delivery, Phase, RunId};
use furrow_shared::rules::{Claimant, Outcome};
use furrow_store::StoreError;
use furrow_store::aws::{Aws, Resources};
use tracing::Instrument;

use crate::host::variable;
use crate::{Host, Launch, Result, Session};

/// The trusted half of a worker. It takes the lease, and gives a job only the [`Session`] of that one run.
pub struct Worker {
    pub(crate) ledger: Ledger,
    pub(crate) host: Host,
    build_project: Option<String>,
}

impl Worker {
    pub fn embedded(ledger: Ledger, home: &Path) -> Result<Self, StoreError> {
        Ok(Self { ledger, host: Host::new(&home.join("work"), None)?, build_project: None })
    }

    async fn on_stack() -> Result<Self, StoreError> {
        let aws = Aws::from_environment().await?;
        let ledger = Ledger::new(aws.store(&Resources::from_environment()?));
        let host = Host::new(variable("FURROW_WORK_DIR").as_deref().unwrap_or("/tmp/furrow").as_ref(), Some(aws))?;
        Ok(Self { ledger, host, build_project: variable("FURROW_BUILD_PROJECT") })
    }

    /// Handles one message of the queue of `phase`.
    pub async fn handle(
        &self,
        phase: Phase,
        delivery: &Delivery,
        launch: &Launch,
        job: impl Job,
    ) -> furrow_ledger::Result<()> {
        match self.ledger.inbox().receive(phase, delivery).await? {
            Some(run) => self.work(phase, &run, launch, job).await,
            None => Ok(()),
        }
    }

    /// Does `job` under the lease, if the run needs that now and the workspace is free.
    pub async fn work(&self, phase: Phase, run: &RunId, launch: &Launch, job: impl Job) -> furrow_ledger::Result<()> {
        let claimant = Claimant {
            phase,
            holder: format!("{phase} worker {}", std::process::id()),
            lease_time: self.host.lease_time,
            can_hand_over: self.build_project.is_some() && launch.token.is_none(),
            token: launch.token.clone(),
        };
        let span = tracing::info_span!("run", workspace = %run.workspace(), %run, %phase);
        let work = async {
            let asked_at = self.ledger.clock().now();
            let lease = match self.ledger.runs().claim(run, &claimant).await? {
                Claim::Nothing => return Ok(()),
                Claim::HandOver { token } => return self.hand_over(phase, run, &token).await,
                Claim::Held(lease) => *lease,
            };
            let session = Session::start(&self.host, lease, phase, launch, asked_at);
            tokio::task::block_in_place(|| Scratch::clear_abandoned(&self.host.work_root));
            let outcome = job(&session).await.unwrap_or_else(Outcome::from);
            session.store_debug_log().await;
            match session.finish(outcome).await {
                Err(Error::LeaseLost) => tracing::warn!("the lease ran out, so the result was not recorded"),
                other => other?,
            }
            if let Err(error) = self.ledger.index().update(&run.workspace()).await {
                tracing::warn!(%error, "could not index the state; the sweep will");
            }
            Ok(())
        };
        work.instrument(span).await
    }

    async fn hand_over(&self, phase: Phase, run: &RunId, token: &str) -> furrow_ledger::Result<()> {
        let project = self.build_project.as_deref().unwrap_or_default();
        let Err(error) = self.host.aws().await?.start_build(project, phase, run, token).await else {
            tracing::info!("handed over to CodeBuild");
            return Ok(());
        };
        let why = format!(
            "the run needs CodeBuild, but furrow {error}. Nothing was applied. Check the account's build quota and retry, or set `runner=lambda`"
        );
        self.ledger.runs().refuse_handover(run, token, &why).await
    }
}

/// What a worker does once it has the lease.
pub trait Job: AsyncFnOnce(&Session) -> Result<Outcome> {}

impl<F: AsyncFnOnce(&Session) -> Result<Outcome>> Job for F {}

/// The `main` of a worker binary, which is a Lambda function, a CodeBuild command, a guardian or a provider proxy.
pub fn main(phase: Phase, job: impl Job + Copy) -> ExitCode {
    furrow_engine::serve_if_asked();
    furrow_lambda::main(async {
        let worker = Worker::on_stack().await?;
        if std::env::args().nth(1).as_deref() == Some("build") {
            let (run, launch) = Launch::of_build()?;
            return Ok(worker.work(phase, &run, &launch, job).await?);
        }
        furrow_lambda::serve(async |invocation| {
            if let Some(asked) = invocation.event.get("check_up") {
                let workspace = serde_json::from_value::<Option<_>>(asked["workspace"].clone())?;
                return Ok(serde_json::json!(worker.check_up(phase, workspace.as_ref()).await));
            }
            let launch = Launch { deadline: Some(invocation.deadline), token: None };
            for delivery in furrow_lambda::events::deliveries(&invocation.event)? {
                worker.handle(phase, &delivery, &launch, job).await?;
            }
            Ok(serde_json::json!({}))
        })
        .await
    })
}
