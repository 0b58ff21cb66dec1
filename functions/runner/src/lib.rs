//! Plans and applies. This is the only part of furrow that runs a user's code, and it reaches storage only by its port.

mod apply;
mod plan;

use std::time::SystemTime;

use furrow_ledger::HeldLease;
use furrow_shared::model::Phase;
use furrow_worker::{Host, Launch};

/// Does what the lease was taken for, and gives it back. `asked_at` is no later than the claim.
pub async fn work(host: &Host, lease: HeldLease, launch: Launch, asked_at: SystemTime) -> furrow_ledger::Result<()> {
    // Boxed, because a whole job inside a command's future nests deeper than the compiler allows.
    match launch.phase {
        Phase::Plan => Box::pin(host.work(lease, launch, asked_at, plan::plan)).await,
        Phase::Apply => Box::pin(host.work(lease, launch, asked_at, apply::apply)).await,
    }
}
