//! Applies exactly the plan that was approved, or nothing.

use furrow_runs::Outcome;
use furrow_shared::run::SavedPlan;
use furrow_worker::{Files, Halt, Result, Session, Workbench};
use tokio::task::block_in_place;

use crate::ending::Ending;

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let run = &session.tenure.run;
    let Some(plan @ SavedPlan { snapshot_sha256: Some(sha256), .. }) = &run.plan else {
        return Err(Halt::failed("the run has no saved plan; plan again"));
    };
    if run.awaits_repair {
        return Ok(session.repair_after_death(plan, sha256).await);
    }
    require_same_ground(session, plan)?;
    let release = session.release(run.release.as_ref(), plan.state_home).await?;
    let instances = session.instances().await?;
    let bench = session
        .workbench(Files::Snapshot { release: release.as_ref(), fence: plan.fence, sha256 }, plan.state_home)
        .await?;
    require_same_tools(&bench, plan).await?;
    bench.conceal_encrypted_state().await?;
    let needs = bench.planned_needs().await?;
    let recorder = bench.recorder()?;

    crate::begin(session, recorder.is_some()).await?;
    session.say(match plan.has_changes {
        true => format!("Applying the plan with {}", plan.engine),
        false => "Bringing the state up to date, which changes no resource".to_owned(),
    });
    let applied = async {
        bench.make_material(&needs).await?;
        let before = block_in_place(|| bench.engine.directory.inventory());
        if plan.makes_secrets && recorder.is_none() {
            session.hold_output();
        }
        let report = bench.apply(&run.options, recorder.as_ref()).await?;
        let outcome = Ending { session, bench: &bench, plan, recorder, report }.outcome().await;
        let is_saved = !matches!(outcome, Ok(Outcome::Lost(_) | Outcome::StateRefused(_)));
        session.release_output(bench.conceal_encrypted_state().await.is_ok() && is_saved);
        if let Err(halt) = bench.keep_files(&before, release.as_ref()).await {
            session.warn(format!("the files that the apply wrote in its directory were not kept: {halt}"));
        }
        outcome
    };
    let outcome = applied.await.unwrap_or_else(|halt| *halt.0);
    if let Outcome::Applied = outcome
        && let Err(halt) = bench.erase_destroyed_material(&needs).await
    {
        session.warn(format!(
            "the destroyed tasks' secrets are still stored; `furrow secret delete` removes them: {halt}"
        ));
    }
    if let Err(halt) = instances.conclude(&outcome).await {
        session.warn(format!("the instances' records were not brought up to date: {halt}"));
    }
    Ok(bench.postrun(outcome).await)
}

/// The engine itself compares only lineage and serial, which an edited state can keep.
fn require_same_ground(session: &Session<'_>, plan: &SavedPlan) -> Result<()> {
    let workspace = &session.tenure.workspace;
    if (workspace.state_version(), workspace.settings.state_home()) != (plan.state_version, plan.state_home) {
        return Err(Halt::stale("the state changed after this plan was made"));
    }
    if workspace.settings.role != plan.role {
        return Err(Halt::stale("the workspace's role changed while this plan was made"));
    }
    if workspace.settings.environment_digest() != plan.environment {
        return Err(Halt::stale("the workspace's `env` settings changed while this plan was made"));
    }
    if session.directory_path().display().to_string() != plan.directory {
        return Err(Halt::stale(&format!("the plan was made in {}, and this worker works elsewhere", plan.directory)));
    }
    Ok(())
}

async fn require_same_tools(bench: &Workbench<'_>, plan: &SavedPlan) -> Result<()> {
    let found = &bench.engine.binary.identity;
    if *found != plan.engine {
        return Err(Halt::stale(&format!(
            "the plan was made with {}, and this worker's {found} is another binary",
            plan.engine
        )));
    }
    bench.restore_providers(plan).await
}
