//! The one way from a run's job to furrow's storage.
//!
//! A port is bound to one run and one fence, so no method names a workspace, and every write of a record is conditional
//! on that fence. Its arguments and answers are plain data, so that another process can stand behind it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use furrow_shared::model::{
    Fault, InstanceId, Made, Release, ReleaseName, Run, RunId, SecretKind, StateVersion, Vault, Workspace,
    WorkspaceName,
};
use furrow_shared::rules::{Signal, Standing, Update};
use furrow_store::Objects;

use crate::Result;

#[async_trait]
pub trait Port: Send + Sync {
    /// As it is now.
    async fn workspace(&self) -> Result<Workspace>;

    async fn run(&self, id: &RunId) -> Result<Run>;

    async fn release(&self, name: &ReleaseName) -> Result<Release>;

    /// Refused if it never existed, has been pruned, or is of a deleted workspace of this name.
    async fn state_version(&self, version: u64) -> Result<StateVersion>;

    /// The digests of the latest states.
    async fn recent_states(&self) -> Result<Vec<String>>;

    async fn instances(&self) -> Result<Vec<Standing>>;

    async fn secrets(&self) -> Result<RunSecrets>;

    /// Another workspace whose state has such an object by its id or ARN, and the address there.
    async fn manager_of(&self, r#type: &str, id: &str) -> Result<Option<(WorkspaceName, String)>>;

    /// Changes the workspace or the run, and tells whether to go on.
    async fn update(&self, update: Update) -> Result<Signal>;

    /// Changes the workspace's other records.
    async fn amend(&self, amendment: Amendment) -> Result<()>;

    /// Releases, states, saved plans, views and tools, by the keys of [`crate::layout`].
    fn objects(&self) -> &dyn Objects;
}

pub enum Amendment {
    SetAside(BTreeMap<InstanceId, Fault>),
    /// The records of the instances that are gone, and the faults that have passed.
    Forget {
        instances: Vec<InstanceId>,
        faults: Vec<InstanceId>,
    },
    /// One version of what a task has made.
    StoreMaterial {
        task: String,
        serial: u64,
        made: Made,
    },
    EraseMaterial {
        task: String,
    },
    /// Lines of `known_hosts`, by the name of the credential.
    RememberHostKeys(BTreeMap<String, String>),
    EraseStateVersions(BTreeSet<u64>),
}

pub struct RunSecrets {
    /// By kind and name. The workspace's own beat the shared ones.
    pub values: BTreeMap<(SecretKind, String), String>,
    /// The names of the variables among them that are the workspace's own.
    pub own_variables: Vec<String>,
    pub host_keys: BTreeMap<String, String>,
    pub vault: Vault,
}
