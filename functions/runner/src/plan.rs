//! Plans a release, and saves everything that another worker needs to apply exactly that plan.

mod backend;
mod proxied;
mod stages;

use furrow_shared::model::Release;
use furrow_shared::rules::Outcome;
use furrow_worker::{Files, Instances, Result, Session, Workbench};

use self::stages::Prepared;

pub async fn plan(session: &Session<'_>) -> Result<Outcome> {
    let (outcome, is_doubtful) = attempt(session).await?;
    match is_doubtful {
        true => Box::pin(session.again_at_usual_path(outcome, async || Ok(attempt(session).await?.0))).await,
        false => Ok(outcome),
    }
}

/// Also tells whether a plan with changes might be another at the workspace's own path.
async fn attempt(session: &Session<'_>) -> Result<(Outcome, bool)> {
    let (workspace, run) = (&session.lease.workspace, &session.lease.run);
    let home = workspace.settings.state_home();
    let release = session.release(run.release.as_ref(), home).await?;
    if let Some(release) = &release {
        backend::require_chosen_state(workspace, release)?;
    }
    let subject = release.as_ref().map_or("the instances".to_owned(), |release| format!("release {}", release.name));
    let mut instances = session.instances().await?;
    // Each further round has at least one instance fewer.
    loop {
        let mut bench = session.workbench(release.as_ref().map_or(Files::None, Files::Release), home).await?;
        let (engine, directory) = (&bench.engine.binary.identity, bench.engine.directory.configuration());
        session.say(format!("Planning {subject} with {engine}, in {}", directory.display()));
        instances.write(&mut bench)?;
        let outcome = stages(&mut bench, release.as_ref(), &instances).await.unwrap_or_else(Outcome::from);
        let Some(rest) = instances.without_culprits(&outcome).await? else {
            instances.conclude(&outcome).await?;
            let outcome = bench.postrun(outcome).await;
            let has_changes = matches!(&outcome, Outcome::Planned { plan, .. } if plan.has_changes);
            return Ok((outcome, has_changes && bench.may_differ_at_usual_path()));
        };
        instances = rest;
    }
}

async fn stages(bench: &mut Workbench<'_>, release: Option<&Release>, instances: &Instances<'_>) -> Result<Outcome> {
    let prepared = Prepared::new(bench, release).await?;
    let planned = prepared.plan(instances).await?;
    let published = planned.publish(instances).await?;
    published.save().await
}
