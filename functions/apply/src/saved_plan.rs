//! Applies exactly the plan that was approved, or nothing.

use furrow_engine::{Exit, Report};
use furrow_runs::Outcome;
use furrow_shared::engine::phrases::{Problem, is_failed_check};
use furrow_shared::run::SavedPlan;
use furrow_worker::{Files, Halt, Result, Session, Workbench};
use tokio::task::block_in_place;

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let run = &session.tenure.run;
    let Some(plan @ SavedPlan { snapshot_sha256: Some(sha256), .. }) = &run.plan else {
        return Err(Halt::failed("the run has no saved plan; plan again"));
    };
    require_same_ground(session, plan)?;
    let release = session.release(run.release.as_ref(), plan.state_home).await?;
    let instances = session.instances().await?;
    let bench = session
        .workbench(Files::Snapshot { release: release.as_ref(), fence: plan.fence, sha256 }, plan.state_home)
        .await?;
    require_same_tools(&bench, plan).await?;
    let needs = bench.planned_needs().await?;

    crate::begin(session).await?;
    session.say(match plan.has_changes {
        true => format!("Applying the plan with {}", plan.engine),
        false => "Bringing the state up to date, which changes no resource".to_owned(),
    });
    let applied = async {
        bench.make_material(&needs).await?;
        let before = block_in_place(|| bench.engine.directory.inventory());
        let outcome = apply_on(session, &bench).await;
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

async fn apply_on(session: &Session<'_>, bench: &Workbench<'_>) -> Result<Outcome> {
    let report = bench.engine.apply(&session.tenure.run.options).await?;
    if let Some(check) = report.warnings.first().filter(|warning| is_failed_check(warning)) {
        session.mark_with_warning(check.trim_start_matches("Warning: ").to_owned());
    }
    if let Some(outcome) = keep_errored_state(session, bench).await {
        return Ok(outcome);
    }
    if let Some(why) = loss(&report) {
        return Ok(Outcome::Lost(why.to_owned()));
    }
    if let Err(halt) = bench.copy_own_state().await {
        session.warn(format!(
            "the backend's state could not be read back, so outputs and resources are as before this run: {halt}"
        ));
    }
    Ok(match report.exit {
        Exit::Code(0) => Outcome::Applied,
        _ if !report.touched_resources && report.errors.iter().any(Problem::is_stale_plan) => {
            return Err(Halt::stale("the backend's state changed after this plan was made"));
        }
        _ => session.failure("apply", &report),
    })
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

/// The only complete record of what the apply did, when the backend refused its last write.
async fn keep_errored_state(session: &Session<'_>, bench: &Workbench<'_>) -> Option<Outcome> {
    let path = bench.engine.directory.errored_state();
    let bytes = fs_err::read(&path).ok()?;
    let Err(error) = session.tenure.keep_errored_state(bytes).await else {
        let why = "the last write of the state was refused; that state was kept, and `--accept-state` publishes it";
        return Some(Outcome::StateRefused(why.to_owned()));
    };
    let rescue = session.directory_path().with_file_name(format!("{}.errored.tfstate", session.tenure.run.id));
    let place = fs_err::rename(path, &rescue)
        .map_or_else(|error| error.to_string(), |()| format!("it is at {}", rescue.display()));
    Some(Outcome::Lost(format!("the last state could be neither saved nor kept ({error}); on the worker, {place}")))
}

/// An engine that ends in good order exits 0 or 1, and has saved whatever it made.
fn loss(report: &Report) -> Option<&'static str> {
    let is_loss = |error: &Problem| error.is_unanswered_call() || error.is_unsaved_state();
    match report.exit {
        _ if !report.touched_resources => None,
        Exit::Code(0) => None,
        Exit::Code(1) => {
            report.errors.iter().any(is_loss).then_some("a provider crashed, or the state could not be saved")
        }
        Exit::Code(_) => Some("the engine crashed while applying"),
        Exit::Killed => Some("the engine was killed while applying"),
    }
}
