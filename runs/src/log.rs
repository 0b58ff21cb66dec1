//! A run's log, stored as numbered chunks, and what its plan leaves for people to read.

use furrow_shared::log::Entry;
use furrow_shared::name::RunId;
use furrow_shared::plan::PlannedChange;
use furrow_shared::refusal::{Refusal, shorten};
use furrow_shared::run::Run;
use furrow_store::Bucket;
use futures::future::try_join_all;

use crate::{Ledger, Result, Scan, Tenure, layout};

/// Chunks are at most 256 KiB, so that this many fit in one Lambda answer.
const CHUNKS_PER_PAGE: usize = 16;
const WARNING_BYTES: usize = 2000;

impl Ledger {
    /// The entries after a cursor, the cursor after them, and whether more may be stored already.
    pub async fn log_page(&self, run: &RunId, after: Option<&str>) -> Result<(Vec<Entry>, Option<String>, bool)> {
        let prefix = layout::log(run);
        let after_key = after.map(|cursor| format!("{prefix}{cursor}"));
        let keys = self.objects().list(Bucket::State, &prefix, after_key.as_deref(), CHUNKS_PER_PAGE).await?;
        let chunks = try_join_all(keys.iter().map(|key| self.read_view::<Vec<Entry>>(key))).await?;
        let cursor = keys.last().and_then(|key| key.strip_prefix(&prefix)).or(after).map(str::to_owned);
        Ok((chunks.concat(), cursor, keys.len() == CHUNKS_PER_PAGE))
    }

    pub(crate) async fn whole_log(&self, run: &RunId) -> Result<Vec<Entry>> {
        let (mut entries, mut cursor, mut more) = (Vec::new(), None, true);
        while more {
            let page;
            (page, cursor, more) = self.log_page(run, cursor.as_deref()).await?;
            entries.extend(page);
        }
        Ok(entries)
    }

    pub async fn plan_text(&self, run: &Run) -> Result<Option<String>> {
        let Some(plan) = &run.plan else { return Ok(None) };
        let bytes = self.required_object(&layout::plan_text(&run.id, plan.fence)).await?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// One page of it, and the offset of the next.
    pub async fn plan_page(&self, run: &Run, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        match &run.plan {
            Some(plan) => self.page_of_text(&layout::plan_text(&run.id, plan.fence), offset, length).await,
            None => Ok((run.error.clone().unwrap_or_default(), None)),
        }
    }

    /// A page of what the engine wrote for a person besides a plan: generated configuration, or an object of the state.
    pub async fn engine_output(&self, run: &RunId, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        let key = layout::engine_output(run);
        if self.objects().size(Bucket::State, &key).await?.is_none() {
            return Err(
                Refusal::not_found(format!("run {run} has generated no configuration, and shown no object")).into()
            );
        }
        self.page_of_text(&key, offset, length).await
    }

    pub async fn plan_warnings(&self, run: &Run) -> Result<Vec<String>> {
        match run.plan.as_ref().filter(|plan| plan.warnings > 0) {
            Some(plan) => self.read_view(&layout::warnings(&run.id, plan.fence)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Of managed objects only.
    pub async fn planned_changes(&self, run: &Run) -> Result<Vec<PlannedChange>> {
        let Some(plan) = &run.plan else { return Ok(Vec::new()) };
        let all: Vec<PlannedChange> = self.read_view(&layout::changes(&run.id, plan.fence)).await?;
        Ok(all.into_iter().filter(PlannedChange::changes_an_object).collect())
    }

    /// All that the plan's text names.
    pub fn scan_plan(&self, run: &Run, offset: usize) -> Option<Scan<'_, PlannedChange>> {
        run.plan.as_ref().map(|plan| Scan::new(self, layout::changes(&run.id, plan.fence), offset))
    }
}

impl Tenure {
    /// Chunks must be stored in the order of their numbers, or a reader that follows would skip one.
    pub async fn store_log_chunk(&self, number: u64, entries: &[Entry]) -> Result<()> {
        self.save_real_names().await?;
        self.ledger.write_view(&layout::log_chunk(&self.run.id, self.fence(), number), &entries).await
    }

    pub async fn store_engine_output(&self, text: &[u8]) -> Result<()> {
        let masked = self.masker().mask(&String::from_utf8_lossy(text)).into_bytes();
        Ok(self.ledger.objects().put(Bucket::State, &layout::engine_output(&self.run.id), masked).await?)
    }

    pub async fn store_plan(&self, text: String, changes: &[PlannedChange], warnings: &[String]) -> Result<()> {
        changes.iter().for_each(|change| self.spare(&change.address));
        if !warnings.is_empty() {
            let warnings =
                Vec::from_iter(warnings.iter().map(|text| shorten(&self.masker().mask(text), WARNING_BYTES)));
            self.ledger.write_view(&layout::warnings(&self.run.id, self.fence()), &warnings).await?;
        }
        let key = layout::plan_text(&self.run.id, self.fence());
        self.ledger.objects().put(Bucket::State, &key, self.masker().mask(&text).into_bytes()).await?;
        let changes = Vec::from_iter(changes.iter().map(|change| self.redact_change(change)));
        self.save_real_names().await?;
        self.ledger.write_view(&layout::changes(&self.run.id, self.fence()), &changes).await
    }
}
