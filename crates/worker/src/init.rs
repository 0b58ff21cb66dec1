//! From unpacked files to a directory that the engine can work in: by `init`, or from a saved plan.

use furrow_ledger::Amendment;
use furrow_shared::model::{SavedPlan, Stage, StateHome};
use furrow_source::git::seen_host_keys;
use furrow_tools::Provider;
use tokio::task::block_in_place;

use crate::tasks::Source;
use crate::upstreams::Redirection;
use crate::{JobError, Result, Workbench};

/// A workbench whose backend, modules and providers are in place.
#[derive(derive_more::Deref)]
pub struct Initialised<'a> {
    #[deref(forward)]
    bench: &'a Workbench<'a>,
    pub(crate) providers: Vec<Provider>,
    pub(crate) tasks: Option<Source>,
    pub redirection: Redirection,
}

impl Workbench<'_> {
    /// Runs `prerun.sh` and `init`, then makes sure that the state will go where the workspace keeps it.
    pub async fn init(&mut self) -> Result<Initialised<'_>> {
        let (lease, directory) = (&self.session.lease, &self.engine.directory);
        self.session.enter(Stage::Init);
        self.prerun().await?;
        if self.has_release {
            self.require_readable_source()?;
        }
        let tasks = self.outline_tasks().await?;
        // `init` may read the workspace's name, and then finds more modules that do.
        block_in_place(|| self.settle_engine_workspace())?;
        let providers = match self.home {
            StateHome::Own => self.install_providers(&lease.workspace.settings.backend_config).await,
            StateHome::Managed => {
                directory.declare_managed_backend(lease.workspace.settings.state.is_some())?;
                self.install_providers(&Default::default()).await
            }
        };
        let seen = seen_host_keys(&self.engine.environment);
        if !seen.is_empty() {
            lease.port.amend(Amendment::RememberHostKeys(seen)).await?;
        }
        let mut initialised =
            Initialised { bench: self, providers: providers?, tasks, redirection: Redirection::default() };
        self.session.enter(Stage::Init);
        initialised.link_providers(false)?;
        self.require_chosen_backend()?;
        block_in_place(|| self.settle_engine_workspace())?;
        initialised.redirection = self.redirect_remote_states().await?;
        self.require_own_engines_state(&self.registries).map(|()| initialised)
    }

    /// With the base instances and the files that applies wrote, for an edit of the state.
    pub async fn init_as_deployed(&mut self) -> Result<Initialised<'_>> {
        self.session.instances().await?.write(self)?;
        let initialised = self.init().await?;
        initialised.restore_files().await.map(|()| initialised)
    }

    /// Puts back the providers that a snapshot leaves out, with no second `init`.
    pub async fn restore(&mut self, plan: &SavedPlan) -> Result<Initialised<'_>> {
        let initialised = Initialised {
            bench: self,
            providers: self.pinned_by(plan).await?,
            tasks: None,
            redirection: Redirection::default(),
        };
        let is_proxied = plan.proxy && self.engine.directory.has_schemas(plan.providers.len());
        initialised.link_providers(is_proxied).map(|()| initialised)
    }

    fn require_chosen_backend(&self) -> Result<()> {
        let name = &self.session.lease.workspace.name;
        match (self.home, self.engine.directory.foreign_backend()) {
            (StateHome::Managed, Some(kind)) => Err(JobError::failed(format!(
                "an override file makes the engine use a `{kind}` backend; choose with `furrow workspace set -w {name} state=managed` or `state=own`"
            ))),
            (StateHome::Own, Some(kind)) if kind == "local" => Err(JobError::failed(format!(
                "state=own does not suit `{name}`: the source declares no remote backend, and a local state would be lost with the worker's disk; declare one, or use state=managed"
            ))),
            _ => Ok(()),
        }
    }
}
