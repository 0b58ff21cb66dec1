//! What a preview or a drift run keeps in its own record, in place of a share of its workspace's item.

use serde::{Deserialize, Serialize};

use crate::model::{Fleet, Folder, Handover, Lease, ReleaseName, RunId, StateVersion};

/// Its lease is only a heartbeat: it shuts out a second runner of this run, and nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Speculation {
    pub fence: u64,
    pub lease: Option<Lease>,
    pub handover: Option<Handover>,
    /// For as long as the lease lasts.
    pub ground: Option<Ground>,
    /// The latest writes, by which a writer knows its own after an answer was lost.
    pub revisions: Vec<String>,
}

/// All that an apply may change and a plan reads, as it was when the runner started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ground {
    pub state: Option<StateVersion>,
    pub base_release: Option<ReleaseName>,
    pub folder: Option<Folder>,
    pub files: Option<String>,
    pub tasks: Option<String>,
    pub instances: Fleet,
    pub last_apply: Option<RunId>,
}
