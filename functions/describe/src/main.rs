use furrow_api::{Call, Queries, op};
use furrow_describe::Describer;
use furrow_lambda::http;

fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, _) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |invocation| {
            let (describer, event) = (Describer(ledger.clone()), invocation.event);
            if http::is_request(&event) {
                return http::answer(describer, event).await;
            }
            let fields = event.as_object().cloned().unwrap_or_default();
            let call = Call::named(op::QUERIES, event["query"].as_str().unwrap_or_default(), fields);
            Ok(furrow_api::outcome(async { describer.dispatch(&call?).await }.await).1)
        })
        .await
    })
}
