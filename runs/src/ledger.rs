//! Typed reads of what is stored.

use std::sync::{Arc, OnceLock};

use furrow_shared::Timestamp;
use furrow_shared::clock::{Clock, Uptime};
use furrow_shared::digest::DigestKey;
use furrow_shared::job::JobRecord;
use furrow_shared::name::{JobId, RunId, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::run::Run;
use furrow_shared::workspace::Workspace;
use furrow_store::{Bucket, Expect, Key, Objects, Range, Store, StoreError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::transaction::put;
use crate::{Error, Result, layout};

/// The way to every run, workspace, release and state of one home.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) store: Store,
    digest_key: Arc<OnceLock<DigestKey>>,
}

impl Ledger {
    pub fn new(store: Store) -> Self {
        Self { store, digest_key: Arc::default() }
    }

    /// Whoever needs it first makes it.
    pub async fn digest_key(&self) -> Result<DigestKey> {
        loop {
            if let Some(key) = self.digest_key.get() {
                return Ok(key.clone());
            }
            if let Some(stored) = self.read(&layout::digest_key()).await? {
                return Ok(self.digest_key.get_or_init(|| stored).clone());
            }
            let new = DigestKey([(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat());
            match self.store.records.transact(&[put(layout::digest_key(), &new, Expect::Absent)?]).await {
                Ok(()) | Err(StoreError::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub fn now(&self) -> Timestamp {
        (self.store.clock)()
    }

    /// The one that leases run by.
    pub fn clock(&self) -> Clock {
        if self.store.boot.is_some() { Clock::Steady } else { Clock::Wall }
    }

    pub(crate) fn uptime(&self) -> Option<Uptime> {
        self.store.boot.clone().map(|boot| Uptime { boot, at: Clock::Steady.now() })
    }

    pub fn objects(&self) -> &dyn Objects {
        &*self.store.objects
    }

    pub fn queues(&self) -> &dyn furrow_store::Queues {
        &*self.store.queues
    }

    pub async fn find_workspace(&self, name: &WorkspaceName) -> Result<Option<Workspace>> {
        Ok(Some(self.any_workspace(name).await?).filter(|workspace| !workspace.deleted))
    }

    pub async fn workspace(&self, name: &WorkspaceName) -> Result<Workspace> {
        Ok(self.find_workspace(name).await?.ok_or_else(|| no_workspace(name))?)
    }

    pub async fn workspace_names(&self, after: Option<String>, limit: usize) -> Result<Vec<WorkspaceName>> {
        let range = Range { partition: layout::WORKSPACES.into(), after, descending: false, limit };
        Ok(self.read_range(&range).await?.into_iter().map(|(_, name)| name).collect())
    }

    pub async fn all_workspace_names(&self) -> Result<Vec<WorkspaceName>> {
        self.workspace_names(None, i32::MAX as usize).await
    }

    pub async fn run(&self, id: &RunId) -> Result<Run> {
        let missing = || Refusal::not_found(format!("there is no run {id}; `furrow run list` shows the runs"));
        Ok(self.read(&layout::run(id)).await?.ok_or_else(missing)?)
    }

    /// Newest first, going on after a run's serial.
    pub async fn runs(&self, workspace: &WorkspaceName, after: Option<String>, limit: usize) -> Result<Vec<Run>> {
        let range = Range { partition: layout::runs(workspace), after, descending: true, limit };
        Ok(self.read_range(&range).await?.into_iter().map(|(_, run)| run).collect())
    }

    pub async fn job(&self, workspace: &WorkspaceName, id: &JobId) -> Result<Option<JobRecord>> {
        self.read(&layout::job(workspace, id)).await
    }

    /// Newest first, each with the key to go on from.
    pub async fn rejections(&self, after: Option<String>, limit: usize) -> Result<Vec<(String, JobRecord)>> {
        self.read_range(&Range { partition: layout::REJECTIONS.into(), after, descending: true, limit }).await
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let record = self.store.records.get(key).await?;
        record.map(|record| layout::decode(&key.partition, record.body.as_bytes())).transpose()
    }

    pub(crate) async fn read_range<T: DeserializeOwned>(&self, range: &Range) -> Result<Vec<(String, T)>> {
        let records = self.store.records.query(range).await?.into_iter();
        records.map(|record| Ok((record.key.sort, layout::decode(&range.partition, record.body.as_bytes())?))).collect()
    }

    pub(crate) async fn read_partition<T: DeserializeOwned>(
        &self,
        partition: impl Into<String>,
    ) -> Result<Vec<(String, T)>> {
        self.read_range(&Range {
            partition: partition.into(),
            after: None,
            descending: false,
            limit: i32::MAX as usize,
        })
        .await
    }

    /// An object that a record points to, and that therefore must exist.
    pub async fn required_object(&self, key: &str) -> Result<Vec<u8>> {
        self.objects().get(Bucket::State, key).await?.ok_or_else(|| self.missing(key))
    }

    pub(crate) fn missing(&self, key: &str) -> Error {
        let address = self.objects().address(Bucket::State, key);
        Error::Damaged(format!("{address} is missing; restore it from the bucket's versions or a backup"))
    }

    pub(crate) async fn optional_view<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.objects().get(Bucket::State, key).await?.map(|bytes| layout::decode(key, &bytes)).transpose()
    }

    pub(crate) async fn read_view<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        layout::decode(key, &self.required_object(key).await?)
    }

    pub(crate) async fn write_view<T: Serialize>(&self, key: &str, value: &T) -> Result<()> {
        Ok(self.objects().put(Bucket::State, key, layout::encode(value)?.into_bytes()).await?)
    }
}

pub(crate) fn no_workspace(name: &WorkspaceName) -> Refusal {
    Refusal::not_found(format!("there is no workspace `{name}`; `furrow workspace list` shows them"))
}
