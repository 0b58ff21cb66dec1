//! The `plan` and `apply` functions. They carry out jobs and start runners, and run nothing that a user wrote.

use std::process::ExitCode;
use std::time::Duration;

use furrow_lambda::{InvocationError, number, optional, required};
use furrow_ledger::Ledger;
use furrow_shared::model::{Finding, Health, Phase, RunId};
use furrow_shared::rules::{Handed, Unstarted};
use furrow_store::aws::{Aws, Function};
use serde_json::{Value, json};
use tracing::Instrument;

use crate::Host;

/// For each of `Concurrency`: a render, a runner of each phase, and a call of the broker's for each of those two.
const INVOCATIONS_PER_SLOT: u32 = 5;

struct Dispatcher {
    phase: Phase,
    ledger: Ledger,
    aws: Aws,
    runner: Function,
    build_project: String,
    slots: u32,
    has_tenants: bool,
    lease_time: Duration,
}

/// The `main` of both.
pub fn dispatch(phase: Phase) -> ExitCode {
    furrow_policy::serve_if_asked();
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        let dispatcher = Dispatcher {
            phase,
            ledger,
            runner: aws.function(&required("FURROW_RUNNER")?),
            aws,
            build_project: required("FURROW_BUILD_PROJECT")?,
            slots: number("FURROW_CONCURRENCY")?.unwrap_or(1),
            has_tenants: optional("FURROW_TENANT_ISOLATION").as_deref() != Some("false"),
            lease_time: furrow_lambda::lease_time()?,
        };
        furrow_lambda::serve(async |invocation| dispatcher.answer(&invocation.event).await).await
    })
}

impl Dispatcher {
    async fn answer(&self, event: &Value) -> Result<Value, InvocationError> {
        if let Some(asked) = event.get("check_up") {
            let workspace = serde_json::from_value::<Option<_>>(asked["workspace"].clone())?;
            let mut findings =
                Host::on_stack(self.aws.clone())?.check_up(&self.ledger, self.phase, workspace.as_ref()).await;
            findings.push(self.check_concurrency().await);
            return Ok(json!(findings));
        }
        for delivery in furrow_lambda::events::deliveries(event)? {
            if let Some(run) = self.ledger.inbox().receive(self.phase, &delivery).await? {
                let span = tracing::info_span!("run", workspace = %run.workspace(), %run, phase = %self.phase);
                self.start_runner(&run).instrument(span).await?;
            }
        }
        Ok(json!({}))
    }

    async fn start_runner(&self, run: &RunId) -> furrow_ledger::Result<()> {
        let (handed, ticket) = self.ledger.runs().hand_over(run, self.phase, self.slots, self.lease_time).await?;
        let (started, runner, advice) = match handed {
            Handed::Nothing | Handed::NoSlot => return Ok(()),
            Handed::ToLambda { tenant } => {
                let started = self.runner.start(&ticket, self.has_tenants.then_some(tenant)).await;
                (started, "a runner", "Check the runner function, and retry")
            }
            Handed::ToCodebuild => {
                let started = self.aws.start_build(&self.build_project, &ticket).await;
                (started, "CodeBuild", "Check the account's build quota and retry, or set `runner=lambda`")
            }
        };
        let Err(error) = started else {
            tracing::info!("handed over to {runner}");
            return Ok(());
        };
        tracing::warn!(%error, "could not hand over to {runner}");
        let why = format!("the run needs {runner}, but furrow {error}. Nothing was applied. {advice}");
        self.ledger.runs().take_back(&ticket, &Unstarted { why, may_pass: error.may_pass() }).await
    }

    /// With too few, the runners leave nothing for the broker, the API and the sweep.
    async fn check_concurrency(&self) -> Finding {
        let needed = self.slots * INVOCATIONS_PER_SLOT;
        match self.aws.lambda_concurrency().await.map(|limit| limit.map(i32::unsigned_abs)) {
            Ok(Some(limit)) if limit < needed => {
                let why = format!(
                    "the account runs {limit} Lambda invocations at once, and Concurrency={} needs {needed}; lower it, or ask AWS for more",
                    self.slots
                );
                Finding::new("concurrency", Health::Problem, why)
            }
            Ok(_) => {
                Finding::new("concurrency", Health::Ok, format!("{} plans and as many applies at once", self.slots))
            }
            Err(error) => Finding::new("concurrency", Health::Warning, error),
        }
    }
}
