use furrow_render::upload::Renderer;
use furrow_shared::model::Site;

fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        let creates_workspaces = std::env::var("FURROW_UPLOADS_CREATE_WORKSPACES").as_deref() != Ok("false");
        furrow_lambda::serve(async |invocation| {
            let site = Site { account: invocation.account, region: aws.region().to_owned() };
            let renderer = Renderer { ledger: &ledger, site, creates_workspaces };
            for notice in furrow_lambda::events::notices_of_any_trigger(&invocation.event)? {
                renderer.handle(&notice).await?;
            }
            Ok(serde_json::json!({}))
        })
        .await
    })
}
