//! The list of every workspace's runs, so that a page of them costs the same however many workspaces there are.

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::name::{RunId, WorkspaceName};
use furrow_shared::run::Run;
use furrow_store::{Expect, Range};
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use crate::rules::Change;
use crate::transaction::{RECORDS_PER_CHANGE, put};
use crate::{Ledger, Result, layout};

impl Ledger {
    /// Newest first, of one workspace or of all that exist, and where to go on from.
    pub async fn page_of_runs(
        &self,
        workspace: Option<&WorkspaceName>,
        after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<Run>, Option<String>)> {
        let (mut runs, next) = match workspace {
            Some(name) => self.merged_runs(&[self.workspace(name).await?.name], after, limit).await?,
            None if self.lists_all_runs().await? => self.listed_runs(after, limit).await?,
            None => self.merged_runs(&self.all_workspace_names().await?, after, limit).await?,
        };
        let life = async |name: WorkspaceName| Result::Ok((name.clone(), self.any_workspace(&name).await?.life));
        let names = BTreeSet::from_iter(runs.iter().map(|run| run.workspace.clone()));
        let lives: BTreeMap<_, _> = stream::iter(names).map(life).buffer_unordered(16).try_collect().await?;
        runs.retain(|run| lives[&run.workspace] == run.life);
        // Behind a whole page of a deleted namesake's runs there are only more of them.
        let next = next.filter(|_| workspace.is_none() || !runs.is_empty());
        Ok((runs, next))
    }

    async fn listed_runs(&self, after: Option<String>, limit: usize) -> Result<(Vec<Run>, Option<String>)> {
        let range = Range { partition: layout::ALL_RUNS.into(), after, descending: true, limit };
        let listed: Vec<(_, RunId)> = self.read_range(&range).await?;
        let next = listed.get(limit - 1).map(|(key, _)| key.clone());
        let read = async |(_, id): (String, RunId)| self.read::<Run>(&layout::run(&id)).await;
        let runs: Vec<_> = stream::iter(listed).map(read).buffered(32).try_collect().await?;
        Ok((runs.into_iter().flatten().collect(), next))
    }

    async fn merged_runs(
        &self,
        names: &[WorkspaceName],
        after: Option<String>,
        limit: usize,
    ) -> Result<(Vec<Run>, Option<String>)> {
        let pages = Vec::from_iter(names.iter().map(|name| self.runs(name, after.clone(), limit)));
        let mut runs: Vec<Run> = stream::iter(pages).buffered(16).try_concat().await?;
        runs.sort_by(|a, b| b.id.serial().cmp(a.id.serial()));
        runs.truncate(limit);
        let next = runs.get(limit - 1).map(|last| last.id.serial().to_owned());
        Ok((runs, next))
    }

    async fn lists_all_runs(&self) -> Result<bool> {
        Ok(self.read::<IgnoredAny>(&layout::all_runs_are_listed()).await?.is_some())
    }

    /// Puts the runs of format 1 in the list, once for the whole home.
    pub async fn list_all_earlier_runs(&self) -> Result<()> {
        if self.lists_all_runs().await? {
            return Ok(());
        }
        let mut is_whole = true;
        for name in self.all_workspace_names().await? {
            is_whole &= self.list_earlier_runs(&name).await?;
        }
        if is_whole {
            self.store.records.transact(&[put(layout::all_runs_are_listed(), &true, Expect::Anything)?]).await?;
        }
        Ok(())
    }

    /// It goes on where it was cut off. False if it must wait for a worker that may still queue unlisted runs.
    pub async fn list_earlier_runs(&self, name: &WorkspaceName) -> Result<bool> {
        while let Some(after) = self.any_workspace(name).await?.unlisted_after {
            let start = Some(after.clone()).filter(|after| !after.is_empty());
            let range =
                Range { partition: layout::runs(name), after: start, descending: false, limit: RECORDS_PER_CHANGE };
            let runs: Vec<(_, Run)> = self.read_range(&range).await?;
            let writes = runs.iter().map(|(_, run)| put(layout::listed_run(&run.id), &run.id, Expect::Anything));
            let writes = writes.collect::<Result<Vec<_>>>()?;
            let list = |change: &mut Change| {
                if !change.has_older_worker() && change.workspace.unlisted_after.as_ref() == Some(&after) {
                    change.workspace.unlisted_after =
                        runs.get(RECORDS_PER_CHANGE - 1).map(|(serial, _)| serial.clone());
                    change.write_guarded(&writes);
                }
                Ok(!change.has_older_worker())
            };
            if !self.change(name, list).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
