//! What stands behind the loopback backend: the workspace's state, under the worker's fence.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use furrow_engine::{StateStore, WriteError};
use furrow_runs::{Error, Tenure};
use furrow_shared::log::Kind;
use furrow_shared::run::Phase;

use crate::log::Log;

/// The engine gives up within seconds, and a full disk or an outage may pass a little later.
const PATIENCE: Duration = Duration::from_secs(12);

pub struct ManagedState {
    pub tenure: Tenure,
    pub phase: Phase,
    /// The engine shows only a status code, so the cause is said here.
    pub log: Log,
    pub failing_since: Mutex<Option<Instant>>,
}

#[async_trait]
impl StateStore for ManagedState {
    async fn read(&self) -> Result<Option<Vec<u8>>, ()> {
        self.tenure
            .state()
            .await
            .map_err(|error| self.log.say(Kind::Error, format!("The state cannot be read: {error}")))
    }

    async fn write(&self, state: Vec<u8>) -> Result<(), WriteError> {
        if self.phase == Phase::Plan {
            self.log.say(Kind::Error, "A plan may not write the state.");
            return Err(WriteError::Refused);
        }
        let failing_since = || self.failing_since.lock().unwrap_or_else(PoisonError::into_inner);
        let published = loop {
            match self.tenure.publish_state(state.clone()).await {
                Err(Error::Store(_)) if failing_since().get_or_insert_with(Instant::now).elapsed() < PATIENCE => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
                result => break result.inspect(|()| *failing_since() = None),
            }
        };
        published.map_err(|error| {
            self.log.say(Kind::Warning, format!("The state was not saved: {error}"));
            if matches!(error, Error::Store(_)) { WriteError::Unavailable } else { WriteError::Refused }
        })
    }

    fn turned_away(&self) {
        let why = "Under state=managed, TF_HTTP_ADDRESS leads to this workspace's own state, and something else has used \
            it. Give each `terraform_remote_state` an `address` in its `config`.";
        self.log.say(Kind::Warning, why);
    }
}
