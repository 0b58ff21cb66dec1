//! Everything that writes a state: applying a saved plan, and an administrator's edits.

mod edits;
mod recovery;
mod saved_plan;

use furrow_runs::{Outcome, Signal};
use furrow_shared::run::Mode;
use furrow_shared::settings::split_s3_address;
use furrow_worker::{Result, Session};

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let result = match session.tenure.run.mode {
        Mode::State => edits::edit(session).await,
        _ => saved_plan::apply(session).await,
    };
    if let Err(error) = publish_copy(session).await {
        session.warn(format!("the state was saved, but its copy for `publish_state` was not: {error}"));
    }
    result
}

/// Uses up the run's approval, unless it has been withdrawn while the worker got ready.
async fn begin(session: &Session<'_>) -> Result<()> {
    if let Some(stopped) = session.stopped() {
        return Err(stopped.into());
    }
    match session.tenure.begin_apply().await? {
        Signal::GoOn => Ok(()),
        Signal::Stop => Err(Outcome::Stopped.into()),
    }
}

async fn publish_copy(session: &Session<'_>) -> furrow_runs::Result<()> {
    let address = session.tenure.workspace.settings.publish_state.as_deref();
    let Some((bucket, key)) = address.and_then(split_s3_address) else { return Ok(()) };
    let Some(state) = session.tenure.state().await? else { return Ok(()) };
    // No fence reaches another bucket, so make sure of the lease at the last moment.
    session.tenure.renew().await?;
    Ok(session.worker.aws().await?.put_object(bucket, key, state).await?)
}
