//! The outputs of other workspaces, as trusted code reads them.

use furrow_shared::engine::place::Place;
use furrow_shared::engine::tfstate::{Outputs, State};
use furrow_shared::model::{Run, StateVersion, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::outputs_digest;

use crate::ledger::{Runs, States};
use crate::transaction::Transaction;
use crate::{Error, Result, layout};

/// Of the workspaces that have left one place, or one type of backend.
const PLACES_READ: usize = 100;

impl States<'_> {
    /// Sensitive values included.
    pub(crate) async fn outputs(self, name: &WorkspaceName, state: Option<&StateVersion>) -> Result<Outputs> {
        let Some(state) = state else { return Ok(Outputs::new()) };
        if state.is_encrypted() {
            let why = format!(
                "the state of `{name}` is encrypted, so furrow cannot read its outputs; keep it under state=own, and read it with `terraform_remote_state`"
            );
            return Err(Refusal::conflict(why).into());
        }
        let state = State::parse(&self.ledger.views().state_bytes(name, state).await?);
        Ok(state.map_err(|error| Error::Damaged(error.to_string()))?.contents.unwrap_or_default().outputs)
    }

    /// A workspace whose state was migrated from a place that starts so.
    pub(crate) async fn migrated_from(self, start: &str) -> Result<Option<Workspace>> {
        let range = layout::ascending(layout::FORMER_PLACES, Some(start.to_owned()), PLACES_READ);
        let listed: Vec<(Place, WorkspaceName)> = self.ledger.read_values(&range).await?;
        for (place, name) in listed.iter().take_while(|(place, _)| place.to_string().starts_with(start)) {
            let found = self.ledger.workspaces().find(name).await?;
            if found.as_ref().is_some_and(|found| found.has_abandoned(place)) {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

impl Runs<'_> {
    /// Ends a waiting plan as stale if an output that it read has changed.
    pub(crate) async fn check_pins(self, run: &Run) -> Result<()> {
        let pins = run.edges.iter().filter_map(|(name, edge)| Some((name, edge.pinned.as_ref()?)));
        for (name, pinned) in pins.filter(|_| !run.status.has_ended()) {
            let upstream = self.ledger.workspaces().any(name).await?;
            if upstream.state_version() == pinned.state_version {
                continue;
            }
            let readable = upstream.state.filter(|state| !state.is_encrypted());
            let outputs = self.ledger.states().outputs(name, readable.as_ref()).await?;
            let key = self.ledger.digest_key(&run.workspace).await?;
            if outputs_digest(&key, &outputs, pinned.names.as_ref()) != pinned.digest {
                let end = |change: &mut Transaction| {
                    change.outputs_changed(&run.id, name);
                    Ok(())
                };
                return self.ledger.change(&run.workspace, end).await;
            }
        }
        Ok(())
    }
}
