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

    /// The same for a clone over https and one over ssh, so it has no port.
    pub fn repository_of(url: &str) -> Option<String> {
        let (address, has_scheme) = url.split_once("://").map_or((url, false), |(_, rest)| (rest, true));
        // A password may hold any character, so all up to the last `@` goes.
        let address = address.rsplit('@').next()?.split(['?', '#']).next()?;
        let (host, path) = address.split_once(if has_scheme || !address.contains(':') { '/' } else { ':' })?;
        let path = path.trim_matches('/');
        let name = format!("{}/{}", host.split(':').next()?.to_lowercase(), path.strip_suffix(".git").unwrap_or(path));
        Some(name)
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

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_remote_is_one_repository() {
        for url in [
            "https://me:p@ss/w@example.com/acme/infra.git",
            "git@example.com:acme/infra.git",
            "ssh://git@Example.com:22/acme/infra/",
            "https://example.com/acme/infra?token=a",
        ] {
            assert_eq!(super::Provenance::repository_of(url).as_deref(), Some("example.com/acme/infra"), "{url}");
        }
    }
}
