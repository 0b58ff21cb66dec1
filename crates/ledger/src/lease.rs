//! What a worker reads and stores while it holds a workspace's lease. All of it goes through the [`Port`].

mod carried;
mod concealment;
mod instances;
mod journal;
mod output;
mod states;

use std::sync::{Arc, Mutex};

use furrow_shared::clock::Clock;
use furrow_shared::digest::DigestKey;
use furrow_shared::model::{Run, SavedPlan, Workspace};
use furrow_shared::rules::{Signal, Update, standing_approval};
use furrow_store::Bucket;

use self::concealment::Concealed;
use crate::{Port, Result, Views, layout};

#[derive(Clone)]
pub struct HeldLease {
    pub port: Arc<dyn Port>,
    /// As they were when the lease was taken.
    pub workspace: Workspace,
    pub run: Run,
    /// The one that the lease runs by.
    pub clock: Clock,
    pub digest_key: DigestKey,
    concealed: Arc<Mutex<Concealed>>,
}

impl HeldLease {
    pub fn new(port: Arc<dyn Port>, workspace: Workspace, run: Run, clock: Clock, digest_key: DigestKey) -> Self {
        let concealed = Arc::new(Mutex::new(Concealed::new(digest_key.clone())));
        Self { port, workspace, run, clock, digest_key, concealed }
    }

    pub fn views(&self) -> Views<'_> {
        Views { objects: self.port.objects() }
    }

    pub fn fence(&self) -> u64 {
        self.workspace.fence
    }

    pub async fn renew(&self) -> Result<Signal> {
        self.port.update(Update::Renew).await
    }

    /// Asks whether to stop, at the price of a read.
    pub async fn signal(&self) -> Result<Signal> {
        Ok(Signal::of(&self.port.workspace().await?, &self.run.id))
    }

    /// Records that the engine may have begun things which the stored log does not show.
    pub async fn set_log_behind(&self, is_behind: bool) -> Result<()> {
        let (marked, noted) =
            futures::join!(self.mark_log(!is_behind), self.port.update(Update::LogIsBehind(is_behind)));
        marked.and(noted.map(drop))
    }

    async fn mark_log(&self, is_current: bool) -> Result<()> {
        let (objects, key) = (self.port.objects(), layout::current_log_mark(&self.run.id));
        match is_current {
            true => Ok(objects.put(Bucket::State, &key, Vec::new()).await?),
            false => Ok(objects.delete(Bucket::State, &key).await?),
        }
    }

    /// Whether the plan, once it is handed in, will need no further approval.
    pub async fn is_approved_already(&self, plan: &SavedPlan) -> Result<bool> {
        let workspace = self.port.workspace().await?;
        Ok(workspace.open_run(&self.run.id).and_then(|run| standing_approval(&workspace, run, plan)).is_some())
    }

    /// Commits `approved → applying`. The engine may start only if this says to go on.
    pub async fn begin_apply(&self, writes_ahead: bool) -> Result<Signal> {
        if self.run.plan.is_some() {
            self.mark_log(true).await?;
        }
        self.port.update(Update::BeginApply { writes_ahead }).await
    }
}
