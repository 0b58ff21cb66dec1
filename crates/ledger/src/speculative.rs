//! Finds the previews and drift runs that are open. No workspace's item names them, so they have a list of their own.

use std::collections::BTreeMap;

use furrow_shared::model::{Mode, Phase, Run, RunId, Workspace, WorkspaceName};
use furrow_shared::rules::WakeUp;
use futures::{StreamExt, TryStreamExt, stream};

use crate::layout;
use crate::ledger::Speculative;
use crate::transaction::Transaction;
use crate::{Ledger, Result};

/// In one workspace. It bounds what a list reads.
pub(crate) const MOST_OPEN: usize = 128;
const AT_ONCE: usize = 16;

impl Ledger {
    /// The workspace as that run has it: open runs, lease and state.
    pub async fn workspace_of(&self, run: &RunId) -> Result<Workspace> {
        Ok(self.change_of(self.subject(&run.workspace(), Some(run)).await?).workspace)
    }
}

impl Speculative<'_> {
    /// Oldest first. Some have ended, and their runners are still leaving.
    pub(crate) async fn listed(self, name: &WorkspaceName) -> Result<Vec<(RunId, Mode)>> {
        let range = layout::ascending(layout::SPECULATIVE_RUNS, Some(format!("{name} ")), 2 * MOST_OPEN);
        let listed = self.ledger.read_values::<(RunId, Mode)>(&range).await?.into_iter();
        Ok(listed.take_while(|(run, _)| run.workspace() == *name).collect())
    }

    async fn all(self) -> Result<Vec<(RunId, Mode)>> {
        self.ledger.read_values(&layout::ascending(layout::SPECULATIVE_RUNS, None, layout::NO_LIMIT)).await
    }

    /// Adds them to the open runs of their workspaces, for a reader.
    pub async fn show_in(self, workspaces: &mut [Workspace]) -> Result<()> {
        let listed = if let [one] = workspaces { self.listed(&one.name).await? } else { self.all().await? };
        let mut named = BTreeMap::from_iter(workspaces.iter_mut().map(|workspace| (workspace.name.clone(), workspace)));
        let wanted = listed.into_iter().filter(|(run, _)| named.contains_key(&run.workspace()));
        let reads = Vec::from_iter(wanted.map(|(run, _)| async move { self.ledger.read(&layout::run(&run)).await }));
        let runs: Vec<Option<Run>> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
        for run in runs.into_iter().flatten().filter(|run| !run.status.has_ended()) {
            if let Some(workspace) = named.get_mut(&run.workspace).filter(|workspace| workspace.life == run.life) {
                let later = workspace.open_runs.iter().position(|other| other.id.serial() > run.id.serial());
                workspace.open_runs.insert(later.unwrap_or(workspace.open_runs.len()), run);
            }
        }
        Ok(())
    }

    /// Lets what has expired expire, and returns the run if it could start.
    pub async fn expire(self, run: &RunId) -> Result<Option<WakeUp>> {
        self.ledger.change_run(run, |change: &mut Transaction| Ok(change.next_to_start())).await
    }

    /// It ends those of a workspace that has been deleted. Returns whether there were any.
    pub async fn expire_all(self, name: &WorkspaceName) -> Result<bool> {
        let listed = self.listed(name).await?;
        for (run, _) in &listed {
            self.expire(run).await?;
        }
        Ok(!listed.is_empty())
    }

    /// The sweep's part. One run's fault keeps none of the others from being repaired.
    pub async fn repair(self) -> Result<()> {
        let repairs = Vec::from_iter(self.all().await?.into_iter().map(|(run, _)| async move {
            if let Some(wake_up) = self.expire(&run).await? {
                self.ledger.wake(&wake_up).await;
            }
            Ok(())
        }));
        stream::iter(repairs).buffered(AT_ONCE).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// The sweep makes good a failure.
    pub(crate) async fn wake_drift_runs(self, name: &WorkspaceName) {
        for (run, _) in self.listed(name).await.unwrap_or_default().into_iter().filter(|it| it.1 == Mode::Drift) {
            self.ledger.wake(&WakeUp { phase: Phase::Plan, run }).await;
        }
    }
}
