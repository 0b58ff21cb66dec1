//! What a lost apply left unrecorded, and how much of it has been settled since.
//!
//! The list is worked out on each reading from objects that never change, so a crash cannot lose or delay it.

use std::collections::BTreeSet;

use furrow_shared::name::RunId;
use furrow_shared::run::Run;
use furrow_shared::status::Status;
use furrow_shared::tfstate::Resource;
use furrow_shared::unrecorded::{self, Progress, Unrecorded};
use furrow_shared::workspace::{Hold, StateVersion};
use furrow_store::Bucket;

use crate::{Ledger, Result, Tenure, layout};

/// Stands among the settled addresses for the state that the backend refused.
pub const KEPT_STATE: &str = "(kept state)";

impl Ledger {
    /// What the state did not confirm when the run ended. Empty unless its end held the workspace.
    pub async fn unrecorded(&self, run: &Run) -> Result<Vec<Unrecorded>> {
        let failed_in_apply = run.status == Status::Failed && run.step(Status::Applying).is_some();
        if run.status != Status::Lost && !(failed_in_apply && self.has_errored_state(&run.id).await?) {
            return Ok(Vec::new());
        }
        self.unconfirmed(run, &self.resources_at(run, run.state_version.unwrap_or_default()).await?).await
    }

    /// What neither `state` confirms nor an earlier recovery has settled.
    pub async fn outstanding(&self, hold: &Hold, state: Option<&StateVersion>) -> Result<Vec<Unrecorded>> {
        let run = self.run(&hold.run).await?;
        let mut outstanding = self.unconfirmed(&run, &self.resources(&run.workspace, state).await?).await?;
        let settled = self.settled(hold).await?;
        outstanding.retain(|unrecorded| !settled.contains(&unrecorded.address));
        Ok(outstanding)
    }

    /// The addresses that have been imported or dismissed.
    pub async fn settled(&self, hold: &Hold) -> Result<BTreeSet<String>> {
        match &hold.settled_by {
            Some(recovery) => self.read_view(&layout::settled(recovery)).await,
            None => Ok(BTreeSet::new()),
        }
    }

    /// A kept state that has been neither accepted nor discarded.
    pub async fn has_open_errored_state(&self, hold: &Hold) -> Result<bool> {
        Ok(self.has_errored_state(&hold.run).await? && !self.settled(hold).await?.contains(KEPT_STATE))
    }

    async fn has_errored_state(&self, run: &RunId) -> Result<bool> {
        Ok(self.objects().size(Bucket::State, &layout::errored_mark(run)).await?.is_some())
    }

    pub(crate) async fn unconfirmed(&self, run: &Run, after: &[Resource]) -> Result<Vec<Unrecorded>> {
        let before = self.resources_at(run, run.plan.as_ref().map_or(0, |plan| plan.state_version)).await?;
        let planned = self.planned_changes(run).await?;
        let mut found = unrecorded::find(&planned, &self.whole_log(&run.id).await?, &before, after);
        if let Some(in_flight) = self.in_flight(&run.id).await? {
            found = in_flight.narrow(&planned, found);
        }
        let is_behind = run.journal_is_behind
            || (run.marks_its_log
                && self.objects().size(Bucket::State, &layout::current_log_mark(&run.id)).await?.is_none());
        let unseen = found.iter_mut().filter(|object| is_behind && object.progress == Progress::NotSeen);
        unseen.for_each(|object| object.progress = Progress::Begun);
        Ok(found)
    }

    async fn resources_at(&self, run: &Run, version: u64) -> Result<Vec<Resource>> {
        // There is no version 0, and an old one may have been pruned.
        let state: Option<StateVersion> = self.read(&layout::state_version(&run.workspace, version)).await?;
        self.resources(&run.workspace, state.as_ref()).await
    }
}

impl Tenure {
    /// Needs no lease: it points nothing at the state, and is worth keeping most of all when the lease is gone.
    pub async fn keep_errored_state(&self, bytes: Vec<u8>) -> Result<()> {
        let objects = self.ledger.objects();
        objects.put(Bucket::State, &layout::errored_state(&self.run.id), bytes).await?;
        Ok(objects.put(Bucket::State, &layout::errored_mark(&self.run.id), Vec::new()).await?)
    }

    pub async fn store_settled(&self, addresses: &BTreeSet<String>) -> Result<()> {
        self.ledger.write_view(&layout::settled(&self.run.id), addresses).await
    }
}
