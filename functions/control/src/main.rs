use furrow_lambda::http::Request;
use furrow_shared::manifest::Site;

fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |invocation| {
            // A direct invocation has no caller, and every change is recorded with one.
            let request = Request::of(&invocation.event)
                .ok_or_else(|| furrow_lambda::Failure::bad_event("control answers only the API"))?;
            let site = Site { account: invocation.account.clone(), region: aws.region().to_owned() };
            let who = request.caller();
            let work = async { furrow_control::execute(&ledger, &site, &who, request.body("action")?).await };
            Ok(request.answer(work).await)
        })
        .await
    })
}
