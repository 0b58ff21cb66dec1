//! The embedded home, where this process is the API and the workers too.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use furrow_runs::Ledger;
use furrow_shared::api::{Command, Query};
use furrow_shared::manifest::Site;
use furrow_shared::name::RunId;
use furrow_shared::principal::Principal;
use furrow_shared::run::{Mode, Phase};
use furrow_store::Queue;
use furrow_worker::{Shift, Worker};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::plain;

const BUSY_PAUSE: Duration = Duration::from_millis(150);
/// As much as a main thread has.
pub const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Embedded {
    pub path: PathBuf,
    pub ledger: Ledger,
}

fn cause(error: furrow_runs::Error) -> anyhow::Error {
    match error {
        furrow_runs::Error::Refused(refusal) => refusal.into(),
        other => plain(other),
    }
}

impl Embedded {
    pub fn open(path: PathBuf) -> Result<Self> {
        Ok(Self { ledger: Ledger::new(furrow_store::embedded::open(&path)?), path })
    }

    pub fn site() -> Site {
        Site { account: "local".into(), region: "local".into() }
    }

    pub fn worker(&self) -> Result<Worker> {
        Ok(Worker::embedded(self.ledger.clone(), &self.path)?)
    }

    /// No schedule sweeps this home, so whoever asks about a run first lets a dead worker's lease expire, and
    /// repairs the state after it.
    pub async fn query(&self, query: Query) -> Result<Value> {
        let names = match &query {
            Query::Run { run, .. } => vec![run.workspace()],
            Query::Workspace { workspace }
            | Query::Hold { workspace }
            | Query::Runs { workspace: Some(workspace), .. } => {
                vec![workspace.clone()]
            }
            Query::Workspaces { after: None } => self.ledger.all_workspace_names().await?,
            Query::Runs { after, .. } => {
                // A home that is read-only is listed all the same, only more slowly.
                let _ = self.ledger.list_all_earlier_runs().await;
                let (runs, _) = self.ledger.page_of_runs(None, after.clone(), furrow_describe::PAGE).await?;
                runs.into_iter().filter(|run| !run.status.is_at_rest()).map(|run| run.workspace).collect()
            }
            _ => Vec::new(),
        };
        for name in &names {
            if let Some(dead) = self.ledger.expire(name).await? {
                self.apart(async move |home| home.work(&home.worker()?, Phase::Apply, &dead).await).await?;
            }
        }
        furrow_describe::answer(&self.ledger, query).await.map_err(cause)
    }

    pub async fn command(&self, command: Command) -> Result<Value> {
        let user = Principal::named(&std::env::var("USER").unwrap_or_else(|_| "local".into()));
        let site = Self::site();
        Box::pin(furrow_control::execute(&self.ledger, &site, &user, command)).await.map_err(cause)
    }

    pub async fn work(&self, worker: &Worker, phase: Phase, run: &RunId) -> Result<()> {
        let shift = Shift::default();
        // Boxed, because a whole job inside a command's future nests deeper than the compiler allows.
        match phase {
            Phase::Plan => Box::pin(worker.work(phase, run, &shift, furrow_plan::plan)).await?,
            Phase::Apply => Box::pin(worker.work(phase, run, &shift, furrow_apply::apply)).await?,
        }
        Ok(())
    }

    /// Does `work` on a thread of its own, so that it goes on while this one waits for someone to read its output.
    pub async fn apart(&self, work: impl AsyncFnOnce(Self) -> Result<()> + Send + 'static) -> Result<()> {
        let (runtime, home, (done, result)) = (Handle::current(), self.clone(), oneshot::channel());
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || done.send(runtime.block_on(work(home)))).context("cannot start a thread for the run")?;
        result.await?
    }

    /// Works one run until it rests. Other workspaces are left alone: they would get this user's credentials.
    pub async fn drive(&self, id: &RunId) -> Result<()> {
        let worker = self.worker()?;
        let mut last_seen = None;
        loop {
            let workspace = self.ledger.workspace(&id.workspace()).await?;
            let Some(run) = workspace.open_run(id).filter(|run| !run.status.is_at_rest()) else { break };
            if workspace.obstacle(run).is_some() {
                break;
            }
            if last_seen.replace(run.status) == Some(run.status) {
                tokio::time::sleep(BUSY_PAUSE).await;
            }
            // The run that goes first may have no command of its own to work it.
            let next = workspace.goes_before(run).unwrap_or(run);
            match next.awaited_phase() {
                Some(phase) => self.work(&worker, phase, &next.id).await?,
                None => drop(self.ledger.expire(&workspace.name).await?),
            }
        }
        self.plan_what_went_stale(&worker, id).await?;
        self.ledger.clear_snapshots(&id.workspace()).await?;
        // They would pile up unanswered. `furrow work` sweeps first, which rings again for whatever waits.
        self.take_rings().await.map(drop)
    }

    /// The command that planned a deploy may have ended long before this run made that plan stale.
    async fn plan_what_went_stale(&self, worker: &Worker, id: &RunId) -> Result<()> {
        if self.ledger.run(id).await?.mode != Mode::Instances {
            return Ok(());
        }
        let open = self.ledger.workspace(&id.workspace()).await?.open_runs;
        match open.iter().find(|run| run.mode.is_ordered() && run.parent.is_some()) {
            Some(again) => self.work(worker, Phase::Plan, &again.id).await,
            None => Ok(()),
        }
    }

    /// Empties the queues, and returns the runs that were rung for.
    pub async fn take_rings(&self) -> Result<Vec<(Phase, RunId)>> {
        let mut rings = Vec::new();
        for phase in [Phase::Apply, Phase::Plan] {
            let (queues, queue) = (self.ledger.queues(), Queue::Work(phase));
            while let batch @ [_, ..] = &queues.receive(queue).await?[..] {
                for message in batch {
                    rings.extend(self.ledger.receive(phase, &message.delivery).await?.map(|run| (phase, run)));
                    queues.acknowledge(queue, &message.receipt).await?;
                }
            }
        }
        Ok(rings)
    }
}
