//! A Lambda function, a CodeBuild command, a guardian or a provider proxy.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use furrow_lambda::{InvocationError, optional, required};
use furrow_ledger::{BrokerCall, Remote, Wire};
use furrow_shared::model::Ticket;
use furrow_store::aws::{Aws, Function};
use furrow_worker::{Host, Launch, holder};
use serde_json::{Value, json};

#[derive(Clone)]
struct BrokerFunction(Function, Aws);

#[async_trait]
impl Wire for BrokerFunction {
    async fn send(&self, call: &BrokerCall) -> furrow_store::Result<Vec<u8>> {
        self.0.invoke(call).await
    }

    fn aws(&self) -> &Aws {
        &self.1
    }
}

fn main() -> std::process::ExitCode {
    furrow_engine::serve_if_asked();
    furrow_lambda::main(async {
        let aws = Aws::from_environment().await?;
        let broker = BrokerFunction(aws.function(&required("FURROW_BROKER")?), aws.clone());
        let host = Host::on_stack(aws)?;
        if std::env::args().nth(1).as_deref() != Some("build") {
            return furrow_lambda::serve(async |call| run(&host, &broker, call.event, Some(call.deadline)).await).await;
        }
        let [run_id, phase, token] = ["FURROW_RUN", "FURROW_PHASE", "FURROW_TOKEN"].map(required);
        run(&host, &broker, json!({"run": run_id?, "phase": phase?, "token": token?}), None).await.map(drop)
    })
}

/// A build learns its deadline only from the broker.
async fn run(
    host: &Host,
    broker: &BrokerFunction,
    ticket: Value,
    deadline: Option<SystemTime>,
) -> Result<Value, InvocationError> {
    let ticket: Ticket = serde_json::from_value(ticket).map_err(InvocationError::bad_event)?;
    let (phase, asked_at, build) = (ticket.phase, SystemTime::now(), optional("CODEBUILD_BUILD_ID"));
    if let Some(lease) = Remote::claim(broker.clone(), ticket, holder(phase), build).await? {
        let deadline = deadline.or_else(|| end_of_build(lease.build_timeout));
        furrow_runner::work(host, lease, Launch { phase, deadline }, asked_at).await?;
    }
    Ok(json!({}))
}

/// The build's clock started before its image was pulled.
fn end_of_build(timeout: Option<Duration>) -> Option<SystemTime> {
    let number = |name| optional(name)?.parse().ok();
    let started = number("CODEBUILD_START_TIME").map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis));
    let timeout = timeout.or_else(|| Some(Duration::from_secs(60 * number("FURROW_BUILD_MINUTES")?)))?;
    Some(started.unwrap_or_else(SystemTime::now) + timeout)
}
