//! An administrator's settings for all the workspaces that match a pattern.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Pattern, WorkspaceName};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Defaults {
    /// Every workspace, if it is left out.
    #[serde(default)]
    pub on: Pattern,
    /// Each as text. Empty text removes one.
    pub settings: BTreeMap<String, String>,
}

impl Defaults {
    /// What a new workspace of that name starts with. The narrower pattern wins.
    pub fn of(all: &[Self], name: &WorkspaceName) -> BTreeMap<String, String> {
        let mut matching = Vec::from_iter(all.iter().filter(|defaults| defaults.on.matches(name)));
        matching.sort_by_key(|defaults| defaults.on.narrowness());
        matching.into_iter().flat_map(|defaults| defaults.settings.clone()).collect()
    }
}
