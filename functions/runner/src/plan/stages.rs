//! The stages of a plan. Each takes the one before it, so they can run in no other order.

use std::ffi::OsStr;

use furrow_engine::{Exit, Report};
use furrow_ledger::layout;
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::engine::plan::{Changes, Plan, masked, upstreams};
use furrow_shared::model::{Mode, Options, Release, SavedPlan, Stage, StateHome, StateVersion};
use furrow_shared::rules::{Outcome, why_slow};
use furrow_store::Bucket;
use furrow_worker::{Initialised, Instances, JobError, Result, Survey, Workbench};
use tokio::task::block_in_place;

use super::backend::require_same_backend;
use super::proxied;

/// The directory is initialised, the state is read, and the tasks' objects have been looked for.
pub struct Prepared<'a> {
    bench: Initialised<'a>,
    backend: Option<String>,
    state: Option<StateVersion>,
    tasks: Survey,
}

/// The engine has written a plan file.
pub struct Planned<'a> {
    prepared: Prepared<'a>,
    report: Report,
}

/// The plan has passed furrow's own checks, and people can read it.
pub struct Published<'a> {
    bench: Initialised<'a>,
    plan: SavedPlan,
    changes: Changes,
}

impl<'a> Prepared<'a> {
    pub async fn new(bench: &'a mut Workbench<'_>, release: Option<&Release>) -> Result<Self> {
        let backend = require_same_backend(bench).await?;
        let bench = bench.init().await?;
        let lease = &bench.session.lease;
        bench.conceal_encrypted_state().await?;
        bench.copy_own_state().await?;
        let state = lease.state_version().await?;
        bench.restore_files().await?;
        if lease.run.mode.is_ordered() || lease.run.mode == Mode::Preview {
            warn_of_unused_secrets(&bench).await?;
        }
        Ok(Self { tasks: bench.survey_tasks(release).await?, bench, backend, state })
    }

    pub async fn plan(self, instances: &Instances<'_>) -> Result<Planned<'a>> {
        let (bench, lease) = (&self.bench, &self.bench.session.lease);
        let options = Options { destroy: lease.run.options.destroys(lease.run.mode), ..instances.options() };
        let generated =
            options.generate_config_out.clone().map(|name| (bench.engine.directory.configuration().join(&name), name));
        if let Some((_, name)) = generated.as_ref().filter(|(file, _)| file.symlink_metadata().is_ok()) {
            return Err(JobError::failed(format!(
                "the source has a file `{name}` already; generate another, or remove it"
            )));
        }
        bench.engine.encrypt_plan_like_state()?;
        let report = proxied::plan(bench, &self.tasks.widen(options, lease.run.mode)).await?;
        // The engine generates configuration even when its plan then fails, as it often does.
        if let Some((file, _)) = generated.filter(|(file, _)| file.exists()) {
            lease.store_engine_output(&fs_err::read(file)?).await?;
        }
        match report.exit {
            Exit::Code(0 | 2) => Ok(Planned { prepared: self, report }),
            _ => Err(bench.name_tasks(bench.session.failure("plan", &report)).into()),
        }
    }
}

impl<'a> Planned<'a> {
    pub async fn publish(self, instances: &Instances<'_>) -> Result<Published<'a>> {
        let Shown { json, found } = self.read().await?;
        let Self { prepared: Prepared { bench, backend, state, tasks }, report } = self;
        let (session, lease, has_changes) = (bench.session, &bench.session.lease, found.is_some());
        let (text, Plan { changes: mut planned, others, digest, copies, objects, makes_secrets, .. }) =
            found.unwrap_or_else(|| ("No changes.\n".to_owned(), Plan::default()));
        bench.protect_tasks(&tasks, &planned)?;
        let instances = instances.store(&planned).await?;
        if lease.run.release.is_none() && !instances.only_instances {
            return Err(JobError::failed(
                "the state has resources that are not instances, and no release for them; deploy their source first",
            ));
        }
        let is_wipe = Changes::is_wipe(&planned, state.as_ref().and_then(|state| state.resources).unwrap_or(objects));
        planned.extend(others);
        lease.conceal_marked(&copies);
        let json = masked::mask(&json, &lease.masker(), bench.engine.uses_encryption()?).map_err(unreadable)?;
        lease.store_plan(text, json, &planned, &report.warnings).await?;

        let plan = SavedPlan {
            fence: lease.fence(),
            has_changes,
            changes_sha256: if has_changes { lease.digest_key.digest("changes", &digest) } else { digest },
            warnings: report.warnings.len(),
            instances,
            tasks: tasks.addresses,
            state_version: state.map_or(0, |state| state.version),
            state_home: bench.home,
            role: lease.workspace.settings.role.clone(),
            engine: bench.engine.binary.identity.clone(),
            providers: bench.pinned_providers(),
            proxy: bench.engine.is_proxied(),
            snapshot_sha256: None,
            directory: session.directory_path().display().to_string(),
            slow: session.budget.and_then(|budget| why_slow(&planned, &lease.workspace.slow_types, budget)),
            is_wipe,
            makes_secrets,
            backend,
            environment: lease.workspace.settings.environment_digest(),
            unknown: Default::default(),
        };
        Ok(Published { bench, plan, changes: Changes::count(&planned) })
    }

    async fn read(&self) -> Result<Shown> {
        let (bench, run) = (&self.prepared.bench, &self.prepared.bench.session.lease.run);
        let is_empty = self.report.is_surely_empty && !run.options.refresh_only;
        let (json, text) = proxied::show(bench, !is_empty).await?;
        let is_encrypted = bench.engine.uses_encryption()?;
        // furrow may have no copy of a state in the user's own backend, to take its outputs from.
        let gives_outputs = run.rollout.is_some() && (!is_empty || bench.home == StateHome::Own);
        if gives_outputs || bench.redirection.has_readers {
            let (outputs, reads) = upstreams::read(&json).map_err(unreadable)?;
            bench.redirection.check(bench.session, &reads).await?;
            if gives_outputs && !is_encrypted {
                bench.session.lease.store_planned_outputs(&outputs).await?;
            }
        }
        let Some(text) = text else { return Ok(Shown { json, found: None }) };
        let plan = Plan::read(&json, &text, run.options.refresh_only).map_err(unreadable)?;
        // The journal is in clear, which a state that its owner encrypts must never be.
        if bench.engine.is_proxied() && !run.mode.only_looks() && !is_encrypted {
            bench.engine.directory.store_planned_calls(&json)?;
        }
        Ok(Shown { json, found: plan.has_changes(self.report.exit == Exit::Code(2)).then_some((text, plan)) })
    }
}

/// What the engine says of a saved plan, with every secret in clear.
struct Shown {
    json: Vec<u8>,
    /// Its text and its changes, unless it has none.
    found: Option<(String, Plan)>,
}

fn unreadable(why: serde_json::Error) -> JobError {
    JobError::failed(format!("the engine's plan cannot be read at column {}", why.column()))
}

impl Published<'_> {
    /// Stores the directory for the apply, if there can be one.
    pub async fn save(self) -> Result<Outcome> {
        let Self { bench, mut plan, changes } = self;
        bench.session.enter(Stage::Save);
        let (lease, file) = (&bench.session.lease, bench.scratch_file("snapshot"));
        match lease.run.mode.only_looks() {
            true => {}
            false if plan.has_changes || lease.is_approved_already(&plan).await? => {
                block_in_place(|| bench.engine.directory.save(&file))?;
                plan.snapshot_sha256 = Some(block_in_place(|| sha256_of_reader(fs_err::File::open(&file)?))?);
                lease.port.objects().upload(Bucket::State, &layout::snapshot(&lease.run.id, plan.fence), &file).await?;
            }
            false => bench.session.publish_copy().await,
        }
        Ok(Outcome::Planned { plan, changes })
    }
}

/// A shared secret is for whichever workspaces want it, but one of the workspace's own is probably misspelt.
async fn warn_of_unused_secrets(bench: &Initialised<'_>) -> Result<()> {
    let mut unused = bench.session.secrets().await?.own_variables.clone();
    unused.retain(|name| !bench.engine.environment.contains_key(OsStr::new(&format!("TF_VAR_{name}"))));
    if !unused.is_empty() {
        let (names, workspace) = (unused.join("`, `"), &bench.session.lease.workspace.name);
        bench.session.warn(format!(
            "the source declares no variable for the secret `{names}`; correct the name, or remove it with `furrow secret delete NAME -w {workspace}`"
        ));
    }
    Ok(())
}
