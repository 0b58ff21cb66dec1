//! One workspace of a project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use furrow_shared::model::{Upstream, WorkspaceName};

use crate::listing::Listed;

#[derive(Clone, Debug)]
pub struct Member {
    pub name: WorkspaceName,
    /// From the project's root, which is `.`.
    pub directory: String,
    /// The type that its configuration declares.
    pub backend: Option<String>,
    /// Where the bare engine would keep its state in a file, whether or not there is one. A unit has none.
    pub local_state: Option<PathBuf>,
    /// It is a Terragrunt unit.
    pub is_unit: bool,
    pub backend_config: BTreeMap<String, String>,
    pub engine_workspace: Option<String>,
    /// By name. Some may be no members.
    pub upstreams: Vec<Upstream>,
    /// The addresses of the remote states that cannot be told without the engine, or that several members share.
    pub untraced: Vec<String>,
    pub(crate) listed: Listed,
}
