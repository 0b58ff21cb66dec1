//! Sets the engine up for a job: its files, its credentials and its backend.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_engine::environment::{self, Environment};
use furrow_engine::{Backend, Directory, Engine, Relatives, Scratch};
use furrow_shared::engine::tfstate::mentions;
use furrow_shared::model::{Phase, ReleaseName, StateHome, Upstream};
use furrow_shared::rules::{Reach, choose_role, reach_of_role};
use furrow_tools::EngineProgram;
use tokio::task::{JoinSet, block_in_place};

use crate::managed_state::ManagedState;
use crate::secrets::{Variables, with_secrets};
use crate::{Files, Result, Session};

/// The engine, set up in the run's directory. What must come before `init` takes it as `&mut`, which nothing can while
/// the result of `init` borrows it.
pub struct Workbench<'a> {
    /// First, so that they are gone before their directory is.
    _relatives: Relatives,
    pub engine: Engine,
    pub home: StateHome,
    pub session: &'a Session<'a>,
    pub(crate) role: Option<String>,
    pub(crate) has_release: bool,
    pub(crate) upstreams: Vec<Upstream>,
    /// Those of the providers in the stored state.
    pub(crate) registries: BTreeSet<String>,
    _cached_engine: Option<EngineProgram>,
    _key_renewal: JoinSet<()>,
    scratch: Scratch,
    _backend: Option<Backend>,
}

impl<'a> Session<'a> {
    pub async fn workbench(&'a self, files: Files<'_>, home: StateHome) -> Result<Workbench<'a>> {
        let (host, workspace) = (self.host, &self.lease.workspace);
        let role =
            choose_role(workspace, files.release().and_then(|release| release.contents.role.as_deref()), self.phase)?;
        let scratch = Scratch::new(&host.work_root)?;
        let mut directory = self.unpack(files).await?;
        self.claim_path().await?;
        // A worker that froze while unpacking must not displace its successor's directory.
        if !self.heartbeat.lease_may_hold() {
            return Err(furrow_ledger::Error::LeaseLost.into());
        }
        block_in_place(|| directory.settle_at(self.directory_path()))?;

        let mut base = if host.is_isolated { environment::isolated(scratch.path()) } else { environment::inherited() };
        let secrets = self.secrets().await?;
        let variables = Variables { session: self, directory: &directory, scratch: scratch.path() };
        block_in_place(|| variables.add_sealed(files.release(), &mut base))?;
        base.extend(workspace.settings.env.iter().map(|(name, value)| (name.into(), value.into())));
        let mut environment = with_secrets(secrets, base, scratch.path())?;
        let (binary, cached_engine) = self.engine_for(&directory, &environment).await?;
        self.start_debug_log(&mut environment).await?;
        let key_renewal = match role {
            Some(role) => self.assume(role, scratch.path(), &mut environment).await?,
            None => JoinSet::new(),
        };
        let said = self.prepare_unit(files, home, &binary, &mut directory, &environment).await?;
        let variables = Variables { session: self, directory: &directory, scratch: scratch.path() };
        let mut variable_files = block_in_place(|| variables.prepare(secrets, &mut environment))?;
        // Last, so that a value which was once typed into a file cannot hide the upstream's.
        variable_files.extend(self.inputs(files, &directory).await?);
        // Before any program runs that could print what the state holds.
        let state = self.lease.state().await?.unwrap_or_default();
        self.lease.conceal_state(&state).await?;
        self.lease.conceal_carried_files().await?;
        said.into_iter().for_each(|line| self.say(line));
        let backend = self.backend(home, &directory, &mut environment).await?;
        let (log, relatives) = (self.log().clone(), Relatives::mark(&mut environment));
        let engine = Engine {
            binary,
            directory,
            environment,
            variable_files,
            is_proxied: false.into(),
            permit: self.heartbeat.permit(),
            on_line: Arc::new(move |line| log.write_engines(line)),
        };
        Ok(Workbench {
            _relatives: relatives,
            registries: mentions::registries(&state),
            engine,
            home,
            session: self,
            role: role.map(str::to_owned),
            has_release: files.release().is_some(),
            upstreams: files.release().map(|release| release.contents.upstreams.clone()).unwrap_or_default(),
            _cached_engine: cached_engine,
            _key_renewal: key_renewal,
            scratch,
            _backend: backend,
        })
    }

    /// On a release, if there is one.
    pub async fn workbench_on(&'a self, release: Option<&ReleaseName>, home: StateHome) -> Result<Workbench<'a>> {
        let release = self.release(release, home).await?;
        self.workbench(release.as_ref().map_or(Files::None, Files::Release), home).await
    }

    async fn backend(
        &self,
        home: StateHome,
        directory: &Directory,
        environment: &mut Environment,
    ) -> Result<Option<Backend>> {
        if home == StateHome::Own {
            let chosen = &self.lease.workspace.settings.engine_workspace;
            environment.extend(chosen.iter().map(|name| ("TF_WORKSPACE".into(), name.into())));
            return Ok(None);
        }
        let state = ManagedState {
            lease: self.lease.clone(),
            phase: self.phase,
            log: self.log().clone(),
            moved: self.moved(),
            failing_since: Default::default(),
        };
        let backend = Backend::serve(Arc::new(state), !directory.has_unmarked_backend()).await?;
        backend.configure(environment);
        self.lease.conceal([backend.secret().to_owned()]);
        Ok(Some(backend))
    }
}

impl Workbench<'_> {
    /// Whether a plan that has changes here might have none at the workspace's own path.
    pub fn may_differ_at_usual_path(&self) -> bool {
        let directory = &self.engine.directory;
        let own = directory.path().to_string_lossy();
        let mentions = |file: PathBuf, words: &[&str]| {
            let text = String::from_utf8_lossy(&fs_err::read(file).unwrap_or_default()).into_owned();
            words.iter().any(|word| text.contains(word))
        };
        let mut inputs = directory.preparation().into_iter().flat_map(|unit| &unit.environment);
        self.session.is_elsewhere()
            && (inputs.any(|(name, value)| name.starts_with("TF_VAR_") && value.contains(&*own))
                || directory.configuration_files().into_iter().any(|file| mentions(file, &["abspath", "path.cwd"]))
                // A template may compute the path, and a hook may have written it.
                || directory.data_files().any(|file| mentions(file, &["abspath(", &own])))
    }

    /// A speculative run must keep nobody out of a user's backend, and keys that may only read could not. The engine
    /// refuses a plan whose state has moved on all the same.
    pub fn plan_takes_lock(&self) -> bool {
        let (workspace, phase) = (&self.session.lease.workspace, self.session.phase);
        let may_write = |role: &str| [phase, Phase::Apply].map(|phase| reach_of_role(workspace, role, phase));
        self.home == StateHome::Managed
            || (!self.session.lease.run.mode.only_looks()
                && self.role.as_deref().is_none_or(|role| may_write(role) == [Some(Reach::Whole); 2]))
    }

    /// A private file that is not part of the snapshot.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}
