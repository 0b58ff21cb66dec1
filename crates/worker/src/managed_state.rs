//! What stands behind the loopback backend: the workspace's state, under the worker's fence.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use backon::Retryable;
use furrow_engine::{StateStore, WriteError};
use furrow_ledger::{Error, HeldLease};
use furrow_shared::model::{LineKind, Phase};

use crate::Result;
use crate::log::Log;
use crate::place::Move;
use crate::retry::every;

/// The engine gives up within seconds, and a full disk or an outage may pass a little later.
const PATIENCE: Duration = Duration::from_secs(12);

pub struct ManagedState {
    pub lease: HeldLease,
    pub phase: Phase,
    /// The engine shows only a status code, so the cause is said here.
    pub log: Log,
    pub moved: Move,
    pub failing_since: Mutex<Option<Instant>>,
}

#[async_trait]
impl StateStore for ManagedState {
    async fn read(&self) -> Result<Option<Vec<u8>>, ()> {
        self.lease
            .state()
            .await
            .map(|state| state.map(|state| self.moved.there(state)))
            .map_err(|error| self.log.say(LineKind::Error, format!("The state cannot be read: {error}")))
    }

    async fn write(&self, state: Vec<u8>) -> Result<(), WriteError> {
        if self.phase == Phase::Plan {
            self.log.say(LineKind::Error, "A plan may not write the state.");
            return Err(WriteError::Refused);
        }
        let failing_since = || self.failing_since.lock().unwrap_or_else(PoisonError::into_inner);
        let is_worth_waiting = |error: &Error| {
            matches!(error, Error::Store(_)) && failing_since().get_or_insert_with(Instant::now).elapsed() < PATIENCE
        };
        let publish = || self.lease.publish_state(state.clone());
        let published = publish.retry(every(Duration::from_millis(500))).when(is_worth_waiting).await;
        published.inspect(|()| *failing_since() = None).map_err(|error| {
            self.log.say(LineKind::Warning, format!("The state was not saved: {error}"));
            if matches!(error, Error::Store(_)) { WriteError::Unavailable } else { WriteError::Refused }
        })
    }

    fn turned_away(&self) {
        let why = "Under state=managed, TF_HTTP_ADDRESS leads to this workspace's own state, and something else has used \
            it. Give each `terraform_remote_state` an `address` in its `config`.";
        self.log.say(LineKind::Warning, why);
    }
}
