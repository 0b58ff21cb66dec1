//! An apply's write-ahead journal, stored as numbered chunks, and what is made of it after a crash.

use furrow_shared::name::RunId;
use furrow_shared::plan::PlannedChange;
use furrow_shared::unrecorded::{InFlight, Unrecorded};
use furrow_store::Bucket;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Ledger, Result, Tenure, layout};

impl Ledger {
    /// Nothing unless the journal, or the engine's own orderly end, has told.
    pub(crate) async fn in_flight(&self, run: &RunId) -> Result<Option<InFlight>> {
        self.optional_view(&layout::in_flight(run)).await
    }

    /// What the state still lacks of a lost run's journal.
    pub async fn pending_repair<Repair: DeserializeOwned>(&self, run: &RunId) -> Result<Option<Repair>> {
        self.optional_view(&layout::pending_repair(run)).await
    }
}

impl Tenure {
    /// `first` is how many records came before these. Each chunk must be stored before the next.
    pub async fn store_journal_chunk(&self, first: usize, records: &[impl Serialize]) -> Result<()> {
        self.ledger.write_view(&format!("{}{first:010}", layout::journal(&self.run.id)), &records).await
    }

    pub async fn journal<Record: DeserializeOwned>(&self) -> Result<Vec<Record>> {
        let keys = self.ledger.objects().list(Bucket::State, &layout::journal(&self.run.id), None, usize::MAX).await?;
        let read = async |key: String| self.ledger.read_view::<Vec<Record>>(&key).await;
        stream::iter(keys).map(read).buffered(32).try_concat().await
    }

    pub async fn keep_repair(&self, repair: &impl Serialize) -> Result<()> {
        self.ledger.write_view(&layout::pending_repair(&self.run.id), repair).await
    }

    /// Returns whether the current state leaves anything unrecorded, given that.
    pub async fn store_in_flight(&self, mut in_flight: InFlight) -> Result<bool> {
        for Unrecorded { address, id, .. } in &mut in_flight.creations {
            *address = self.redact_change(&PlannedChange { address: address.clone(), ..Default::default() }).address;
            id.take_if(|id| self.masker().mask(id) != *id);
        }
        self.save_real_names().await?;
        self.ledger.write_view(&layout::in_flight(&self.run.id), &in_flight).await?;
        let resources = self.ledger.resources(&self.workspace.name, self.state_version().await?.as_ref()).await?;
        Ok(!self.ledger.unconfirmed(&self.ledger.run(&self.run.id).await?, &resources).await?.is_empty())
    }
}
