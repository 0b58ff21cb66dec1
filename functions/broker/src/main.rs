//! Serves runners, and ends a run whose build failed before it took the lease.

use std::time::Duration;

use furrow_lambda::{InvocationError, required};
use furrow_ledger::{Broker, BrokerCall, Ledger, Request, Stack};
use furrow_shared::model::Ticket;
use furrow_shared::rules::{Unstarted, Update};
use furrow_shared::text::shorten;
use furrow_store::aws::Resources;
use serde_json::{Value, json};
use tracing::Instrument;

/// The sweep goes on from where this stops.
const INDEXING_TIME: Duration = Duration::from_secs(15);

fn main() -> std::process::ExitCode {
    furrow_policy::serve_if_asked();
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        let stack = Stack {
            resources: Resources::from_environment()?,
            plan_role: required("FURROW_PLAN_ROLE")?,
            apply_role: required("FURROW_APPLY_ROLE")?,
        };
        let broker = Broker::new(ledger.clone(), furrow_lambda::lease_time()?).on_stack(aws, stack);
        furrow_lambda::serve(async |invocation| match invocation.event["source"] == "aws.codebuild" {
            true => end_unclaimed(&ledger, &invocation.event["detail"]).await.map(|()| json!({})),
            false => serve(&ledger, &broker, invocation.event).await,
        })
        .await
    })
}

async fn serve(ledger: &Ledger, broker: &Broker, event: Value) -> Result<Value, InvocationError> {
    // The decoder's own message might quote a secret.
    let call: BrokerCall =
        serde_json::from_value(event).map_err(|_| InvocationError::bad_event("not a runner's call"))?;
    let (name, is_last) =
        (call.run.workspace(), matches!(call.request, Request::Update { update: Update::Finish { .. }, .. }));
    let span = tracing::info_span!("run", workspace = %name, run = %call.run);
    let work = async {
        let answer = broker.answer(call).await;
        if is_last && answer.get("Ok").is_some() {
            let _ = tokio::time::timeout(INDEXING_TIME, ledger.index().update_or_warn(&name)).await;
        }
        Ok(answer)
    };
    work.instrument(span).await
}

/// A runner can send such an event too, but only with a token that has not been spent.
async fn end_unclaimed(ledger: &Ledger, build: &Value) -> Result<(), InvocationError> {
    let variables = build["additional-information"]["environment"]["environment-variables"].as_array();
    let of = |name| variables?.iter().find(|variable| variable["name"] == name).map(|variable| &variable["value"]);
    let ticket = json!({"run": of("FURROW_RUN"), "phase": of("FURROW_PHASE"), "token": of("FURROW_TOKEN")});
    // Someone has started the project by hand.
    let Ok(ticket) = serde_json::from_value::<Ticket>(ticket) else { return Ok(()) };
    let [id, status] = ["build-id", "build-status"].map(|key| shorten(build[key].as_str().unwrap_or("?"), 300));
    let why = format!(
        "the build {id} ended as {status} before it took the run, so nothing was applied; see its log, then retry"
    );
    Ok(ledger.runs().take_back(&ticket, &Unstarted { why, may_pass: false }).await?)
}
