//! Stores what a run leaves for people to read, masked.

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::Entry;
use furrow_shared::text::shorten;
use furrow_store::Bucket;

use crate::{HeldLease, Result, layout};

const WARNING_BYTES: usize = 2000;

impl HeldLease {
    /// Chunks must be stored in the order of their numbers, or a reader that follows would skip one.
    pub async fn store_log_chunk(&self, number: u64, entries: &[Entry]) -> Result<()> {
        self.save_real_names().await?;
        self.views().write(&layout::log_chunk(&self.run.id, self.fence(), number), &entries).await
    }

    pub async fn store_engine_output(&self, text: &[u8]) -> Result<()> {
        let masked = self.masker().mask(&String::from_utf8_lossy(text)).into_bytes();
        Ok(self.port.objects().put(Bucket::State, &layout::engine_output(&self.run.id), masked).await?)
    }

    pub async fn store_plan(&self, text: String, changes: &[PlannedChange], warnings: &[String]) -> Result<()> {
        for change in changes {
            self.spare(&change.address);
        }
        if !warnings.is_empty() {
            let warnings =
                Vec::from_iter(warnings.iter().map(|text| shorten(&self.masker().mask(text), WARNING_BYTES)));
            self.views().write(&layout::warnings(&self.run.id, self.fence()), &warnings).await?;
        }
        let key = layout::plan_text(&self.run.id, self.fence());
        self.port.objects().put(Bucket::State, &key, self.masker().mask(&text).into_bytes()).await?;
        let changes = Vec::from_iter(changes.iter().map(|change| self.redact_change(change)));
        self.save_real_names().await?;
        self.views().write(&layout::changes(&self.run.id, self.fence()), &changes).await
    }
}
