//! Everything that writes a state: applying a saved plan, and an administrator's edits.

mod edits;
mod ending;
mod imports;
mod recovery;
mod saved_plan;

use furrow_runs::{Outcome, Signal};
use furrow_shared::run::Mode;
use furrow_worker::{Result, Session};

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let result = match session.tenure.run.mode {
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
    match session.tenure.begin_apply(writes_ahead).await? {
        Signal::GoOn => Ok(()),
        Signal::Stop | Signal::StopAtOnce => Err(Outcome::Stopped.into()),
    }
}
