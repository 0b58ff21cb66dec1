//! A run's log, stored as numbered chunks, and what its plan leaves for people to read.

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Entry, Run, RunId};
use furrow_shared::refusal::Refusal;
use furrow_store::Bucket;
use futures::future::try_join_all;

use crate::{Result, Scan, Views, layout};

/// Chunks are at most 256 KiB, so that this many fit in one Lambda answer.
const CHUNKS_PER_PAGE: usize = 16;

impl<'a> Views<'a> {
    /// The entries after a cursor, the cursor after them, and whether more may be stored already.
    pub async fn log_page(self, run: &RunId, after: Option<&str>) -> Result<(Vec<Entry>, Option<String>, bool)> {
        let prefix = layout::log(run);
        let after_key = after.map(|cursor| format!("{prefix}{cursor}"));
        let keys = self.objects.list(Bucket::State, &prefix, after_key.as_deref(), CHUNKS_PER_PAGE).await?;
        let chunks = try_join_all(keys.iter().map(|key| self.read::<Vec<Entry>>(key))).await?;
        let cursor = keys.last().and_then(|key| key.strip_prefix(&prefix)).or(after).map(str::to_owned);
        Ok((chunks.concat(), cursor, keys.len() == CHUNKS_PER_PAGE))
    }

    pub(crate) async fn whole_log(self, run: &RunId) -> Result<Vec<Entry>> {
        let (mut entries, mut cursor, mut more) = (Vec::new(), None, true);
        while more {
            let page;
            (page, cursor, more) = self.log_page(run, cursor.as_deref()).await?;
            entries.extend(page);
        }
        Ok(entries)
    }

    pub async fn plan_text(self, run: &Run) -> Result<Option<String>> {
        let Some(plan) = &run.plan else { return Ok(None) };
        let bytes = self.required(&layout::plan_text(&run.id, plan.fence)).await?;
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// One page of it, and the offset of the next.
    pub async fn plan_page(self, run: &Run, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        match &run.plan {
            Some(plan) => self.page_of_text(&layout::plan_text(&run.id, plan.fence), offset, length).await,
            None => Ok((run.error.clone().unwrap_or_default(), None)),
        }
    }

    /// A page of what the engine wrote for a person besides a plan: generated configuration, or an object of the state.
    pub async fn engine_output(self, run: &RunId, offset: usize, length: usize) -> Result<(String, Option<usize>)> {
        let key = layout::engine_output(run);
        if self.objects.size(Bucket::State, &key).await?.is_none() {
            return Err(
                Refusal::not_found(format!("run {run} has generated no configuration, and shown no object")).into()
            );
        }
        self.page_of_text(&key, offset, length).await
    }

    pub async fn plan_warnings(self, run: &Run) -> Result<Vec<String>> {
        match run.plan.as_ref().filter(|plan| plan.warnings > 0) {
            Some(plan) => self.read(&layout::warnings(&run.id, plan.fence)).await,
            None => Ok(Vec::new()),
        }
    }

    /// Of managed objects only.
    pub async fn planned_changes(self, run: &Run) -> Result<Vec<PlannedChange>> {
        let Some(plan) = &run.plan else { return Ok(Vec::new()) };
        let all: Vec<PlannedChange> = self.read(&layout::changes(&run.id, plan.fence)).await?;
        Ok(all.into_iter().filter(PlannedChange::changes_an_object).collect())
    }

    /// All that the plan's text names.
    pub fn scan_plan(self, run: &Run, offset: usize) -> Option<Scan<'a, PlannedChange>> {
        run.plan.as_ref().map(|plan| Scan::new(self, layout::changes(&run.id, plan.fence), offset))
    }
}
