//! The embedded home has no workers of its own, so the dashboard works the runs that its page sets going.

use std::cell::RefCell;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};

use anyhow::{Context, Result};
use furrow_shared::name::RunId;
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::follow;
use crate::home::{Home, STACK_BYTES};
use crate::terminal::note;

pub struct Crew {
    home: Arc<Home>,
    threads: RefCell<Vec<JoinHandle<()>>>,
    dismissed: watch::Sender<bool>,
}

impl Crew {
    pub fn new(home: Arc<Home>) -> Self {
        Self { home, threads: RefCell::default(), dismissed: watch::Sender::new(false) }
    }

    /// Each run gets a thread, because its disk work holds up the task that does it.
    pub fn work(&self, id: RunId) -> Result<()> {
        let (runtime, home, dismissed) = (Handle::current(), self.home.clone(), self.dismissed.subscribe());
        let thread = Builder::new().stack_size(STACK_BYTES).spawn(move || {
            if let Err(error) = runtime.block_on(until_rest(&home, id.clone(), dismissed)) {
                note(format!("error: run {id} could not be worked: {error:#}; `furrow run wait {id}` tries again"));
            }
        });
        let mut threads = self.threads.borrow_mut();
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread.context("cannot start a thread for the run; `furrow work` does its work")?);
        Ok(())
    }

    /// Cancels the runs that are being worked, and returns when their engines have saved their states.
    pub fn dismiss(self) {
        self.dismissed.send_replace(true);
        tokio::task::block_in_place(|| self.threads.into_inner().into_iter().for_each(|thread| drop(thread.join())));
    }
}

/// Goes on through the runs that furrow queues by itself.
async fn until_rest(home: &Home, first: RunId, mut dismissed: watch::Receiver<bool>) -> Result<()> {
    let Home::Embedded(embedded) = home else { return Ok(()) };
    let mut next = Some(first);
    while let Some(id) = next {
        follow::work_until(dismissed.wait_for(|is_dismissed| *is_dismissed), home, &id, embedded.drive(&id)).await?;
        let run = home.run(&id).await?.run;
        note(format!("Run {id} is {}", run.status));
        next = run.follow_up;
    }
    Ok(())
}
