//! Everything that writes a state: applying a saved plan, and an administrator's edits.

mod edits;
mod ending;
mod imports;
mod recorder;
mod recovery;
mod repair;
mod saved_plan;

use furrow_shared::model::Mode;
use furrow_shared::rules::{Outcome, Signal};
use furrow_worker::{Result, Session};

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let result = match session.lease.run.mode {
        Mode::State => edits::edit(session).await,
        _ => saved_plan::apply(session).await,
    };
    session.publish_copy().await;
    result
}

/// Uses up the run's approval, unless it has been withdrawn while the worker got ready.
async fn begin(session: &Session<'_>, writes_ahead: bool) -> Result<()> {
    if let Some(stopped) = session.stopped() {
        return Err(stopped.into());
    }
    match session.lease.begin_apply(writes_ahead).await? {
        Signal::GoOn => Ok(()),
        Signal::Stop | Signal::StopAtOnce => Err(Outcome::Stopped.into()),
    }
}
