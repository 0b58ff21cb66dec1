//! The one way from a run's job to furrow's storage, and all that it can ask there.
//!
//! A port is bound to one run and one lease, so no request names a workspace. The broker stands behind it: in this
//! process in the embedded home, and as a function of its own on a stack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use furrow_shared::clock::Clock;
use furrow_shared::digest::DigestKey;
use furrow_shared::engine::place::Place;
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{
    Fault, InstanceId, Made, Phase, Release, ReleaseName, Run, RunId, SecretKind, StateVersion, Vault, Workspace,
    WorkspaceName,
};
use furrow_shared::rules::{Signal, Standing, Update};
use furrow_store::aws::RoleKeys;
use furrow_store::{Bucket, Objects, Transfer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result};

/// The event of the broker function.
#[derive(Clone, Serialize, Deserialize)]
pub struct BrokerCall {
    pub run: RunId,
    /// What the runner chose when it claimed the lease.
    pub key: String,
    pub request: Request,
}

/// Any of them may arrive twice, or after a later one.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "each is made to be sent at once")]
pub enum Request {
    /// Spends the ticket's token. `build` is the id of the build that asks.
    Claim {
        phase: Phase,
        token: String,
        holder: String,
        build: Option<String>,
    },
    Workspace,
    Run(RunId),
    Release(ReleaseName),
    StateVersion(u64),
    Instances,
    Secrets,
    IsManagedElsewhere {
        r#type: String,
        id: String,
    },
    Keys {
        role: String,
    },
    Upstream {
        name: WorkspaceName,
        wanted: Wanted,
    },
    /// The start of a place.
    Abandoned(String),
    PublishCopy,
    Update {
        number: u64,
        update: Update,
    },
    Amend(Amendment),
    Object(Bucket, String, Access),
}

/// What a runner that has no right to the buckets asks about one key.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Get,
    /// The body, in base64.
    Put(String),
    /// Asks where to upload a body that is too large for a call.
    Stage,
    PutStaged,
    Link(Transfer),
    Size,
    Sizes {
        after: Option<String>,
        limit: usize,
    },
    Delete,
}

/// Of an object or an answer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Body<T> {
    Inline(T),
    Link(String),
}

#[derive(Clone, Serialize, Deserialize)]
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

/// Which of an upstream's outputs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Named(BTreeSet<String>),
    All,
    /// All, unless its own backend has them.
    RemoteState,
}

#[derive(Default, Serialize, Deserialize)]
pub struct UpstreamOutputs {
    pub outputs: Outputs,
    /// Those that its state was migrated from.
    pub places: BTreeSet<Place>,
    /// A `terraform_remote_state` is to read the upstream's own backend, and these serve only to mask what it finds.
    pub is_direct: bool,
}

/// What a runner learns when it gets the lease.
#[derive(Serialize, Deserialize)]
pub struct Leased {
    pub workspace: Workspace,
    pub run: Run,
    /// The one that the lease runs by.
    pub clock: Clock,
    pub lease_time: Duration,
    /// The workspace's.
    pub digest_key: DigestKey,
    /// How long a build may live, from its start.
    pub build_timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub struct RunSecrets {
    /// By kind and name. The workspace's own beat the shared ones.
    pub values: Vec<((SecretKind, String), String)>,
    /// The names of the variables among them that are the workspace's own.
    pub own_variables: Vec<String>,
    /// Those of the values that no plan gets.
    pub apply_only: Vec<String>,
    pub host_keys: BTreeMap<String, String>,
    pub vault: Vault,
}

/// The broker, as the holder of one lease reaches it.
#[async_trait]
pub(crate) trait Line: Objects {
    async fn ask(&self, request: Request) -> Result<Value>;
}

pub(crate) fn typed<T: DeserializeOwned>(answer: Value) -> Result<T> {
    // The decoder's own message might quote a secret.
    serde_json::from_value(answer)
        .map_err(|_| Error::Damaged("the broker's answer cannot be read; deploy again".into()))
}

pub struct Port {
    line: Box<dyn Line>,
    updates: AtomicU64,
    /// Set before the call, whose answer may be lost.
    sent_state: AtomicBool,
}

impl Port {
    pub(crate) fn new(line: impl Line + 'static) -> Self {
        Self { line: Box::new(line), updates: AtomicU64::new(1), sent_state: AtomicBool::new(false) }
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        typed(self.line.ask(request).await?)
    }

    /// As it is now.
    pub async fn workspace(&self) -> Result<Workspace> {
        self.ask(Request::Workspace).await
    }

    pub async fn run(&self, id: &RunId) -> Result<Run> {
        self.ask(Request::Run(id.clone())).await
    }

    pub async fn release(&self, name: &ReleaseName) -> Result<Release> {
        self.ask(Request::Release(name.clone())).await
    }

    /// Refused if it never existed, has been pruned, or is of a deleted workspace of this name.
    pub async fn state_version(&self, version: u64) -> Result<StateVersion> {
        self.ask(Request::StateVersion(version)).await
    }

    pub async fn instances(&self) -> Result<Vec<Standing>> {
        self.ask(Request::Instances).await
    }

    pub async fn secrets(&self) -> Result<RunSecrets> {
        self.ask(Request::Secrets).await
    }

    /// Whether another workspace's state has such an object, by its id or ARN.
    pub async fn is_managed_elsewhere(&self, r#type: &str, id: &str) -> Result<bool> {
        self.ask(Request::IsManagedElsewhere { r#type: r#type.to_owned(), id: id.to_owned() }).await
    }

    pub async fn keys(&self, role: &str) -> Result<RoleKeys> {
        self.ask(Request::Keys { role: role.to_owned() }).await
    }

    /// A plan is bound to what it gets here.
    pub async fn upstream(&self, name: &WorkspaceName, wanted: Wanted) -> Result<Option<UpstreamOutputs>> {
        self.ask(Request::Upstream { name: name.clone(), wanted }).await
    }

    /// What to do about having read a place that starts so, if a state has been migrated from there.
    pub async fn abandoned(&self, start: String) -> Result<Option<String>> {
        self.ask(Request::Abandoned(start)).await
    }

    /// Obeys `publish_state`.
    pub async fn publish_copy(&self) -> Result<()> {
        self.ask(Request::PublishCopy).await
    }

    /// Changes the workspace or the run, and tells whether to go on.
    pub async fn update(&self, update: Update) -> Result<Signal> {
        self.sent_state.fetch_or(matches!(update, Update::State { .. }), Ordering::SeqCst);
        self.ask(Request::Update { number: self.updates.fetch_add(1, Ordering::Relaxed), update }).await
    }

    pub(crate) fn may_have_moved_state(&self) -> bool {
        self.sent_state.load(Ordering::SeqCst)
    }

    /// Changes the workspace's other records.
    pub async fn amend(&self, amendment: Amendment) -> Result<()> {
        self.ask(Request::Amend(amendment)).await
    }

    /// Releases, states, saved plans, views and tools, by the keys of [`crate::layout`].
    pub fn objects(&self) -> &dyn Objects {
        &*self.line
    }
}
