use furrow_shared::model::{Site, SyncMessage};
use furrow_sync::Syncer;

fn main() -> std::process::ExitCode {
    furrow_lambda::main(async {
        let (ledger, aws) = furrow_lambda::connect().await?;
        furrow_lambda::serve(async |invocation| {
            let site = Site { account: invocation.account, region: aws.region().to_owned() };
            let syncer = Syncer { ledger: &ledger, site, confines_runs: true, say: &|line| tracing::info!("{line}") };
            for delivery in furrow_lambda::events::deliveries(&invocation.event)? {
                let Ok(SyncMessage { connection, poll }) = serde_json::from_str(&delivery.body) else { continue };
                // A message that failed would hold its repository up until it came round again. The sweep sends another.
                if let Err(error) = syncer.sync(&connection, poll).await {
                    tracing::error!(%error, %connection, "could not sync");
                }
            }
            Ok(serde_json::json!({}))
        })
        .await
    })
}
