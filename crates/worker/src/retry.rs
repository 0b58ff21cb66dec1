//! Trying again, for writes that a worker must not give up on.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio::time::timeout;

const ATTEMPT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(200);

/// With no limit to the number of tries.
pub(crate) fn every(pause: Duration) -> ConstantBuilder {
    ConstantBuilder::new().with_delay(pause).without_max_times()
}

/// Returns only once `store` has succeeded. An attempt that hangs gives way to the next.
pub async fn until_stored<F: Future<Output = furrow_ledger::Result<()>>>(what: &str, store: impl Fn() -> F) {
    let attempt =
        || async { timeout(ATTEMPT, store()).await.map_err(|late| late.to_string())?.map_err(|why| why.to_string()) };
    let _ = attempt.retry(every(PAUSE)).notify(|failure, _| tracing::warn!(failure, "could not store {what}")).await;
}
