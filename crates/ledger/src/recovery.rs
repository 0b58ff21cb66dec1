//! What a lost apply left unrecorded, and how much of it has been settled since.
//!
//! The list is worked out on each reading from objects that never change, so a crash cannot lose or delay it.

use std::collections::BTreeSet;

use furrow_shared::model::{Hold, InFlight, Progress, Run, RunId, StateVersion, Status, Unrecorded, find_unrecorded};

use crate::ledger::Runs;
use crate::{Result, Views, layout};

/// Stands among the settled addresses for the state that the backend refused.
pub const KEPT_STATE: &str = "(kept state)";

impl Runs<'_> {
    /// What the state did not confirm when the run ended. Empty unless its end held the workspace.
    pub async fn unrecorded(self, run: &Run) -> Result<Vec<Unrecorded>> {
        let (views, states) = (self.ledger.views(), self.ledger.states());
        let failed_in_apply = run.status == Status::Failed && run.step(Status::Applying).is_some();
        if run.status != Status::Lost && !(failed_in_apply && views.has_errored_state(&run.id).await?) {
            return Ok(Vec::new());
        }
        let after = states.find(&run.workspace, run.state_version.unwrap_or_default()).await?;
        views.unconfirmed(run, states.find(&run.workspace, run.planned_version()).await?, after).await
    }

    /// What neither `state` confirms nor an earlier recovery has settled.
    pub async fn outstanding(self, hold: &Hold, state: Option<StateVersion>) -> Result<Vec<Unrecorded>> {
        let (views, run) = (self.ledger.views(), self.get(&hold.run).await?);
        let before = self.ledger.states().find(&run.workspace, run.planned_version()).await?;
        let (unconfirmed, settled) = (views.unconfirmed(&run, before, state).await?, views.settled(hold).await?);
        Ok(unconfirmed.into_iter().filter(|unrecorded| !settled.contains(&unrecorded.address)).collect())
    }
}

impl Views<'_> {
    /// The addresses that have been imported or dismissed.
    pub async fn settled(self, hold: &Hold) -> Result<BTreeSet<String>> {
        match &hold.settled_by {
            Some(recovery) => self.read(&layout::settled(recovery)).await,
            None => Ok(BTreeSet::new()),
        }
    }

    /// A kept state that has been neither accepted nor discarded.
    pub async fn has_open_errored_state(self, hold: &Hold) -> Result<bool> {
        Ok(self.has_errored_state(&hold.run).await? && !self.settled(hold).await?.contains(KEPT_STATE))
    }

    async fn has_errored_state(self, run: &RunId) -> Result<bool> {
        self.exists(&layout::errored_mark(run)).await
    }

    /// The run's planned creations that `after` does not show. `before` is the state that its plan read.
    pub(crate) async fn unconfirmed(
        self,
        run: &Run,
        before: Option<StateVersion>,
        after: Option<StateVersion>,
    ) -> Result<Vec<Unrecorded>> {
        let before = self.resources(&run.workspace, before.as_ref()).await?;
        let after = self.resources(&run.workspace, after.as_ref()).await?;
        let planned = self.planned_changes(run).await?;
        let mut found = find_unrecorded(&planned, &self.whole_log(&run.id).await?, &before, &after);
        // It is there only if the journal, or the engine's own orderly end, has told.
        if let Some(in_flight) = self.optional::<InFlight>(&layout::in_flight(&run.id)).await? {
            found = in_flight.narrow(&planned, found);
        }
        let is_behind =
            run.journal_is_behind || (run.marks_its_log && !self.exists(&layout::current_log_mark(&run.id)).await?);
        for object in found.iter_mut().filter(|object| is_behind && object.progress == Progress::NotSeen) {
            object.progress = Progress::Begun;
        }
        Ok(found)
    }
}
