use furrow_lambda::http::{self, Request};

fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, _) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |invocation| {
            let request = Request::of(&invocation.event);
            let query =
                request.as_ref().map_or_else(|| http::parse(&invocation.event), |request| request.query("query"));
            let result = async { furrow_describe::answer(&ledger, query?).await };
            Ok(match &request {
                Some(request) => request.answer(result).await,
                None => http::outcome(result.await).1,
            })
        })
        .await
    })
}
