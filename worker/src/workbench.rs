//! Sets the engine up for a job: its files, its credentials and its backend.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use furrow_engine::environment::{self, Environment};
use furrow_engine::{Backend, Directory, Engine, Relatives, Scratch};
use furrow_runs::layout;
use furrow_shared::digest::sha256_of_reader;
use furrow_shared::name::ReleaseName;
use furrow_shared::release::{ARCHIVE_FILE, Release, SEALED_FILE, seal};
use furrow_shared::roles;
use furrow_shared::settings::StateHome;
use furrow_shared::tfstate::mentions;
use furrow_store::{Bucket, Download};
use furrow_tools::{EngineProgram, Provider};
use tokio::task::{JoinSet, block_in_place};

use crate::managed_state::ManagedState;
use crate::secrets::Variables;
use crate::{Halt, Result, Session};

#[derive(Clone, Copy)]
pub enum Files<'a> {
    Release(&'a Release),
    /// The release's directory as a plan left it.
    Snapshot {
        release: Option<&'a Release>,
        fence: u64,
        sha256: &'a str,
    },
    /// For a workspace that no release has been deployed to.
    None,
}

pub struct Workbench<'a> {
    /// First, so that they are gone before their directory is.
    _relatives: Relatives,
    pub engine: Engine,
    pub home: StateHome,
    pub(crate) session: &'a Session<'a>,
    pub(crate) providers: OnceLock<Vec<Provider>>,
    pub(crate) tasks: OnceLock<crate::tasks::Source>,
    pub(crate) role: Option<String>,
    has_release: bool,
    /// Those of the providers in the stored state.
    registries: BTreeSet<String>,
    _cached_engine: Option<EngineProgram>,
    _key_renewal: JoinSet<()>,
    scratch: Scratch,
    _backend: Option<Backend>,
}

impl<'a> Session<'a> {
    /// The path at which this worker would put the workspace's directory.
    pub fn directory_path(&self) -> PathBuf {
        self.worker.work_root.join(self.tenure.workspace.name.as_str())
    }

    pub async fn workbench(&'a self, files: Files<'_>, home: StateHome) -> Result<Workbench<'a>> {
        let (worker, workspace) = (self.worker, &self.tenure.workspace);
        let role =
            roles::choose(workspace, files.release().and_then(|release| release.contents.role.as_deref()), self.phase)?;
        let scratch = Scratch::new(&worker.work_root)?;
        let mut directory = self.unpack(files, scratch.path()).await?;
        // A worker that froze while unpacking must not displace its successor's directory.
        if !self.heartbeat.lease_may_hold() {
            return Err(furrow_runs::Error::LeaseLost.into());
        }
        block_in_place(|| directory.settle_at(self.directory_path()))?;

        let mut base =
            if worker.is_isolated { environment::isolated(scratch.path()) } else { environment::inherited() };
        let secrets = self.secrets().await?;
        let variables = Variables { session: self, directory: &directory, scratch: scratch.path() };
        block_in_place(|| variables.add_sealed(files.release(), &mut base))?;
        base.extend(workspace.settings.env.iter().map(|(name, value)| (name.into(), value.into())));
        let mut environment = secrets.add_to(base, scratch.path())?;
        let (binary, cached_engine) = self.engine_for(&directory, &environment).await?;
        self.start_debug_log(&mut environment).await?;
        let variable_files = block_in_place(|| variables.prepare(secrets, &mut environment))?;
        // Before any program runs that could print what the state holds.
        let state = self.tenure.state().await?.unwrap_or_default();
        self.tenure.conceal_state(&state).await?;
        let key_renewal = match role {
            Some(role) => self.assume(role, scratch.path(), &mut environment).await?,
            None => JoinSet::new(),
        };
        let backend = self.backend(home, &directory, &mut environment).await?;
        let (log, relatives) = (self.log().clone(), Relatives::mark(&mut environment));
        let engine = Engine {
            binary,
            directory,
            environment,
            variable_files,
            is_proxied: false.into(),
            leash: self.heartbeat.leash(),
            on_line: Arc::new(move |line| log.write_engines(line)),
        };
        Ok(Workbench {
            _relatives: relatives,
            registries: mentions::registries(&state),
            engine,
            home,
            session: self,
            providers: OnceLock::new(),
            tasks: OnceLock::new(),
            role: role.map(str::to_owned),
            has_release: files.release().is_some(),
            _cached_engine: cached_engine,
            _key_renewal: key_renewal,
            scratch,
            _backend: backend,
        })
    }

    /// Initialised on a release, if there is one, and the base instances.
    pub async fn initialised_workbench(
        &'a self,
        release: Option<&ReleaseName>,
        home: StateHome,
    ) -> Result<Workbench<'a>> {
        let release = self.release(release, home).await?;
        let bench = self.workbench(release.as_ref().map_or(Files::None, Files::Release), home).await?;
        self.instances().await?.write(&bench, release.is_some())?;
        bench.init().await?;
        bench.restore_files().await.map(|()| bench)
    }

    async fn backend(
        &self,
        home: StateHome,
        directory: &Directory,
        environment: &mut Environment,
    ) -> Result<Option<Backend>> {
        if home == StateHome::Own {
            let chosen = &self.tenure.workspace.settings.engine_workspace;
            environment.extend(chosen.iter().map(|name| ("TF_WORKSPACE".into(), name.into())));
            return Ok(None);
        }
        let state = ManagedState {
            tenure: self.tenure.clone(),
            phase: self.phase,
            log: self.log().clone(),
            failing_since: Default::default(),
        };
        let backend = Backend::serve(Arc::new(state), !directory.has_unmarked_backend()).await?;
        backend.configure(environment);
        self.tenure.conceal([backend.secret().to_owned()]);
        Ok(Some(backend))
    }

    pub(crate) async fn unpack(&self, files: Files<'_>, scratch: &Path) -> Result<Directory> {
        let configuration = files.release().map_or(".", |release| &release.contents.directory);
        let directory = Directory::new(&self.worker.work_root, self.tenure.run.folder.as_ref(), configuration)?;
        let archives = match files {
            Files::None => Vec::new(),
            Files::Release(release) => {
                let zips = self.fetch_release(release, scratch).await?;
                block_in_place(|| directory.unpack_release(&zips)).map(|()| zips)?
            }
            Files::Snapshot { fence, sha256, .. } => {
                let (key, archive) = (layout::snapshot(&self.tenure.run.id, fence), scratch.join("snapshot"));
                self.fetch(Bucket::State, &key, &archive, |found| found == sha256).await?;
                block_in_place(|| directory.restore(&archive)).map(|()| vec![archive])?
            }
        };
        archives.iter().try_for_each(fs_err::remove_file)?;
        Ok(directory)
    }

    /// Its zip and then, if it has one, its sealed part.
    pub(crate) async fn fetch_release(&self, release: &Release, folder: &Path) -> Result<Vec<PathBuf>> {
        let Release { workspace, name, contents, .. } = release;
        let (zip, sealed) = (folder.join(ARCHIVE_FILE), folder.join(SEALED_FILE));
        let key = layout::artifact(workspace, name, ARCHIVE_FILE);
        self.fetch(Bucket::Artifacts, &key, &zip, |found| found == contents.sha256).await?;
        let Some(expected) = &contents.sealed else { return Ok(vec![zip]) };
        let key = self.ledger().digest_key().await?;
        self.fetch(Bucket::State, &layout::sealed_part(release), &sealed, |found| {
            seal(&key, workspace, found) == *expected
        })
        .await?;
        Ok(vec![zip, sealed])
    }

    async fn fetch(&self, bucket: Bucket, key: &str, to: &Path, is_its_digest: impl Fn(&str) -> bool) -> Result<()> {
        let objects = self.ledger().objects();
        let is_intact = objects.download(Download { bucket, key, version: None, at_most: u64::MAX }, to).await?
            && is_its_digest(&block_in_place(|| sha256_of_reader(fs_err::File::open(to)?))?);
        if !is_intact {
            let address = objects.address(bucket, key);
            return Err(Halt::failed(format!(
                "{address} is missing or has been changed; restore it, or deploy a new release"
            )));
        }
        Ok(())
    }
}

impl<'a> Files<'a> {
    fn release(self) -> Option<&'a Release> {
        match self {
            Self::Release(release) => Some(release),
            Self::Snapshot { release, .. } => release,
            Self::None => None,
        }
    }
}

impl Workbench<'_> {
    /// A private file that is not part of the snapshot.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Runs `prerun.sh` and `init`, then makes sure that the state will go where the workspace keeps it.
    pub async fn init(&self) -> Result<()> {
        let (session, directory) = (self.session, &self.engine.directory);
        let (name, settings) = (&session.tenure.workspace.name, &session.tenure.workspace.settings);
        self.prerun().await?;
        if self.has_release {
            self.require_readable_source()?;
        }
        self.outline_tasks().await?;
        block_in_place(|| self.settle_engine_workspace())?;
        let initialised = match self.home {
            StateHome::Own => self.initialise(&settings.backend_config).await,
            StateHome::Managed => {
                directory.declare_managed_backend(settings.state.is_some())?;
                self.initialise(&Default::default()).await
            }
        };
        session.ledger().remember_host_keys(name, furrow_git::seen_host_keys(&self.engine.environment)).await?;
        initialised?;
        match (self.home, directory.foreign_backend()) {
            (StateHome::Managed, Some(kind)) => Err(Halt::failed(format!(
                "an override file makes the engine use a `{kind}` backend; choose with `furrow workspace set -w {name} state=managed` or `state=own`"
            ))),
            (StateHome::Own, Some(kind)) if kind == "local" => Err(Halt::failed(format!(
                "`{name}` has state=own, but the source declares no remote backend, and a local state would be lost with the worker's disk; declare one, or use state=managed"
            ))),
            _ => {
                block_in_place(|| self.settle_engine_workspace())?;
                self.require_own_engines_state(&self.registries)
            }
        }
    }
}
