//! Brings the state up to the journal, after an apply that did not end in good order.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use furrow_engine::Directory;
use furrow_journal::{Record, Repair};
use furrow_shared::model::{InFlight, SavedPlan, StateHome};
use furrow_shared::rules::{Outcome, WORKER_DIED};
use furrow_worker::{Files, Initialised, JobError, Result, Session};
use tokio::task::block_in_place;

/// The apply whose state is to be repaired.
pub struct Repairer<'a> {
    pub session: &'a Session<'a>,
    pub plan: &'a SavedPlan,
}

impl Repairer<'_> {
    /// For a run whose worker died. It starts no engine, and needs no credentials.
    pub async fn after_death(&self, sha256: &str) -> Outcome {
        let Self { session, plan } = self;
        let attempt = || async {
            let release = session.release(session.lease.run.release.as_ref(), plan.state_home).await?;
            let directory =
                session.unpack(Files::Snapshot { release: release.as_ref(), fence: plan.fence, sha256 }).await?;
            // The new state's views must be masked as the apply's would have been.
            session.instances().await?;
            session.conceal_variables(&directory, release.as_ref()).await?;
            self.repair(&directory, &session.lease.journal().await?, false).await
        };
        self.conclude(WORKER_DIED, attempt).await
    }

    /// `attempt` tells whether nothing is left for `recover`.
    pub async fn conclude<F: Future<Output = Result<bool>>>(&self, why: &str, attempt: impl Fn() -> F) -> Outcome {
        let warn =
            |error: &JobError| self.session.warn(format!("the state could not be repaired from the journal: {error}"));
        let pauses = ConstantBuilder::new().with_delay(Duration::from_secs(2)).with_max_times(2);
        match (|| async { attempt().await.inspect_err(warn) }).retry(pauses).await {
            Ok(true) => Outcome::Repaired(why.to_owned()),
            _ => Outcome::Lost(why.to_owned()),
        }
    }

    /// `has_built_ins` says that the engine wrote its last state, although a provider did not answer.
    pub async fn repair(&self, directory: &Directory, records: &[Record], has_built_ins: bool) -> Result<bool> {
        let Self { session, plan } = self;
        let repair = block_in_place(|| directory.repair(records, &plan.engine.release()))?;
        // A backend of the user's needs the engine, and may still hold the dead one's lock.
        let is_published = plan.state_home == StateHome::Managed && write(session, &repair, None).await.is_ok();
        if !is_published {
            session.lease.keep_repair(&repair).await?;
        }
        session.say(match is_published {
            true => "The state now has every change that the journal has",
            false => "The journal's changes are kept, and `furrow recover` writes them to the state",
        });
        let in_flight = InFlight { creations: repair.in_flight, has_built_ins };
        Ok(!session.lease.store_in_flight(in_flight).await? && is_published)
    }
}

/// Writes the repaired state. `bench` is needed for a backend of the user's.
pub async fn write(session: &Session<'_>, repair: &Repair, bench: Option<&Initialised<'_>>) -> Result<()> {
    let own = bench.filter(|bench| bench.home == StateHome::Own);
    let stored = match own {
        Some(bench) => bench.pull_state().await?.map(|(_, bytes)| bytes),
        None => session.lease.state().await?,
    };
    let repaired = block_in_place(|| repair.onto(stored.as_deref()))
        .map_err(|error| JobError::failed(format!("the state cannot be read at line {}", error.line())))?;
    match (repaired, own) {
        (Some(state), Some(bench)) => bench.push_state(&state, false).await,
        (Some(state), None) => Ok(session.lease.publish_state(state).await?),
        (None, _) => Ok(()),
    }
}
