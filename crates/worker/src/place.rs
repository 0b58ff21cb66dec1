//! Where a run's directory lies.
//!
//! A workspace has one path, which `abspath` and `path.cwd` can bring into its state. On a disk that other runs share, a
//! speculative run must work elsewhere. It is then shown the state with its own path in it, and its plan is read with
//! the usual one, so that the move is no change. That fails for a value that is computed from the path, so a plan which
//! may have one is made again at the workspace's path.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

use furrow_shared::model::Mode;
use furrow_shared::rules::Outcome;

use crate::turns::Turns;
use crate::{Result, Session};

const PATH_IS_IN_USE: &str = "another run is using the workspace's directory, so a value that is computed from its path may \
    show as changed; plan again once that run has ended";

/// The workspace's path and the run's, each with a final `/`.
#[derive(Clone)]
pub struct Move {
    usual: String,
    own: String,
}

fn replace(bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let text = str::from_utf8(&bytes).ok().filter(|text| old != new && text.contains(old));
    text.map(|text| text.replace(old, new).into_bytes()).unwrap_or(bytes)
}

impl Move {
    pub fn there(&self, state: Vec<u8>) -> Vec<u8> {
        replace(state, &self.usual, &self.own)
    }

    pub fn back(&self, plan: Vec<u8>) -> Vec<u8> {
        replace(plan, &self.own, &self.usual)
    }
}

impl Session<'_> {
    fn usual_path(&self) -> PathBuf {
        self.host.work_root.join(self.lease.workspace.name.as_str())
    }

    /// The path at which this worker would put the run's directory.
    pub fn directory_path(&self) -> PathBuf {
        match self.is_elsewhere() {
            true => self.usual_path().with_added_extension(self.lease.run.id.serial()),
            false => self.usual_path(),
        }
    }

    pub(crate) fn is_elsewhere(&self) -> bool {
        self.lease.run.speculation.is_some() && self.host.shares_disk && !self.is_borrowing.load(Ordering::Relaxed)
    }

    fn turns(&self) -> Result<&Turns> {
        if let Some(turns) = self.turns.get() {
            return Ok(turns);
        }
        let turns = Turns::new(&self.host.work_root.with_added_extension("turns"), self.lease.workspace.name.as_str())?;
        Ok(self.turns.get_or_init(|| turns))
    }

    /// Makes way for a run with the lease.
    pub(crate) async fn claim_path(&self) -> Result<()> {
        match self.host.shares_disk && self.lease.run.speculation.is_none() {
            true => Ok(self.turns()?.claim(self.lease.lease_time).await?),
            false => Ok(()),
        }
    }

    /// The outcome of `plan` at the workspace's own path. A drift run waits for that, and a preview does not.
    pub async fn again_at_usual_path(
        &self,
        first: Outcome,
        plan: impl AsyncFn() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (mut permit, mut first) = (self.heartbeat.permit(), Some(first));
        loop {
            let borrowing = async {
                self.say("The configuration reads its own path, so it is planned again in the workspace's directory");
                // What is stored of the first plan is about to be replaced.
                first = None;
                self.is_borrowing.store(true, Ordering::Relaxed);
                plan().await
            };
            let result = tokio::select! {
                result = self.turns()?.borrow(borrowing) => result?,
                _ = permit.wait_for(|permit| permit.stop.is_some()) => None,
            };
            self.is_borrowing.store(false, Ordering::Relaxed);
            match result.or_else(|| self.stopped().map(Ok)) {
                Some(result) => return result,
                None if self.lease.run.mode == Mode::Drift => tokio::time::sleep(Duration::from_secs(1)).await,
                None => break,
            }
        }
        self.warn(PATH_IS_IN_USE.to_owned());
        match first {
            Some(outcome) => Ok(outcome),
            None => Box::pin(plan()).await,
        }
    }

    pub fn moved(&self) -> Move {
        let [usual, own] = [self.usual_path(), self.directory_path()].map(|path| format!("{}/", path.display()));
        Move { usual, own }
    }
}
