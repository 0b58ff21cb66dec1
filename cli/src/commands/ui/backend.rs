//! What stands behind the dashboard: the caller's home. An embedded one has no workers of its own, so the runs that the
//! page sets going are worked here.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};

use anyhow::{Context, Result};
use furrow_api::{Call, RolloutView, RunView, Service};
use furrow_shared::model::{Principal, RolloutId, RunId};
use furrow_shared::refusal::Failure;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::{RwLock, watch};
use tokio::task::block_in_place;

use crate::home::{Home, STACK_BYTES, new_job_id};
use crate::terminal::note;
use crate::{follow, rollout};

pub struct Backend {
    home: Arc<Home>,
    /// Each call holds it for reading.
    calls: RwLock<()>,
    runs: Mutex<Vec<JoinHandle<()>>>,
    is_stopping: watch::Sender<bool>,
}

impl Service for Backend {
    async fn call(&self, _: &Principal, call: Call) -> Result<Value, Failure> {
        let _running = self.calls.read().await;
        self.answer(call).await.map_err(|error| match error.downcast() {
            Ok(refusal) => Failure::Refused(refusal),
            Err(error) => Failure::Unavailable(format!("{error:#}")),
        })
    }
}

impl Backend {
    pub fn new(home: Home) -> Self {
        Self {
            home: home.into(),
            calls: RwLock::new(()),
            runs: Mutex::default(),
            is_stopping: watch::Sender::new(false),
        }
    }

    async fn answer(&self, mut call: Call) -> Result<Value> {
        anyhow::ensure!(!*self.is_stopping.borrow(), "furrow ui is stopping");
        if call.route.method == "GET" {
            return self.home.forward(&call).await;
        }
        call.fields["id"] = serde_json::json!(new_job_id());
        let answer = self.home.forward(&call).await?;
        if !matches!(*self.home, Home::Embedded(_)) {
            return Ok(answer);
        }
        if let Ok(RolloutView { id, .. }) = serde_json::from_value(answer.clone()) {
            self.work(format!("`furrow rollout wait {id}`"), async move |home, stop| roll_on(home, &id, stop).await)?;
        } else if let RunView { id, waiting_for: Some(_), .. } = serde_json::from_value(answer.clone())? {
            self.work(format!("`furrow run wait {id}`"), async move |home, stop| until_rest(home, id, stop).await)?;
        }
        Ok(answer)
    }

    /// Each run gets a thread, because its disk work holds up the task that does it.
    fn work(
        &self,
        again: String,
        work: impl AsyncFnOnce(&Home, watch::Receiver<bool>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (runtime, home, is_stopping) = (Handle::current(), self.home.clone(), self.is_stopping.subscribe());
        let thread = Builder::new().stack_size(STACK_BYTES).spawn(move || {
            if let Err(error) = runtime.block_on(work(&home, is_stopping)) {
                note(format!("error: {error:#}; {again} tries again"));
            }
        });
        let mut runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        runs.retain(|thread| !thread.is_finished());
        runs.push(thread.context("cannot start a thread for the run; `furrow work` does its work")?);
        Ok(())
    }

    /// Finishes the calls that have begun, cancels the runs that are being worked, and waits for their engines.
    pub async fn stop(&self) {
        self.is_stopping.send_replace(true);
        drop(self.calls.write().await);
        let runs = std::mem::take(&mut *self.runs.lock().unwrap_or_else(PoisonError::into_inner));
        block_in_place(|| runs.into_iter().for_each(|thread| drop(thread.join())));
    }
}

/// Goes on through the runs that furrow queues by itself.
async fn until_rest(home: &Home, first: RunId, mut is_stopping: watch::Receiver<bool>) -> Result<()> {
    let Home::Embedded(embedded) = home else { return Ok(()) };
    let mut next = Some(first);
    while let Some(id) = next {
        follow::work_until(is_stopping.wait_for(|is_so| *is_so), home, &id, embedded.drive(&id)).await?;
        let run = home.run(&id).await?;
        note(format!("Run {id} is {}", run.status));
        next = run.follow_up;
        if let Some(rollout) = run.rollout {
            return roll_on(home, &rollout, is_stopping).await;
        }
    }
    Ok(())
}

async fn roll_on(home: &Home, id: &RolloutId, mut is_stopping: watch::Receiver<bool>) -> Result<()> {
    let stop = async move { drop(is_stopping.wait_for(|is_so| *is_so).await) };
    let view = rollout::follow_until(futures::stream::once(stop), home, id).await?;
    note(format!("{id} is {}", view.status));
    Ok(())
}
