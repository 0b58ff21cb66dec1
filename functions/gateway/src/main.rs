fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let router = furrow_gateway::router(furrow_lambda::connect().await?.0);
        furrow_lambda::serve(async |invocation| furrow_lambda::http::answer_by(router.clone(), invocation.event).await)
            .await
    })
}
