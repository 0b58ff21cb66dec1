//! The embedded home, where this process is the API and the workers too.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use furrow_api::{Call, Queries, Service, op};
use furrow_control::Controller;
use furrow_describe::Answers;
use furrow_ledger::{Broker, Ledger};
use furrow_shared::model::{ConnectionId, Mode, Phase, Principal, Rights, RunId, Site};
use furrow_shared::refusal::Failure;
use furrow_store::Queue;
use furrow_sync::Syncer;
use furrow_worker::{Host, Launch, holder, lease_time};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::plain;
use crate::global::embedded_home;
use crate::terminal::note;

const BUSY_PAUSE: Duration = Duration::from_millis(150);
/// As much as a main thread has.
pub const STACK_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Embedded {
    pub path: PathBuf,
    pub ledger: Ledger,
}

impl Embedded {
    pub fn open() -> Result<Self> {
        let path = embedded_home()?;
        let ledger = Ledger::new(furrow_store::embedded::open(&path)?);
        Host::clear_embedded(&path);
        Ok(Self { ledger, path })
    }

    pub fn site() -> Site {
        Site { account: "local".into(), region: "local".into() }
    }

    pub fn worker(&self) -> Result<Host> {
        Ok(Host::embedded(&self.path)?)
    }

    /// Whoever runs the command.
    pub fn user() -> Principal {
        Principal::Local(std::env::var("USER").unwrap_or_else(|_| "local".into()))
    }

    pub async fn call(&self, call: &Call) -> Result<Value> {
        let answer = match call.route.method == "GET" {
            true => self.query(call).await?,
            false => {
                Controller { ledger: self.ledger.clone(), site: Self::site() }.call(&Self::user(), call.clone()).await
            }
        };
        answer.map_err(|failure| match failure {
            Failure::Refused(refusal) => refusal.into(),
            other => plain(other),
        })
    }

    /// No schedule sweeps this home, so whoever asks about a run first lets a dead worker's lease expire, and
    /// repairs the state after it.
    async fn query(&self, call: &Call) -> Result<Result<Value, Failure>> {
        let describer = Answers(self.ledger.clone(), Rights::unlimited(Self::user()));
        let names = match call.workspace() {
            Some(name) if call.is::<op::Run>() || call.is::<op::Runs>() => vec![name],
            Some(name) if call.is::<op::Workspace>() || call.is::<op::Hold>() => vec![name],
            None if call.is::<op::Workspaces>() && call.fields["after"].is_null() => {
                self.ledger.workspaces().all_names().await?
            }
            None if call.is::<op::Runs>() => {
                // A home that is read-only is listed all the same, only more slowly.
                let _ = self.ledger.runs().list_all_earlier().await;
                let page = describer.runs(call.parse()?).await.map_err(plain)?;
                let working = page.runs.iter().filter(|run| !run.status.is_at_rest()).map(|run| run.workspace.clone());
                match Vec::from_iter(working) {
                    names if names.is_empty() => return Ok(Ok(serde_json::json!(page))),
                    names => names,
                }
            }
            _ => Vec::new(),
        };
        for name in &names {
            self.ledger.speculative().expire_all(name).await?;
            if let Some(dead) = self.ledger.upkeep().expire(name).await? {
                self.apart(async move |home| home.work(&home.worker()?, Phase::Apply, &dead).await).await?;
            }
        }
        Ok(describer.dispatch(call).await)
    }

    pub async fn work(&self, worker: &Host, phase: Phase, run: &RunId) -> Result<()> {
        let (broker, asked_at) = (Broker::new(self.ledger.clone(), lease_time()?), self.ledger.clock().now());
        if let Some(lease) = broker.claim(run, phase, holder(phase), None).await? {
            furrow_runner::work(worker, lease, Launch { phase, deadline: None }, asked_at).await?;
            self.ledger.index().update_or_warn(&run.workspace()).await;
        }
        Ok(())
    }

    /// What a stack's sync function does. The lock stands in for its queue, which gives a repository to one at a time.
    pub async fn sync(&self, id: &ConnectionId, poll: bool) -> Result<()> {
        let lock = fs_err::File::create(self.path.join(format!("sync-{id}.lock")))?.into_parts().0;
        tokio::task::block_in_place(|| lock.lock())?;
        let syncer = Syncer { ledger: &self.ledger, site: Self::site(), confines_runs: false, say: &|line| note(line) };
        Ok(syncer.sync(id, poll).await?)
    }

    /// Does `work` on a thread of its own, so that it goes on while this one waits for someone to read its output.
    pub async fn apart(&self, work: impl AsyncFnOnce(Self) -> Result<()> + Send + 'static) -> Result<()> {
        let (runtime, home, (done, result)) = (Handle::current(), self.clone(), oneshot::channel());
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || done.send(runtime.block_on(work(home)))).context("cannot start a thread for the run")?;
        result.await?
    }

    /// Works one run until it ends or waits for approval. Other workspaces are left alone: they would get this user's credentials.
    pub async fn drive(&self, id: &RunId) -> Result<()> {
        let worker = self.worker()?;
        let mut last_seen = None;
        loop {
            let workspace = self.ledger.workspace_of(id).await?;
            let Some(run) = workspace.open_run(id).filter(|run| !run.status.is_at_rest()) else { break };
            if workspace.is_blocked(run) {
                break;
            }
            if last_seen.replace(run.status) == Some(run.status) {
                tokio::time::sleep(BUSY_PAUSE).await;
            }
            // The run that goes first may have no command of its own to work it.
            let next = workspace.goes_before(run).unwrap_or(run);
            match next.awaited_phase() {
                Some(phase) => self.work(&worker, phase, &next.id).await?,
                None if next.speculation.is_some() => drop(self.ledger.speculative().expire(id).await?),
                None => drop(self.ledger.upkeep().expire(&workspace.name).await?),
            }
        }
        self.plan_what_went_stale(&worker, id).await?;
        self.ledger.upkeep().clear_snapshots(&id.workspace()).await?;
        // They would pile up unanswered. `furrow work` sweeps first, which wakes a worker again for whatever waits.
        self.take_wake_ups().await.map(drop)
    }

    /// The command that planned a deploy may have ended long before this run made that plan stale.
    async fn plan_what_went_stale(&self, worker: &Host, id: &RunId) -> Result<()> {
        if self.ledger.runs().get(id).await?.mode != Mode::Instances {
            return Ok(());
        }
        let open = self.ledger.workspaces().get(&id.workspace()).await?.open_runs;
        match open.iter().find(|run| run.mode.is_ordered() && run.parent.is_some()) {
            Some(again) => self.work(worker, Phase::Plan, &again.id).await,
            None => Ok(()),
        }
    }

    /// Empties the queues, and returns the runs that a worker was to be woken for.
    pub async fn take_wake_ups(&self) -> Result<Vec<(Phase, RunId)>> {
        let mut wake_ups = Vec::new();
        // A rollout's message, on the plan queue, may approve a run.
        for phase in [Phase::Plan, Phase::Apply] {
            let (queues, queue) = (self.ledger.queues(), Queue::Work(phase));
            while let batch @ [_, ..] = &queues.receive(queue).await?[..] {
                for message in batch {
                    let run = self.ledger.inbox().receive(phase, &message.delivery).await?;
                    wake_ups.extend(run.map(|run| (phase, run)));
                    queues.acknowledge(queue, &message.receipt).await?;
                }
            }
        }
        wake_ups.sort_by_key(|(phase, _)| *phase != Phase::Apply);
        Ok(wake_ups)
    }
}
