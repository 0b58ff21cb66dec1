//! The machine as tasks see it: where to act, whether to, and what has been done so far.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Serialize;

use crate::{Materials, Result, Root, program};

/// What one task changed, or in a dry run would change.
#[derive(Default, Serialize)]
pub struct Outcome {
    pub kind: String,
    pub name: String,
    pub changes: Vec<String>,
    /// A unified diff, in a dry run, of contents that are text and no secret.
    pub diff: Option<String>,
    pub warnings: Vec<String>,
}

pub struct Machine<'a> {
    pub root: Root,
    pub materials: &'a Materials,
    pub dry_run: bool,
    /// That of the task in hand.
    pub outcome: Outcome,
    /// Paths whose contents are new in this run. Their times would not tell: a dry run writes nothing, and dpkg keeps
    /// the times of the package's build.
    pub renewed: Vec<PathBuf>,
    /// A dry run has passed over an installation, which might have added users and groups.
    pub awaits_packages: bool,
    pub has_package_index: bool,
}

impl<'a> Machine<'a> {
    pub fn new(root: Root, materials: &'a Materials, dry_run: bool) -> Self {
        let (outcome, renewed) = Default::default();
        Self { root, materials, dry_run, outcome, renewed, awaits_packages: false, has_package_index: false }
    }

    /// Every change goes through here, which is why a dry run touches nothing.
    pub fn change(&mut self, description: impl Into<String>, make: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.dry_run {
            make()?;
        }
        self.outcome.changes.push(description.into());
        Ok(())
    }

    pub fn run(&mut self, command: &mut Command) -> Result<()> {
        self.change(format!("run {}", program::spelling(command)), || program::run(command).map(drop))
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.outcome.warnings.push(warning.into());
    }

    /// Also true below a link that has a new target.
    pub fn has_renewed(&self, path: &Path) -> bool {
        let place = self.root.follow(path).ok();
        let is_same = |renewed: &Path| place.is_some() && self.root.follow(renewed).ok() == place;
        self.renewed.iter().any(|renewed| path.starts_with(renewed) || is_same(renewed))
    }
}
