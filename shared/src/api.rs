//! The queries and commands of the API, and their answers. The command line uses the same ones in both homes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::edit::Edit;
use crate::instance::{Description, Tags};
use crate::job::JobRecord;
use crate::log::Entry;
use crate::material::Material;
use crate::name::{Folder, InstanceId, JobId, ReleaseName, RunId, WorkspaceName};
use crate::options::Options;
use crate::plan::PlannedChange;
use crate::release::Contents;
use crate::run::{Mode, Run};
use crate::secret::{self, Hidden, Secret};
use crate::tfstate::{Outputs, Resource};
use crate::tool::CachedTool;
use crate::unrecorded::Unrecorded;
use crate::workspace::{StateVersion, Workspace};

/// `GET /v1/<query>?<fields>`, or a direct invocation of `describe`. `after` takes an answer's `next`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "query", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Query {
    Workspaces {
        after: Option<String>,
    },
    Workspace {
        workspace: WorkspaceName,
    },
    Runs {
        workspace: Option<WorkspaceName>,
        after: Option<String>,
    },
    Run {
        run: RunId,
        workspace: Option<WorkspaceName>,
    },
    Plan {
        run: RunId,
        workspace: Option<WorkspaceName>,
        after: Option<String>,
    },
    Changes {
        run: RunId,
        workspace: Option<WorkspaceName>,
        after: Option<String>,
    },
    EngineOutput {
        run: RunId,
        workspace: Option<WorkspaceName>,
        after: Option<String>,
    },
    Logs {
        run: RunId,
        workspace: Option<WorkspaceName>,
        after: Option<String>,
    },
    Job {
        workspace: WorkspaceName,
        id: JobId,
    },
    Rejections {
        after: Option<String>,
    },
    Outputs {
        workspace: WorkspaceName,
    },
    Resources(ResourceFilter),
    /// With `deleted`, those of the deleted workspaces of this name.
    StateVersions {
        workspace: WorkspaceName,
        after: Option<String>,
        deleted: Option<Flag>,
    },
    Hold {
        workspace: WorkspaceName,
    },
    Instances {
        workspace: WorkspaceName,
        tag: Option<String>,
        id: Option<InstanceId>,
        after: Option<String>,
    },
    Secrets {
        workspace: Option<WorkspaceName>,
    },
    Tools {},
}

/// A switch in a query, all of whose fields are text.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    True,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ResourceFilter {
    pub workspace: Option<WorkspaceName>,
    pub r#type: Option<String>,
    /// `KEY=VALUE`.
    pub tag: Option<String>,
    /// A cloud id or an ARN.
    pub id: Option<String>,
    /// An address, or its first parts such as `module.vpc`.
    pub address: Option<String>,
    pub after: Option<String>,
}

/// `POST /v1/<action>` with the fields as its body. IAM sees only the path, so each right has its own action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Command {
    StageRelease {
        workspace: WorkspaceName,
        contents: Contents,
        /// Of the sealed part, if there is one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        sealed_sha256: Option<String>,
    },
    PublishRelease {
        workspace: WorkspaceName,
        release: ReleaseName,
    },
    Preview(Submission),
    Submit(Submission),
    Approve {
        run: RunId,
        id: Option<JobId>,
    },
    ApproveIfEmpty {
        run: RunId,
        id: Option<JobId>,
    },
    Abort {
        run: RunId,
        id: Option<JobId>,
    },
    Cancel {
        run: RunId,
        id: Option<JobId>,
    },
    Retry {
        run: RunId,
        id: Option<JobId>,
    },
    Provision {
        workspace: WorkspaceName,
        spec: serde_json::Value,
        id: Option<JobId>,
    },
    Label {
        workspace: WorkspaceName,
        instance: InstanceId,
        labels: Tags,
        id: Option<JobId>,
    },
    DestroyInstance {
        workspace: WorkspaceName,
        instance: InstanceId,
        id: Option<JobId>,
    },
    SetSettings {
        workspace: WorkspaceName,
        settings: BTreeMap<String, String>,
    },
    DeleteWorkspace {
        workspace: WorkspaceName,
        /// Erases its states, runs and releases too. Send it again while the answer says `more`.
        #[serde(default)]
        purge: bool,
    },
    Prune {
        workspace: WorkspaceName,
        /// In seconds. The default is the workspace's `retention`, or else 90 days.
        older_than: Option<u64>,
        #[serde(default)]
        dry_run: bool,
        after: Option<String>,
    },
    SetSecret {
        workspace: Option<WorkspaceName>,
        kind: secret::Kind,
        name: String,
        value: Hidden,
    },
    DeleteSecret {
        workspace: Option<WorkspaceName>,
        kind: Option<secret::Kind>,
        name: String,
    },
    ReadState {
        workspace: WorkspaceName,
        version: Option<u64>,
        /// From the deleted workspaces of this name, although it has been used again.
        #[serde(default)]
        deleted: bool,
    },
    ReadFiles {
        run: RunId,
    },
    ReadDebugLog {
        run: RunId,
    },
    ReadMaterial {
        workspace: WorkspaceName,
        wanted: Vec<Material>,
    },
    StageState {
        workspace: WorkspaceName,
        sha256: String,
    },
    EditState {
        workspace: WorkspaceName,
        edit: Edit,
        release: Option<ReleaseName>,
        folder: Option<Folder>,
        id: Option<JobId>,
    },
    StageTool {
        digest: String,
    },
    PublishTool {
        entry: CachedTool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub workspace: WorkspaceName,
    /// Makes the call idempotent.
    pub id: Option<JobId>,
    pub release: Option<ReleaseName>,
    /// Where the release's source lay.
    pub folder: Option<Folder>,
    #[serde(default)]
    pub mode: Mode,
    /// No workspace setting may approve the run.
    #[serde(default)]
    pub manual: bool,
    /// Refuse it if it would supersede a run that someone else submitted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub yields: bool,
    #[serde(flatten)]
    pub options: Options,
}

/// Where to send or fetch a body that is too large for the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub url: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StagedRelease {
    pub release: ReleaseName,
    /// Absent when the release is already published.
    pub upload: Option<Link>,
    pub upload_sealed: Option<Link>,
}

/// What one call has freed, or would free.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pruned {
    pub runs: u64,
    pub releases: u64,
    pub bytes: u64,
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunView {
    #[serde(flatten)]
    pub run: Run,
    pub unrecorded: Vec<Unrecorded>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceView {
    pub workspace: WorkspaceName,
    #[serde(flatten)]
    pub resource: Resource,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OutputsAnswer {
    /// Absent when they are too large for an answer; `download` has them then.
    pub outputs: Option<Outputs>,
    pub download: Option<Link>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct HoldAnswer {
    pub held: bool,
    pub run: Option<RunId>,
    pub reason: Option<String>,
    /// What is still to be imported or dismissed.
    pub unrecorded: Vec<Unrecorded>,
    /// The backend refused a state, and `recover --accept-state` can publish it.
    pub errored_state: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MaterialAnswer {
    pub material: BTreeMap<Material, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolsAnswer {
    pub tools: Vec<CachedTool>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LogsAnswer {
    pub logs: Vec<Entry>,
    /// Where to go on from, now if `more` is set and otherwise once the run has said more.
    pub next: Option<String>,
    pub more: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LinksAnswer {
    pub links: Vec<Link>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ChangesAnswer {
    pub changes: Vec<PlannedChange>,
    /// All else that the plan's text names: outputs, actions, reads, and what has changed from outside.
    #[serde(default)]
    pub others: Vec<PlannedChange>,
    /// On the first page only, failed checks first.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub next: Option<String>,
}

impl Paged for ChangesAnswer {
    type Items = Self;

    fn into_parts(mut self) -> (Self, Option<String>) {
        let next = self.next.take();
        (self, next)
    }
}

/// An answer that comes in pages.
pub trait Paged: serde::de::DeserializeOwned {
    type Items;
    fn into_parts(self) -> (Self::Items, Option<String>);
}

macro_rules! paged {
    ($($answer:ident { $field:ident: $items:ty })*) => {$(
        #[derive(Debug, Serialize, Deserialize)]
        pub struct $answer {
            pub $field: $items,
            pub next: Option<String>,
        }

        impl Paged for $answer {
            type Items = $items;

            fn into_parts(self) -> ($items, Option<String>) {
                (self.$field, self.next)
            }
        }
    )*};
}

paged! {
    WorkspacesAnswer { workspaces: Vec<Workspace> }
    RunsAnswer { runs: Vec<RunView> }
    SecretsAnswer { secrets: Vec<Secret> }
    InstancesAnswer { instances: Vec<Description> }
    PlanAnswer { text: String }
    RejectionsAnswer { rejections: Vec<JobRecord> }
    ResourcesAnswer { resources: Vec<ResourceView> }
    StateVersionsAnswer { versions: Vec<StateVersion> }
}
