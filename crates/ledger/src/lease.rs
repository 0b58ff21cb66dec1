//! What a worker reads and stores while it holds a workspace's lease. All of it goes through the [`Port`].

mod carried;
mod concealment;
mod instances;
mod journal;
mod states;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use furrow_shared::clock::Clock;
use furrow_shared::digest::DigestKey;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::engine::plan::upstreams::PlannedOutputs;
use furrow_shared::model::{Entry, Run, SavedPlan, Workspace};
use furrow_shared::rules::{Signal, Update, standing_approval};
use furrow_shared::text::shorten;
use furrow_store::Bucket;
use futures::future::try_join_all;

use self::concealment::Concealed;
use crate::{Leased, Port, Result, Views, layout};

const WARNING_BYTES: usize = 2000;

#[derive(Clone)]
pub struct HeldLease {
    pub port: Arc<Port>,
    /// As they were when the lease was taken.
    pub workspace: Workspace,
    pub run: Run,
    /// The one that the lease runs by.
    pub clock: Clock,
    pub digest_key: DigestKey,
    pub lease_time: Duration,
    pub build_timeout: Option<Duration>,
    concealed: Arc<Mutex<Concealed>>,
}

impl HeldLease {
    pub(crate) fn new(port: Port, leased: Leased) -> Self {
        let Leased { workspace, mut run, clock, lease_time, digest_key, build_timeout } = leased;
        run.options.parallelism = run.options.parallelism.or(workspace.settings.parallelism);
        let concealed = Arc::new(Mutex::new(Concealed::new(digest_key.clone())));
        Self { port: Arc::new(port), workspace, run, clock, digest_key, lease_time, build_timeout, concealed }
    }

    pub fn in_codebuild(&self) -> bool {
        self.workspace.lease.as_ref().and_then(|lease| lease.terms.as_ref()).is_some_and(|terms| terms.in_codebuild)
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

    /// Chunks must be stored in the order of their numbers, or a reader that follows would skip one.
    pub async fn store_log_chunk(&self, number: u64, entries: &[Entry]) -> Result<()> {
        self.save_real_names().await?;
        self.views().write(&layout::log_chunk(&self.run.id, self.fence(), number), &entries).await
    }

    pub async fn store_engine_output(&self, text: &[u8]) -> Result<()> {
        let masked = self.masker().mask(&String::from_utf8_lossy(text)).into_bytes();
        Ok(self.port.objects().put(Bucket::State, &layout::engine_output(&self.run.id), masked).await?)
    }

    /// For the previews of its dependants, if the run is a rollout's.
    pub async fn store_planned_outputs(&self, outputs: &PlannedOutputs) -> Result<()> {
        let Some(rollout) = &self.run.rollout else { return Ok(()) };
        self.views().write(&layout::planned_outputs(rollout, &self.run.id), outputs).await
    }

    /// `json` is masked already.
    pub async fn store_plan(
        &self,
        text: String,
        json: String,
        changes: &[PlannedChange],
        warnings: &[String],
    ) -> Result<()> {
        for change in changes {
            self.spare(&change.address);
        }
        let (id, fence, masker) = (&self.run.id, self.fence(), self.masker());
        let warnings = Vec::from_iter(warnings.iter().map(|text| shorten(&masker.mask(text), WARNING_BYTES)));
        let changes = Vec::from_iter(changes.iter().map(|change| self.redact_change(change)));
        self.save_real_names().await?;
        let mut views = vec![
            (layout::plan_text(id, fence), masker.mask(&text)),
            (layout::plan_json(id, fence), json),
            (layout::changes(id, fence), layout::encode(&changes)?),
        ];
        if !warnings.is_empty() {
            views.push((layout::warnings(id, fence), layout::encode(&warnings)?));
        }
        let put =
            async |(key, body): (String, String)| self.port.objects().put(Bucket::State, &key, body.into_bytes()).await;
        Ok(try_join_all(views.into_iter().map(put)).await.map(drop)?)
    }
}
