//! Plans a release, and saves everything that another worker needs to apply exactly that plan.

use furrow_engine::{Exit, Report};
use furrow_runs::{Outcome, layout};
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::options::Options;
use furrow_shared::plan::{Changes, Plan};
use furrow_shared::release::{DeclaredBackend, Release};
use furrow_shared::run::{Mode, SavedPlan};
use furrow_shared::slow;
use furrow_shared::workspace::Workspace;
use furrow_store::Bucket;
use furrow_worker::{Files, Halt, Instances, Result, Session, Workbench};

pub async fn plan(session: &Session<'_>) -> Result<Outcome> {
    let (workspace, run) = (&session.tenure.workspace, &session.tenure.run);
    let home = workspace.settings.state_home();
    let release = session.release(run.release.as_ref(), home).await?;
    release.iter().try_for_each(|release| require_chosen_state(workspace, release))?;
    let mut instances = session.instances().await?;
    // Each further round has at least one instance fewer.
    loop {
        let bench = session.workbench(release.as_ref().map_or(Files::None, Files::Release), home).await?;
        let subject =
            release.as_ref().map_or("the instances".to_owned(), |release| format!("release {}", release.name));
        let (engine, directory) = (&bench.engine.binary.identity, bench.engine.directory.configuration());
        session.say(format!("Planning {subject} with {engine}, in {}", directory.display()));
        instances.write(&bench, release.is_some())?;
        let outcome = plan_on(session, &bench, release.as_ref(), &instances).await.unwrap_or_else(|halt| *halt.0);
        let Some(rest) = instances.without_culprits(&outcome).await? else {
            instances.conclude(&outcome).await?;
            return Ok(bench.postrun(outcome).await);
        };
        instances = rest;
    }
}

async fn plan_on(
    session: &Session<'_>,
    bench: &Workbench<'_>,
    release: Option<&Release>,
    instances: &Instances<'_>,
) -> Result<Outcome> {
    let (workspace, run) = (&session.tenure.workspace, &session.tenure.run);
    let backend = bench.require_same_backend().await?;
    bench.init().await?;
    bench.conceal_encrypted_state().await?;
    bench.copy_own_state().await?;
    let state = session.tenure.state_version().await?;

    bench.restore_files().await?;
    if run.mode.is_ordered() || run.mode == Mode::Preview {
        bench.warn_of_unused_secrets().await?;
    }

    let tasks = bench.survey_tasks(release).await?;
    let options = Options { destroy: run.options.destroys(run.mode), ..instances.options() };
    let report = make_plan(session, bench, &tasks.widen(options, run.mode)).await?;
    if !matches!(report.exit, Exit::Code(0 | 2)) {
        return Ok(bench.name_tasks(session.failure("plan", &report)));
    }
    let found = read_plan(session, bench, &report).await?;
    let has_changes = found.is_some();
    let (text, Plan { changes: mut planned, others, digest, copies, objects, makes_secrets, .. }) =
        found.unwrap_or_else(|| ("No changes.\n".to_owned(), Plan::default()));
    bench.protect_tasks(&tasks, &planned)?;
    let instances = instances.store(&planned).await?;
    if run.release.is_none() && !instances.only_instances {
        return Err(Halt::failed(
            "the state has resources that are not instances, and no release for them; deploy their source first",
        ));
    }
    let is_wipe = Changes::is_wipe(&planned, state.as_ref().and_then(|state| state.resources).unwrap_or(objects));
    planned.extend(others);
    session.tenure.conceal_marked(&copies);
    session.tenure.store_plan(text, &planned, &report.warnings).await?;

    let mut plan = SavedPlan {
        fence: session.tenure.fence(),
        has_changes,
        changes_sha256: if has_changes {
            session.ledger().digest_key().await?.digest("changes", &digest)
        } else {
            digest
        },
        warnings: report.warnings.len(),
        instances,
        tasks: tasks.addresses,
        state_version: state.map_or(0, |state| state.version),
        state_home: bench.home,
        role: workspace.settings.role.clone(),
        engine: bench.engine.binary.identity.clone(),
        providers: bench.pinned_providers(),
        proxy: bench.engine.is_proxied(),
        snapshot_sha256: None,
        directory: session.directory_path().display().to_string(),
        slow: session.budget.and_then(|budget| slow::reason(&planned, &workspace.slow_types, budget)),
        is_wipe,
        makes_secrets,
        backend,
        environment: workspace.settings.environment_digest(),
        unknown: Default::default(),
    };
    match run.mode.only_looks() {
        true => {}
        false if has_changes || session.tenure.is_approved_already(&plan).await? => {
            plan.snapshot_sha256 = Some(save_snapshot(session, bench).await?);
        }
        false => session.publish_copy().await,
    }
    Ok(Outcome::Planned { plan, changes: Changes::count(&planned) })
}

/// Planning such a source against an empty state would propose a second copy of everything.
fn require_chosen_state(workspace: &Workspace, release: &Release) -> Result<()> {
    let (None, Some(DeclaredBackend { kind, file })) = (workspace.settings.state, &release.contents.backend) else {
        return Ok(());
    };
    let name = &workspace.name;
    Err(Halt::failed(match kind.as_str() {
        "local" => format!(
            "the source keeps a local state (see {file}). Bring it in with `furrow state push -w {name} FILE`, \
             or start from nothing with `furrow workspace set -w {name} state=managed`"
        ),
        _ => format!(
            "the source declares a `{kind}` backend in {file}. Keep it with `furrow workspace set -w {name} state=own`, \
             move its state here with `furrow state migrate -w {name} --to managed SOURCE`, \
             or start from nothing with `furrow workspace set -w {name} state=managed`"
        ),
    }))
}

/// The engine generates configuration even when its plan then fails, as it often does.
async fn make_plan(session: &Session<'_>, bench: &Workbench<'_>, options: &Options) -> Result<Report> {
    let Some(name) = &options.generate_config_out else { return bench.plan(options).await };
    let file = bench.engine.directory.configuration().join(name);
    if file.symlink_metadata().is_ok() {
        return Err(Halt::failed(format!("the source has a file `{name}` already; generate another, or remove it")));
    }
    let report = bench.plan(options).await?;
    if file.exists() {
        session.tenure.store_engine_output(&fs_err::read(file)?).await?;
    }
    Ok(report)
}

/// Its text and its changes, unless it has none.
async fn read_plan(session: &Session<'_>, bench: &Workbench<'_>, report: &Report) -> Result<Option<(String, Plan)>> {
    let is_refresh_only = session.tenure.run.options.refresh_only;
    if report.is_surely_empty && !is_refresh_only {
        return Ok(None);
    }
    let json = bench.plan_json().await?;
    let text = session.check("show", bench.engine.show_text().await?)?.stdout;
    let text = String::from_utf8_lossy(&text).trim_start_matches('\n').to_owned();
    // Some wrappers print lines of their own around the engine's one.
    let line = json.split(|byte| *byte == b'\n').find(|line| line.starts_with(b"{")).unwrap_or_default();
    let plan = Plan::read(line, &text, is_refresh_only)
        .map_err(|error| Halt::failed(format!("the engine's plan cannot be read at column {}", error.column())))?;
    // The journal is in clear, which a state that its owner encrypts must never be.
    if bench.engine.is_proxied() && !session.tenure.run.mode.only_looks() && !bench.engine.uses_encryption()? {
        bench.engine.directory.store_planned_calls(line)?;
    }
    Ok(plan.has_changes(report.exit == Exit::Code(2)).then_some((text, plan)))
}

async fn save_snapshot(session: &Session<'_>, bench: &Workbench<'_>) -> Result<String> {
    let file = bench.scratch_file("snapshot");
    let digest = tokio::task::block_in_place(|| -> Result<String> {
        bench.engine.directory.save(&file)?;
        Ok(sha256_of_reader(fs_err::File::open(&file)?)?)
    })?;
    let key = layout::snapshot(&session.tenure.run.id, session.tenure.fence());
    session.ledger().objects().upload(Bucket::State, &key, &file).await?;
    Ok(digest)
}
