fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, _) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |_| Ok(serde_json::json!(furrow_sweep::sweep(&ledger).await?))).await
    })
}
