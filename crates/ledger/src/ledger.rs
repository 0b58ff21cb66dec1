//! One home's store, and typed reads of its records.

use std::sync::{Arc, OnceLock};

use furrow_policy::{Evaluator, Sandbox};
use furrow_shared::Timestamp;
use furrow_shared::clock::{Clock, Uptime};
use furrow_shared::digest::DigestKey;
use furrow_shared::model::WorkspaceName;
use furrow_store::{Expect, Key, Objects, Range, Store, StoreError, Write};
use serde::de::DeserializeOwned;

use crate::layout::{self, put};
use crate::{Result, Views};

/// The way to every run, workspace, release and state of one home.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) store: Store,
    pub(crate) evaluator: Arc<dyn Evaluator>,
    digest_key: Arc<OnceLock<DigestKey>>,
    /// The address of the shared dashboard, if there is one.
    pub dashboard: Option<Arc<str>>,
}

impl Ledger {
    pub fn new(store: Store) -> Self {
        Self { store, evaluator: Arc::new(Sandbox), digest_key: Arc::default(), dashboard: None }
    }

    /// The dashboard's page of one of its `runs`, `rollouts` or `workspaces`.
    pub fn page(&self, section: &str, name: impl std::fmt::Display) -> Option<String> {
        self.dashboard.as_ref().map(|address| format!("{address}/#/{section}/{name}"))
    }

    /// By a key that no runner has.
    pub async fn signature(&self, purpose: &str, text: &str) -> Result<String> {
        Ok(self.home_key().await?.digest(purpose, text))
    }

    pub async fn digest_key(&self, workspace: &WorkspaceName) -> Result<DigestKey> {
        Ok(self.home_key().await?.of_workspace(workspace.as_str()))
    }

    /// Whoever needs it first makes it.
    async fn home_key(&self) -> Result<DigestKey> {
        loop {
            if let Some(key) = self.digest_key.get() {
                return Ok(key.clone());
            }
            if let Some(stored) = self.read(&layout::digest_key()).await? {
                return Ok(self.digest_key.get_or_init(|| stored).clone());
            }
            let new = DigestKey(layout::random_key());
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

    pub fn views(&self) -> Views<'_> {
        Views { objects: self.objects() }
    }

    pub fn queues(&self) -> &dyn furrow_store::Queues {
        &*self.store.queues
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let record = self.store.records.get(key).await?;
        record.map(|record| layout::decode(&key.partition, record.body.as_bytes())).transpose()
    }

    pub(crate) async fn read_range<T: DeserializeOwned>(&self, range: &Range) -> Result<Vec<(String, T)>> {
        let records = self.store.records.query(range).await?.into_iter();
        records.map(|record| Ok((record.key.sort, layout::decode(&range.partition, record.body.as_bytes())?))).collect()
    }

    /// Without their sort keys.
    pub(crate) async fn read_values<T: DeserializeOwned>(&self, range: &Range) -> Result<Vec<T>> {
        Ok(self.read_range(range).await?.into_iter().map(|(_, value)| value).collect())
    }

    /// For writes that do not depend on a workspace's item. The others go through [`Self::change`].
    pub(crate) async fn write(&self, writes: &[Write]) -> Result<()> {
        Ok(self.store.records.transact(writes).await?)
    }
}

macro_rules! subjects {
    ($($(#[$doc:meta])* $accessor:ident: $subject:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $subject<'a> {
            pub(crate) ledger: &'a Ledger,
        }

        impl Ledger {
            pub fn $accessor(&self) -> $subject<'_> {
                $subject { ledger: self }
            }
        }
    )*};
}

subjects! {
    /// Their records, their settings and their deletion.
    workspaces: Workspaces;
    /// Reading, submitting, deciding and handing over runs.
    runs: Runs;
    /// Previews and drift runs.
    speculative: Speculative;
    /// Runs of several workspaces in order.
    rollouts: Rollouts;
    /// Jobs and uploads as they arrive, and the records that they leave.
    inbox: Inbox;
    /// Rendered sources.
    releases: Releases;
    /// The history of each workspace's state.
    states: States;
    /// What people have stored, what tasks have made, and the keys of SSH hosts.
    secrets: Secrets;
    /// Requests for single resources.
    instances: Instances;
    /// Which workspaces have a resource.
    index: Index;
    /// What the sweep does, and pruning.
    upkeep: Upkeep;
    /// Grants.
    access: Access;
    /// Tokens, sessions, and the codes of `login`.
    tokens: Tokens;
    /// Whom the OpenID provider vouches for.
    sign_ins: SignIns;
    /// Policy sets, and their judgements.
    policies: Policies;
    /// Connected repositories, and their pull requests.
    repositories: Repositories;
    /// Who did what.
    audit: Audit;
}
