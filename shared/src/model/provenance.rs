//! Where a run's source came from. It is no part of a release's content.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::{harmless, shorten};

const TEXT_BYTES: usize = 300;

/// As its submitter tells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Provenance {
    /// Such as `github.com/acme/infra`. Only a workspace that a project file lists has one.
    pub repository: Option<String>,
    /// The configuration directory, from the root of the checkout or of the project.
    pub directory: Option<String>,
    pub commit: Option<String>,
    /// The first line of the commit's message.
    pub subject: Option<String>,
    pub branch: Option<String>,
    /// The checkout had changes that were not committed.
    pub is_dirty: bool,
}

impl Provenance {
    pub fn line(text: &str) -> String {
        shorten(&harmless(text).replace(['\n', '\t'], " "), TEXT_BYTES)
    }

    /// Each text as one short line.
    pub fn bounded(self) -> Self {
        let line = |text: Option<String>| text.as_deref().map(Self::line);
        Self {
            repository: line(self.repository),
            directory: line(self.directory),
            commit: line(self.commit),
            subject: line(self.subject),
            branch: line(self.branch),
            is_dirty: self.is_dirty,
        }
    }

    /// For a table.
    pub fn headline(&self) -> Option<String> {
        let dirty = if self.is_dirty { " (with uncommitted changes)" } else { "" };
        self.subject.as_ref().map(|subject| format!("{subject}{dirty}"))
    }

    /// By name, as an approver is shown it.
    pub fn shown(&self) -> Vec<(&'static str, String)> {
        let dirty = if self.is_dirty { ", with uncommitted changes" } else { "" };
        let all = [
            ("commit", self.commit.as_ref().map(|commit| format!("{commit}{dirty}"))),
            ("subject", self.subject.clone()),
            ("branch", self.branch.clone()),
            ("directory", self.directory.clone()),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
