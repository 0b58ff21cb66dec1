//! The debug log of the engine and its providers. It holds secrets in clear, so it lies beside the states.

use std::io::{Seek, SeekFrom};

use furrow_engine::Scratch;
use furrow_engine::environment::Environment;
use furrow_ledger::layout;
use furrow_shared::limits::MIB;
use furrow_store::Bucket;

use crate::{JobError, Result, Session};

/// A longer log loses its beginning, since what went wrong comes last.
const KEPT_BYTES: u64 = 128 * MIB;
const FILE: &str = "debug.log";

impl Session<'_> {
    /// Every command that the worker runs under this lease adds to the one log.
    pub(crate) async fn start_debug_log(&self, environment: &mut Environment) -> Result<()> {
        let Some(level) = self.lease.run.options.log_level else { return Ok(()) };
        let folder = self.debug_log.get_or_try_init(async || Scratch::new(&self.host.work_root)).await?;
        environment.insert("TF_LOG".into(), level.to_string().into());
        environment.insert("TF_LOG_PATH".into(), folder.path().join(FILE).into());
        Ok(())
    }

    pub(crate) async fn store_debug_log(&self) {
        let Some(folder) = self.debug_log.get().map(Scratch::path).filter(|folder| folder.join(FILE).exists()) else {
            return;
        };
        let (id, end) = (&self.lease.run.id, folder.join("end"));
        let stored = async {
            let mut log = fs_err::File::open(folder.join(FILE))?;
            let cut = log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(KEPT_BYTES)))?;
            std::io::copy(&mut log, &mut fs_err::File::create(&end)?)?;
            self.lease.port.objects().upload(Bucket::State, &layout::debug_log(id, self.lease.fence()), &end).await?;
            Ok::<_, JobError>(cut)
        };
        match stored.await {
            Ok(0) => self.say(format!("An administrator can read the debug log: furrow run logs {id} --debug")),
            Ok(cut) => {
                self.warn(format!("the debug log lost its first {cut} bytes to the limit of {} MiB", KEPT_BYTES / MIB))
            }
            Err(error) => self.warn(format!("the debug log was not stored: {error}")),
        }
    }
}
