//! The index from a resource's terms to the workspaces that have them.
//!
//! It only says where to look: answers come from one immutable view of each workspace's current state. So saving a state
//! never waits for it. The same transaction lists the workspace as unindexed, and queries look there too.

use std::collections::BTreeSet;

use furrow_shared::engine::tfstate::Resource;
use furrow_shared::model::{ResourceFilter, WorkspaceName, index_terms};
use furrow_store::{Expect, Write};

use crate::Result;
use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Index;
use crate::transaction::{RECORDS_PER_CHANGE, Transaction};

impl Index<'_> {
    /// Every workspace that may have `term`.
    pub async fn workspaces_with(self, term: &str) -> Result<BTreeSet<WorkspaceName>> {
        // In this order, because a workspace leaves the first list only once it is in the second.
        let unindexed = self.unindexed().await?;
        let range = layout::ascending(layout::index(term), None, NO_LIMIT);
        let indexed: Vec<WorkspaceName> = self.ledger.read_values(&range).await?;
        Ok(indexed.into_iter().chain(unindexed).collect())
    }

    /// Whether the state of a workspace other than `except` has such an object, by its id or ARN.
    pub async fn is_managed(self, r#type: &str, id: &str, except: &WorkspaceName) -> Result<bool> {
        let filter =
            ResourceFilter { r#type: Some(r#type.to_owned()), id: Some(id.to_owned()), ..ResourceFilter::default() };
        let candidates = self.workspaces_with(&filter.term().unwrap_or_default()).await?;
        for name in candidates.into_iter().filter(|name| name != except) {
            let state = self.ledger.workspaces().find(&name).await?.and_then(|workspace| workspace.state);
            if self.ledger.views().resources(&name, state.as_ref()).await?.iter().any(|found| filter.matches(found)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn unindexed(self) -> Result<Vec<WorkspaceName>> {
        self.ledger.read_values(&layout::ascending(layout::UNINDEXED, None, NO_LIMIT)).await
    }

    /// For whoever has just ended a run.
    pub async fn update_or_warn(self, name: &WorkspaceName) {
        if let Err(error) = self.update(name).await {
            tracing::warn!(%error, "could not index the state; the sweep will");
        }
    }

    /// Writes the terms that have changed. It needs no lease, goes on where it was cut off, and stops if the state moves on.
    pub async fn update(self, name: &WorkspaceName) -> Result<()> {
        let workspace = self.ledger.workspaces().any(name).await?;
        if workspace.is_indexed() {
            return Ok(());
        }
        let current = workspace.indexable_state();
        let wanted = self.terms(name, &current).await?;
        let (mut missing, mut outdated) = (BTreeSet::new(), BTreeSet::new());
        for earlier in &workspace.indexed_states {
            let terms = self.terms(name, earlier).await?;
            missing.extend(wanted.difference(&terms).cloned());
            outdated.extend(terms.difference(&wanted).cloned());
        }
        let key = |term: &String| layout::key(layout::index(term), name.as_str());
        let added = missing.iter().map(|term| put(key(term), name, Expect::Anything));
        let writes =
            added.chain(outdated.iter().map(|term| Ok(Write::Delete(key(term))))).collect::<Result<Vec<_>>>()?;

        let mut rest = writes.get(workspace.index_progress..).unwrap_or_default();
        loop {
            let done = writes.len() - rest.len();
            let batch;
            (batch, rest) = rest.split_at(rest.len().min(RECORDS_PER_CHANGE));
            let write = |change: &mut Transaction| {
                if change.workspace.is_indexed()
                    || change.workspace.state != workspace.state
                    || change.workspace.index_progress != done
                {
                    return Ok(false);
                }
                change.workspace.index_progress = if rest.is_empty() { 0 } else { done + batch.len() };
                let states = &mut change.workspace.indexed_states;
                states.retain(|state| !rest.is_empty() && *state != current);
                states.push(current.clone());
                change.write_guarded(batch);
                Ok(!rest.is_empty())
            };
            if !self.ledger.change(name, write).await? {
                return Ok(());
            }
        }
    }

    async fn terms(self, name: &WorkspaceName, state: &Option<String>) -> Result<BTreeSet<String>> {
        let Some(digest) = state else { return Ok(BTreeSet::new()) };
        Ok(index_terms(&self.ledger.views().read::<Vec<Resource>>(&layout::resources(name, digest)).await?))
    }
}
