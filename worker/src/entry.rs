//! The `main` of a worker binary, which is a Lambda function, a CodeBuild command, a guardian or a provider proxy.

use std::process::ExitCode;

use furrow_shared::run::Phase;

use crate::{Job, Shift, Worker};

pub fn main(phase: Phase, job: impl Job + Copy) -> ExitCode {
    furrow_engine::serve_if_asked();
    furrow_lambda::main(async {
        let worker = Worker::on_stack().await?;
        if std::env::args().nth(1).as_deref() == Some("build") {
            let (run, shift) = Shift::of_build()?;
            return Ok(worker.work(phase, &run, &shift, job).await?);
        }
        furrow_lambda::serve(async |invocation| {
            if let Some(asked) = invocation.event.get("check_up") {
                let workspace = furrow_lambda::http::parse::<Option<_>>(&asked["workspace"])?;
                return Ok(serde_json::json!(worker.check_up(phase, workspace.as_ref()).await));
            }
            let shift = Shift { deadline: Some(invocation.deadline), token: None };
            for delivery in furrow_lambda::sqs::deliveries(&invocation.event)? {
                worker.handle(phase, &delivery, &shift, job).await?;
            }
            Ok(serde_json::json!({}))
        })
        .await
    })
}
