//! The records of state versions.

use std::ops::RangeInclusive;

use furrow_shared::model::{StateVersion, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::no_workspace;

use crate::ledger::States;
use crate::{Result, layout};

impl States<'_> {
    /// There is no version 0, and an old one may have been pruned.
    pub async fn find(self, workspace: &WorkspaceName, version: u64) -> Result<Option<StateVersion>> {
        self.ledger.read(&layout::state_version(workspace, version)).await
    }

    pub async fn get(self, workspace: &WorkspaceName, version: u64) -> Result<StateVersion> {
        let missing = || {
            Refusal::not_found(format!(
                "there is no state version {version}; see `furrow state history -w {workspace}`"
            ))
        };
        Ok(self.find(workspace, version).await?.ok_or_else(missing)?)
    }

    /// Newest first, each with the key to go on from.
    pub async fn page(
        self,
        workspace: &WorkspaceName,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(String, StateVersion)>> {
        self.ledger.read_range(&layout::descending(layout::state_versions(workspace), after, limit)).await
    }

    /// The workspace's own versions or, if it is deleted or `deleted` is set, those of the ones that had its name.
    pub async fn history(self, name: &WorkspaceName, deleted: bool) -> Result<RangeInclusive<u64>> {
        let workspace = self.ledger.workspaces().any(name).await?;
        match (deleted || workspace.deleted, workspace.last_former_state_version) {
            (false, former) => Ok(former + 1..=u64::MAX),
            (true, 0) if workspace.deleted => Err(no_workspace(name).into()),
            (true, former) => Ok(1..=former),
        }
    }

    /// The given version, or else the newest, of a workspace's own history or of that of its deleted namesakes.
    pub async fn in_history(self, name: &WorkspaceName, version: Option<u64>, deleted: bool) -> Result<StateVersion> {
        let history = self.history(name, deleted).await?;
        let found = match version {
            Some(version) => Some(self.get(name, version).await?),
            None => self.page_of_history(name, &history, None, 1).await?.pop().map(|(_, state)| state),
        };
        let why = match found {
            Some(state) if history.contains(&state.version) => return Ok(state),
            Some(_) if deleted => "that version is of the workspace that exists now; leave out --deleted".to_owned(),
            Some(_) => format!("that version is of a deleted `{name}`; `furrow state pull --deleted` gives it"),
            None if *history.end() < u64::MAX => format!("no deleted `{name}` has left a state"),
            None => format!("`{name}` has no state yet; apply something first"),
        };
        Err(Refusal::not_found(why).into())
    }

    pub async fn page_of_history(
        self,
        name: &WorkspaceName,
        history: &RangeInclusive<u64>,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(String, StateVersion)>> {
        let past_the_end = history.end().checked_add(1).map(|version| layout::state_version(name, version).sort);
        let mut page = self.page(name, after.or(past_the_end), limit).await?;
        page.retain(|(_, state)| history.contains(&state.version));
        Ok(page)
    }
}
