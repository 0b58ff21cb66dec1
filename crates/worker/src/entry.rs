//! The `main` of a worker binary, which is a Lambda function, a CodeBuild command, a guardian or a provider proxy.

use std::process::ExitCode;

use furrow_shared::model::Phase;

use crate::{Job, Launch, Worker};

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
            for delivery in furrow_lambda::sqs::deliveries(&invocation.event)? {
                worker.handle(phase, &delivery, &launch, job).await?;
            }
            Ok(serde_json::json!({}))
        })
        .await
    })
}
