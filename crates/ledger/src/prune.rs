//! Frees old runs with their logs and plans, and the releases that no run that stays names.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_shared::Timestamp;
use furrow_shared::model::{Pruned, Release, ReleaseName, Run, Workspace, WorkspaceName};
use furrow_shared::refusal::Refusal;
use furrow_store::{Bucket, Expect, Range, Write};
use futures::{StreamExt, TryStreamExt, stream};

use crate::layout::{self, put};
use crate::ledger::Upkeep;
use crate::transaction::{About, Transaction};
use crate::{Ledger, Result};

const DEFAULT_AGE: u64 = 90 * 24 * 60 * 60;
/// Few enough for one transaction, and for the time that the API allows.
const PER_CALL: usize = 40;

struct Pruning<'a> {
    ledger: &'a Ledger,
    workspace: Workspace,
    cutoff: Timestamp,
    is_dry: bool,
}

impl Upkeep<'_> {
    /// Does one part of the work, and says where the next begins.
    pub async fn prune(
        self,
        name: &WorkspaceName,
        age: Option<u64>,
        is_dry: bool,
        after: Option<&str>,
    ) -> Result<Pruned> {
        let workspace = self.ledger.workspaces().get(name).await?;
        let age = Duration::from_secs(age.or(workspace.settings.retention).unwrap_or(DEFAULT_AGE));
        let cutoff = self.ledger.now().checked_sub(age).unwrap_or(Timestamp::MIN);
        let pruning = Pruning { ledger: self.ledger, workspace, cutoff, is_dry };
        match after.unwrap_or("runs:").split_once(':') {
            Some(("runs", after)) => pruning.runs(after).await,
            Some(("releases", after)) => pruning.releases(after).await,
            _ => Err(Refusal::bad_cursor().into()),
        }
    }

    /// Carries out `retention`. What has gone stays gone, so it gets further each time that it is cut off.
    pub async fn obey_retention(self, name: &WorkspaceName) -> Result<()> {
        let mut after = None;
        while let next @ Some(_) = self.prune(name, None, false, after.as_deref()).await?.next {
            after = next;
        }
        let note = |change: &mut Transaction| {
            change.workspace.pruned_at = Some(change.now);
            Ok(())
        };
        self.ledger.change(name, note).await
    }
}

fn needs_release(workspace: &Workspace, name: &ReleaseName) -> bool {
    let mut named = workspace.open_runs.iter().map(|run| &run.release).chain([&workspace.base_release]);
    named.any(|release| release.as_ref() == Some(name))
}

fn page_of(partition: String, after: &str) -> Range {
    layout::ascending(partition, Some(after.to_owned()).filter(|after| !after.is_empty()), PER_CALL)
}

impl Pruning<'_> {
    fn may_go(&self, run: &Run) -> bool {
        let Workspace { hold, drift, newest_deploy, life, lease, .. } = &self.workspace;
        let held = hold.iter().flat_map(|hold| hold.settled_by.iter().chain([&hold.run]));
        let mut named = held.chain(drift.iter().map(|drift| &drift.run)).chain(lease.iter().map(|lease| &lease.run));
        run.status.has_ended()
            && !run.is_speculating()
            && run.trail.last().is_some_and(|end| end.at < self.cutoff)
            && !named.any(|id| *id == run.id)
            && !(run.life == *life && newest_deploy.as_ref() == Some(&run.order))
    }

    /// Returns the bytes of all below the `folders`, and of the `files`.
    async fn free(&self, bucket: Bucket, folders: &[String], files: &[String]) -> Result<u64> {
        let (objects, mut found) = (self.ledger.objects(), Vec::new());
        for folder in folders {
            found.extend(objects.sizes(bucket, folder, None, usize::MAX).await?);
        }
        // By listing, because whoever prunes may not read them.
        for file in files {
            let (folder, before) = (&file[..=file.rfind('/').unwrap_or(0)], &file[..file.len() - 1]);
            let next = objects.sizes(bucket, folder, Some(before), 1).await?;
            found.extend(next.into_iter().filter(|(key, _)| key == file));
        }
        let bytes = found.iter().map(|(_, bytes)| bytes).sum();
        if !self.is_dry {
            self.ledger.views().delete(bucket, found.into_iter().map(|(key, _)| key).collect()).await?;
        }
        Ok(bytes)
    }

    /// A state that its backend refused is a state all the same, and stays.
    async fn free_run(&self, run: Run) -> Result<u64> {
        let id = &run.id;
        let debug_logs = run.options.log_level.map(|_| layout::debug_logs(id));
        let files = [
            (!run.files.is_empty()).then(|| layout::written_files(id)),
            run.writes_ahead.then(|| layout::pending_repair(id)),
            run.plan.is_none().then(|| layout::edit_of(&run)),
        ];
        let folders = Vec::from_iter(debug_logs.into_iter().chain([layout::run_view(id, "")]));
        let bytes = self.free(Bucket::State, &folders, &Vec::from_iter(files.into_iter().flatten())).await?;
        // Last, so that what is left after a crash can still be found.
        if !self.is_dry {
            if let Some(rollout) = &run.rollout {
                self.ledger.rollouts().forget(rollout).await?;
            }
            self.ledger.write(&[layout::run(id), layout::listed_run(id)].map(Write::Delete)).await?;
        }
        Ok(bytes)
    }

    async fn runs(&self, after: &str) -> Result<Pruned> {
        let page: Vec<(_, Run)> = self.ledger.read_range(&page_of(layout::runs(&self.workspace.name), after)).await?;
        let next = match page.get(PER_CALL - 1) {
            Some((serial, run)) if run.order.at < self.cutoff => format!("runs:{serial}"),
            _ => "releases:".to_owned(),
        };
        let old =
            Vec::from_iter(page.into_iter().filter(|(_, run)| self.may_go(run)).map(|(_, run)| self.free_run(run)));
        let freed: Vec<_> = stream::iter(old).buffer_unordered(8).try_collect().await?;
        Ok(Pruned { runs: freed.len() as u64, releases: 0, bytes: freed.iter().sum(), next: Some(next) })
    }

    async fn releases(&self, after: &str) -> Result<Pruned> {
        let (ledger, Workspace { name, life, .. }) = (self.ledger, &self.workspace);
        let page: Vec<(_, Release)> = ledger.read_range(&page_of(layout::releases(name), after)).await?;
        let mut pruned =
            Pruned { next: page.get(PER_CALL - 1).map(|(name, _)| format!("releases:{name}")), ..Pruned::default() };
        let mut old = Vec::from_iter(page.into_iter().map(|(_, release)| release));
        old.retain(|release| {
            release.claimed_at.is_none_or(|at| at < self.cutoff) && !needs_release(&self.workspace, &release.name)
        });
        let runs = if old.is_empty() { Vec::new() } else { ledger.runs().of(name, None, layout::NO_LIMIT).await? };
        let named = BTreeSet::from_iter(
            runs.into_iter().filter(|run| run.life == *life && !self.may_go(run)).flat_map(|run| run.release),
        );
        for release in old.iter().filter(|release| release.life != *life || !named.contains(&release.name)) {
            if self.is_dry || self.withdraw(release).await? {
                let sealed = Vec::from_iter(release.contents.sealed.as_ref().map(|_| layout::sealed_part(release)));
                pruned.bytes += self.free(Bucket::Artifacts, &[layout::artifact(name, &release.name, "")], &[]).await?;
                pruned.bytes += self.free(Bucket::State, &[], &sealed).await?;
                pruned.releases += 1;
                if !self.is_dry {
                    ledger.write(&[Write::Delete(layout::release(name, &release.name))]).await?;
                }
            }
        }
        Ok(pruned)
    }

    /// Makes the release unusable, unless a run has come for it meanwhile.
    async fn withdraw(&self, release: &Release) -> Result<bool> {
        let key = layout::release(&release.workspace, &release.name);
        let withdraw = |change: &mut Transaction, _| {
            let may_be_previewed = change.workspace.last_speculative != self.workspace.last_speculative;
            if may_be_previewed
                || needs_release(&change.workspace, &release.name)
                || change.related()?.as_ref() != Some(release)
            {
                return Ok(false);
            }
            let going = Release { published: false, pruning_since: Some(change.now), ..release.clone() };
            change.writes.push(put(key.clone(), &going, Expect::Anything)?);
            change.is_barrier = true;
            Ok(true)
        };
        self.ledger.change_about(About { related: Some(&key), ..(&release.workspace).into() }, withdraw).await
    }
}
