//! The embedded home: SQLite and files in one folder, durable and safe across processes.

mod database;
mod files;

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use furrow_shared::Timestamp;

pub use self::files::{copy_atomically, path_of_link};
use crate::{Bucket, Result, Store, StoreError, Transfer};

/// Makes the link to an object, for callers who cannot open the home's files.
pub type Linker = Arc<dyn Fn(Bucket, &str, Transfer) -> String + Send + Sync>;

pub fn open(home: &Path) -> Result<Store> {
    open_linked(home, None)
}

pub fn open_linked(home: &Path, linker: Option<Linker>) -> Result<Store> {
    let failed = |error| StoreError::unavailable(format!("open the embedded home {}", home.display()), error);
    // States and plans hold secrets in clear. The inner folder is private even when the home was there before.
    let folder = home.join("store");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
    let folder = folder.canonicalize().map_err(failed)?;
    let database = Arc::new(database::Database::open(&folder)?);
    require_records_for_states(&database, &folder)?;
    Ok(Store {
        records: database.clone(),
        queues: database,
        secrets: Arc::new(files::SecretFiles(folder.join("secrets"))),
        events: Arc::new(files::EventFile(home.join("events.jsonl"))),
        objects: Arc::new(files::Files(folder, linker)),
        clock: Arc::new(Timestamp::now),
        boot: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok().map(|id| id.trim().to_owned()),
    })
}

/// Read as a new home, one that has lost its database would plan a second copy of everything.
fn require_records_for_states(database: &database::Database, folder: &Path) -> Result<()> {
    let states = folder.join("state/states");
    // In this order, because another command stores a workspace's record before its first state.
    if !states.is_dir() || database.has_records()? {
        return Ok(());
    }
    Err(StoreError::Misconfigured(format!(
        "{} is missing or empty, though the home has stored states. Restore it from a backup. Or else set FURROW_HOME to a new folder, and bring each workspace back with `furrow state push -w NAME FILE`, where FILE is the one with the highest `serial` in {}/NAME/versions",
        folder.join("furrow.db").display(),
        states.display()
    )))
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
