//! The list of every workspace's runs, so that a page of them costs the same however many workspaces there are.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::model::{Rights, Run, RunId, Workspace, WorkspaceName};
use furrow_store::Expect;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use crate::Result;
use crate::layout::{self, put};
use crate::ledger::Runs;
use crate::transaction::{RECORDS_PER_CHANGE, Transaction};

impl Runs<'_> {
    /// Newest first, of one workspace or of all that the caller may read, with their workspaces, and where to go on from.
    pub async fn page(
        self,
        workspace: Option<&WorkspaceName>,
        rights: &Rights,
        after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<Run>, BTreeMap<WorkspaceName, Workspace>, Option<String>)> {
        let (mut runs, next) = match workspace {
            Some(name) => self.merged_runs(&[self.ledger.workspaces().get(name).await?.name], after, limit).await?,
            // The cursor of that list names a workspace.
            None if rights.is_unlimited() && self.lists_all_runs().await? => self.listed_runs(after, limit).await?,
            None => self.merged_runs(&self.ledger.workspaces().names_for(rights).await?, after, limit).await?,
        };
        let read = async |name: WorkspaceName| Result::Ok((name.clone(), self.ledger.workspaces().any(&name).await?));
        let names = BTreeSet::from_iter(runs.iter().map(|run| run.workspace.clone()));
        let workspaces: BTreeMap<_, _> = stream::iter(names).map(read).buffer_unordered(16).try_collect().await?;
        runs.retain(|run| workspaces[&run.workspace].life == run.life);
        // Behind a whole page of a deleted namesake's runs there are only more of them.
        let next = next.filter(|_| workspace.is_none() || !runs.is_empty());
        Ok((runs, workspaces, next))
    }

    async fn listed_runs(self, after: Option<String>, limit: usize) -> Result<(Vec<Run>, Option<String>)> {
        let listed: Vec<(_, RunId)> =
            self.ledger.read_range(&layout::descending(layout::ALL_RUNS, after, limit)).await?;
        let next = listed.get(limit - 1).map(|(key, _)| key.clone());
        let read = async |(_, id): (String, RunId)| self.ledger.read::<Run>(&layout::run(&id)).await;
        let runs: Vec<_> = stream::iter(listed).map(read).buffered(32).try_collect().await?;
        Ok((runs.into_iter().flatten().collect(), next))
    }

    async fn merged_runs(
        self,
        names: &[WorkspaceName],
        after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<Run>, Option<String>)> {
        let pages = Vec::from_iter(names.iter().map(|name| self.of(name, after.clone(), limit)));
        let mut runs: Vec<Run> = stream::iter(pages).buffered(16).try_concat().await?;
        runs.sort_by(|a, b| b.id.serial().cmp(a.id.serial()));
        runs.truncate(limit);
        let next = runs.get(limit - 1).map(|last| last.id.serial().to_owned());
        Ok((runs, next))
    }

    async fn lists_all_runs(self) -> Result<bool> {
        Ok(self.ledger.read::<IgnoredAny>(&layout::all_runs_are_listed()).await?.is_some())
    }

    /// Puts the runs of format 1 in the list, once for the whole home.
    pub async fn list_all_earlier(self) -> Result<()> {
        if self.lists_all_runs().await? {
            return Ok(());
        }
        let mut is_whole = true;
        for name in self.ledger.workspaces().all_names().await? {
            is_whole &= self.list_earlier(&name).await?;
        }
        if is_whole {
            self.ledger.write(&[put(layout::all_runs_are_listed(), &true, Expect::Anything)?]).await?;
        }
        Ok(())
    }

    /// It goes on where it was cut off. False if it must wait for a worker that may still queue unlisted runs.
    pub async fn list_earlier(self, name: &WorkspaceName) -> Result<bool> {
        while let Some(after) = self.ledger.workspaces().any(name).await?.unlisted_after {
            let start = Some(after.clone()).filter(|after| !after.is_empty());
            let range = layout::ascending(layout::runs(name), start, RECORDS_PER_CHANGE);
            let runs: Vec<(_, Run)> = self.ledger.read_range(&range).await?;
            let writes = runs.iter().map(|(_, run)| put(layout::listed_run(&run.id), &run.id, Expect::Anything));
            let writes = writes.collect::<Result<Vec<_>>>()?;
            let list = |change: &mut Transaction| {
                if !change.workspace.has_older_worker() && change.workspace.unlisted_after.as_ref() == Some(&after) {
                    change.workspace.unlisted_after =
                        runs.get(RECORDS_PER_CHANGE - 1).map(|(serial, _)| serial.clone());
                    change.write_guarded(&writes);
                }
                Ok(!change.workspace.has_older_worker())
            };
            if !self.ledger.change(name, list).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
