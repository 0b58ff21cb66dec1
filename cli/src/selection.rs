//! The options that choose several of a repository's workspaces.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use furrow_repository::{Comparison, Member, Project};
use furrow_shared::model::Pattern;
use furrow_shared::text::plural;

use crate::global::Global;
use crate::project::{compare, warn_of_untraced};
use crate::terminal::note;

/// Chooses several workspaces of the repository.
#[derive(clap::Args)]
#[command(next_help_heading = "Several workspaces")]
pub struct Selection {
    /// Every workspace that furrow.yaml lists, in order
    #[arg(long, conflicts_with_all = ["changed", "on"])]
    all: bool,
    /// Those that `furrow affected` names
    #[arg(long)]
    changed: bool,
    /// What --changed compares with. The default is the default branch
    #[arg(long, value_name = "REF", requires = "changed")]
    since: Option<String>,
    /// Those whose names match, such as 'prod-*'. Give it again for more
    #[arg(long, value_name = "PATTERN")]
    on: Vec<Pattern>,
}

impl Selection {
    pub fn is_given(&self) -> bool {
        self.all || self.changed || !self.on.is_empty()
    }

    /// Upstreams first.
    pub fn of<'a>(&self, global: &Global, project: &'a Project) -> Result<Vec<&'a Member>> {
        ensure!(
            global.typed_workspace().is_none(),
            "-w names one workspace; leave out that, or --all, --changed and --on"
        );
        let mut members = project.ordered();
        if let Some(on) = self.on.iter().find(|on| !members.iter().any(|member| on.matches(&member.name))) {
            bail!("no workspace in furrow.yaml matches `{on}`; `furrow graph` shows them");
        }
        members.retain(|member| self.on.is_empty() || self.on.iter().any(|on| on.matches(&member.name)));
        if self.changed {
            let Comparison { since: base, affected, .. } = compare(project, self.since.as_deref())?;
            let names = BTreeSet::from_iter(affected.into_iter().map(|affected| affected.name));
            members.retain(|member| names.contains(&member.name));
            note(format!("The changes since {base} affect {}", plural(members.len(), "workspace")));
        }
        warn_of_untraced(members.iter().copied().filter(|member| member.upstreams.is_empty()));
        Ok(members)
    }
}
