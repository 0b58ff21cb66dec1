//! An apply's write-ahead journal, stored as numbered chunks, and what is made of it after a crash.

use std::collections::BTreeSet;

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{InFlight, RunId, Unrecorded};
use furrow_store::Bucket;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, HeldLease, Result, layout};

impl HeldLease {
    /// `first` is how many records came before these. Each chunk must be stored before the next.
    pub async fn store_journal_chunk(&self, first: usize, records: &[impl Serialize]) -> Result<()> {
        self.views().write(&format!("{}{first:010}", layout::journal(&self.run.id)), &records).await
    }

    pub async fn journal<Record: DeserializeOwned>(&self) -> Result<Vec<Record>> {
        let keys = self.port.objects().list(Bucket::State, &layout::journal(&self.run.id), None, usize::MAX).await?;
        let read = async |key: String| self.views().read::<Vec<Record>>(&key).await;
        stream::iter(keys).map(read).buffered(32).try_concat().await
    }

    /// What the state still lacks of a lost run's journal.
    pub async fn pending_repair<Repair: DeserializeOwned>(&self, run: &RunId) -> Result<Option<Repair>> {
        self.views().optional(&layout::pending_repair(run)).await
    }

    pub async fn keep_repair(&self, repair: &impl Serialize) -> Result<()> {
        self.views().write(&layout::pending_repair(&self.run.id), repair).await
    }

    /// Returns whether the current state leaves anything unrecorded, given that.
    pub async fn store_in_flight(&self, mut in_flight: InFlight) -> Result<bool> {
        for Unrecorded { address, id, .. } in &mut in_flight.creations {
            *address = self.redact_change(&PlannedChange { address: address.clone(), ..Default::default() }).address;
            id.take_if(|id| self.masker().mask(id) != *id);
        }
        self.save_real_names().await?;
        self.views().write(&layout::in_flight(&self.run.id), &in_flight).await?;
        Ok(!self.unconfirmed(&self.run.id).await?.is_empty())
    }

    /// The planned creations of this run, or an earlier one, that the current state does not show.
    pub async fn unconfirmed(&self, run: &RunId) -> Result<Vec<Unrecorded>> {
        let run = self.port.run(run).await?;
        let before = match self.port.state_version(run.planned_version()).await {
            Err(Error::Refused(_)) => None,
            found => Some(found?),
        };
        self.views().unconfirmed(&run, before, self.state_version().await?).await
    }

    /// The broker takes it even when the lease is gone, which is when it is worth most.
    pub async fn keep_errored_state(&self, bytes: Vec<u8>) -> Result<()> {
        let objects = self.port.objects();
        objects.put(Bucket::State, &layout::errored_state(&self.run.id), bytes).await?;
        Ok(objects.put(Bucket::State, &layout::errored_mark(&self.run.id), Vec::new()).await?)
    }

    pub async fn store_settled(&self, addresses: &BTreeSet<String>) -> Result<()> {
        self.views().write(&layout::settled(&self.run.id), addresses).await
    }
}
