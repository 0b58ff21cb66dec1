//! Applies exactly the plan that was approved, or nothing. Each stage takes the one before it.

use furrow_shared::model::{Release, SavedPlan, Stage};
use furrow_shared::rules::Outcome;
use furrow_tasks::Need;
use furrow_worker::{Files, Initialised, JobError, Result, Session, Workbench};
use tokio::task::block_in_place;

use super::ending::Ending;
use super::recorder::Recorder;
use super::repair::Repairer;

pub async fn apply(session: &Session<'_>) -> Result<Outcome> {
    let run = &session.lease.run;
    let Some(plan @ SavedPlan { snapshot_sha256: Some(sha256), fence, .. }) = &run.plan else {
        return Err(JobError::failed("the run has no saved plan; plan again"));
    };
    if run.awaits_repair {
        return Ok(Repairer { session, plan }.after_death(sha256).await);
    }
    require_same_ground(session, plan)?;
    let release = session.release(run.release.as_ref(), plan.state_home).await?;
    let instances = session.instances().await?;
    let files = Files::Snapshot { release: release.as_ref(), fence: *fence, sha256 };
    let mut bench = session.workbench(files, plan.state_home).await?;

    let restored = Restored::new(&mut bench, plan).await?;
    let begun = restored.begin().await?;
    let outcome = begun.apply(release.as_ref()).await.unwrap_or_else(Outcome::from);
    if let Err(error) = instances.conclude(&outcome).await {
        session.warn(format!("the instances' records were not brought up to date: {error}"));
    }
    Ok(bench.postrun(outcome).await)
}

/// The plan's directory is back, with the same engine, providers and secrets. Nothing has been changed yet.
struct Restored<'a> {
    bench: Initialised<'a>,
    plan: &'a SavedPlan,
    needs: Vec<Need>,
    recorder: Option<Recorder>,
}

/// The approval is used up, so the engine may start.
struct Begun<'a>(Restored<'a>);

impl<'a> Restored<'a> {
    async fn new(bench: &'a mut Workbench<'_>, plan: &'a SavedPlan) -> Result<Self> {
        let (found, wanted) = (&bench.engine.binary.identity, &plan.engine);
        if found != wanted {
            let why = format!("the plan was made with {wanted}, and this worker's {found} is another binary");
            return Err(JobError::stale(&why));
        }
        let bench = bench.restore(plan).await?;
        bench.conceal_encrypted_state().await?;
        Ok(Self { needs: bench.planned_needs().await?, recorder: Recorder::start(&bench)?, bench, plan })
    }

    async fn begin(self) -> Result<Begun<'a>> {
        super::begin(self.bench.session, self.recorder.is_some()).await?;
        self.bench.session.say(match self.plan.has_changes {
            true => format!("Applying the plan with {}", self.plan.engine),
            false => "Bringing the state up to date, which changes no resource".to_owned(),
        });
        Ok(Begun(self))
    }
}

impl Begun<'_> {
    async fn apply(self, release: Option<&Release>) -> Result<Outcome> {
        let Restored { bench, plan, needs, recorder } = self.0;
        let (session, options) = (bench.session, &bench.session.lease.run.options);
        session.enter(Stage::Apply);
        bench.make_material(&needs).await?;
        let before = block_in_place(|| bench.engine.directory.inventory());
        if plan.makes_secrets && recorder.is_none() {
            session.hold_output();
        }
        let report = match &recorder {
            Some(recorder) => recorder.apply(&bench.engine, options).await?,
            None => bench.engine.apply(options, None).await?,
        };
        session.enter(Stage::Save);
        let outcome = Ending { session, bench: &bench, plan, recorder, report }.outcome().await;
        let is_saved = !matches!(outcome, Ok(Outcome::Lost(_) | Outcome::StateRefused(_)));
        session.release_output(bench.conceal_encrypted_state().await.is_ok() && is_saved);
        if let Err(error) = bench.keep_files(&before, release).await {
            session.warn(format!("the files that the apply wrote in its directory were not kept: {error}"));
        }
        if let Ok(Outcome::Applied) = outcome
            && let Err(error) = bench.erase_destroyed_material(&needs).await
        {
            session.warn(format!(
                "the destroyed tasks' secrets are still stored; `furrow secret delete` removes them: {error}"
            ));
        }
        outcome
    }
}

/// The engine itself compares only lineage and serial, which an edited state can keep.
fn require_same_ground(session: &Session<'_>, plan: &SavedPlan) -> Result<()> {
    let workspace = &session.lease.workspace;
    if (workspace.state_version(), workspace.settings.state_home()) != (plan.state_version, plan.state_home) {
        return Err(JobError::stale("the state changed after this plan was made"));
    }
    if workspace.settings.role != plan.role {
        return Err(JobError::stale("the workspace's role changed while this plan was made"));
    }
    if workspace.settings.environment_digest() != plan.environment {
        return Err(JobError::stale("the workspace's `env` settings changed while this plan was made"));
    }
    if session.directory_path().display().to_string() != plan.directory {
        let why = format!("the plan was made in {}, and this worker works elsewhere", plan.directory);
        return Err(JobError::stale(&why));
    }
    Ok(())
}
