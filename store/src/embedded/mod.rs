//! The embedded home: SQLite and files in one folder, durable and safe across processes.

mod database;
mod events;
mod files;
mod secrets;

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use furrow_shared::Timestamp;

pub use self::files::{copy_atomically, path_of_link};
use crate::{Result, Store, StoreError};

pub fn open(home: &Path) -> Result<Store> {
    let action = || format!("open the embedded home {}", home.display());
    let failed = |error| StoreError::unavailable(action(), error);
    // States and plans hold secrets in clear. The inner folder is private even when the home was there before.
    let folder = home.join("store");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
    let folder = folder.canonicalize().map_err(failed)?;
    let database = Arc::new(database::Database::open(&folder)?);
    Ok(Store {
        records: database.clone(),
        queues: database,
        secrets: Arc::new(secrets::SecretFiles(folder.join("secrets"))),
        events: Arc::new(events::EventFile(home.join("events.jsonl"))),
        objects: Arc::new(files::Files::new(folder)),
        clock: Arc::new(Timestamp::now),
    })
}

/// Runs disk work off the async threads, so that a slow disk cannot delay a heartbeat.
async fn blocking<T, E>(action: String, work: impl FnOnce() -> std::result::Result<T, E> + Send + 'static) -> Result<T>
where
    T: Send + 'static,
    E: std::error::Error + Send + 'static,
{
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result.map_err(|error| StoreError::unavailable(action, error)),
        Err(error) => Err(StoreError::unavailable(action, error)),
    }
}
