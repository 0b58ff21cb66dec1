//! One workspace of a project.

use std::collections::BTreeMap;
use std::path::PathBuf;

use furrow_shared::model::{Settings, StateHome, Upstream, WorkspaceName};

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

impl Member {
    /// The settings that its entry would change, of those that choose a state. `is_fixed` says that it has one already.
    pub fn state_settings(&self, known: &Settings, is_fixed: bool) -> BTreeMap<String, String> {
        let now = known.engine_workspace.as_deref().or(is_fixed.then_some("default"));
        let chosen = self.engine_workspace.clone().filter(|chosen| Some(&**chosen) != now);
        let mut settings = BTreeMap::from_iter(chosen.map(|chosen| ("engine_workspace".to_owned(), chosen)));
        for (key, value) in self.backend_config.iter().filter(|_| known.state != Some(StateHome::Managed)) {
            let differs = known.backend_config.get(key) != Some(value);
            settings.extend(differs.then(|| (format!("backend_config.{key}"), value.clone())));
        }
        settings
    }
}
