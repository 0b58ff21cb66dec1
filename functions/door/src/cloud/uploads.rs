//! The objects that engines upload, each named by its id.

use std::time::Duration;

use furrow_ledger::{Ledger, Result, layout};
use furrow_shared::model::{UploadId, WorkspaceName};
use furrow_store::{Bucket, Transfer};

use super::visit::Visit;

/// As long as a stack's bucket keeps them.
const LIFE: Duration = Duration::from_secs(24 * 60 * 60);

pub fn key(upload: &UploadId) -> String {
    format!("{}{upload}", layout::engine_uploads(&upload.workspace))
}

pub async fn link(visit: &Visit<'_>, upload: &UploadId) -> Result<String> {
    Ok(visit.url(&visit.ledger().objects().link(Bucket::State, &key(upload), Transfer::Put).await?))
}

/// Nothing announces the end of an upload, but an object is whole or absent.
pub async fn has_arrived(ledger: &Ledger, upload: &UploadId) -> Result<bool> {
    Ok(ledger.objects().size(Bucket::State, &key(upload)).await?.is_some())
}

/// It may hold secrets. If this fails, it goes with the old ones.
pub async fn remove(ledger: &Ledger, upload: &UploadId) {
    let _ = ledger.objects().delete(Bucket::State, &key(upload)).await;
}

/// Those that have arrived and were not used.
pub async fn waiting(ledger: &Ledger, workspace: &WorkspaceName, kinds: &[&str]) -> Result<Vec<UploadId>> {
    let prefix = layout::engine_uploads(workspace);
    let keys = ledger.objects().list(Bucket::State, &prefix, None, 1000).await?;
    Ok(keys.iter().filter_map(|key| UploadId::parse(key.strip_prefix(&prefix)?, kinds).ok()).collect())
}

pub async fn remove_old(ledger: &Ledger, workspace: &WorkspaceName, kinds: &[&str]) -> Result<()> {
    for old in waiting(ledger, workspace, kinds).await?.iter().filter(|it| it.at < ledger.now() - LIFE) {
        remove(ledger, old).await;
    }
    Ok(())
}
