use furrow_control::Controller;
use furrow_lambda::{InvocationError, http};
use furrow_shared::model::Site;

fn main() -> std::process::ExitCode {
    furrow_policy::serve_if_asked();
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |invocation| {
            // A direct invocation has no caller, and every change is recorded with one.
            if !http::is_request(&invocation.event) {
                return Err(InvocationError::bad_event("control answers only the API"));
            }
            let site = Site { account: invocation.account, region: aws.region().to_owned() };
            http::answer(Controller { ledger: ledger.clone(), site }, invocation.event).await
        })
        .await
    })
}
