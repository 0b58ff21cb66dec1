use furrow_api::{Call, Service, op};
use furrow_describe::Describer;
use furrow_lambda::http;
use furrow_shared::model::Principal;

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
            // Lambda names no caller. Only the policies for the whole stack allow this way in.
            Ok(furrow_api::outcome(async { describer.call(&Principal::named("unknown"), call?).await }.await).1)
        })
        .await
    })
}
