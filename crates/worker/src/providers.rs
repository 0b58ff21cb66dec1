//! Gets a run's providers from the tool cache, keeps to the same ones when it applies, and puts the proxy in front.

use std::collections::BTreeMap;
use std::convert::Infallible;

use furrow_engine::{Exit, Link, ProviderSource};
use furrow_shared::model::{Mode, PinnedProvider, SavedPlan, Stage, Tool};
use furrow_tools::{Installation, Provider, Supply};
use tokio::task::block_in_place;

use crate::{Initialised, JobError, Result, Session, Workbench};

impl Session<'_> {
    /// Gets those that the run will probably want onto the disk while its source is prepared. Whoever then asks for one
    /// waits for it there, and hears of any failure.
    pub(crate) async fn fetch_providers_ahead(&self) -> Infallible {
        let (run, mirror) = (&self.lease.run, self.host.mirror.as_ref().map(|mirror| &*mirror.folder));
        let likely = run.plan.as_ref().map_or(&self.lease.workspace.last_providers, |plan| &plan.providers);
        let cache = self.cache();
        let is_usable = |tool: &Tool| run.mode != Mode::State && *tool == Tool::for_host(&tool.name, &tool.version);
        let fetches =
            likely.iter().filter(|it| is_usable(&it.tool)).map(|it| cache.pinned(&it.tool, &it.digest, mirror));
        let _in_use = futures::future::join_all(fetches).await;
        std::future::pending().await
    }
}

impl Workbench<'_> {
    /// Runs the engine's `init` until it has them all.
    pub(crate) async fn install_providers(&self, backend_config: &BTreeMap<String, String>) -> Result<Vec<Provider>> {
        let (host, configuration) = (self.session.host, self.engine.directory.configuration());
        let (cache, shelf) = (self.session.cache(), self.scratch_file("providers"));
        let mut installation = Installation::new(&cache, host.mirror.as_ref(), &configuration, shelf).await?;
        loop {
            let Supply { mirror, plugin_cache } = block_in_place(|| installation.prepare())?;
            let source = ProviderSource { mirror: mirror.as_deref(), plugin_cache: &plugin_cache };
            self.session.enter(Stage::Init);
            let report = self.engine.init(backend_config, source).await?;
            if report.exit == Exit::Code(0) {
                self.session.enter(Stage::Providers);
                match installation.conclude().await? {
                    Some(providers) => return Ok(providers),
                    None => continue,
                }
            }
            if !installation.widen(&report.errors) {
                self.engine.tell_errors(&report);
                let mut failure = self.session.failure("init", &report);
                if let Some(text) = failure.text() {
                    text.extend(installation.explain(&report.errors).iter().map(|note| format!("\n\n{note}")));
                }
                return Err(failure.into());
            }
        }
    }

    pub(crate) async fn pinned_by(&self, plan: &SavedPlan) -> Result<Vec<Provider>> {
        let (cache, mirror) = (self.session.cache(), self.session.host.mirror.as_ref().map(|mirror| &*mirror.folder));
        let mut providers = Vec::new();
        self.session.enter(Stage::Providers);
        for PinnedProvider { tool, digest } in &plan.providers {
            let gone =
                || JobError::stale(&format!("the build of {tool} that the plan was made with is no longer at hand"));
            if *tool != Tool::for_host(&tool.name, &tool.version) {
                return Err(gone());
            }
            providers.push(cache.pinned(tool, digest, mirror).await?.ok_or_else(gone)?);
        }
        Ok(providers)
    }
}

impl Initialised<'_> {
    pub fn pinned_providers(&self) -> Vec<PinnedProvider> {
        let pin = |each: &Provider| PinnedProvider { tool: each.tool.clone(), digest: each.package.digest.clone() };
        self.providers.iter().map(pin).collect()
    }

    pub fn link_providers(&self, proxied: bool) -> Result<()> {
        let configuration = self.engine.directory.configuration();
        let link = |each: &Provider| {
            Ok(Link {
                place: each.place_in(&configuration),
                package: each.package.folder.clone(),
                program: each.program()?,
            })
        };
        Ok(self.engine.link_providers(&self.providers.iter().map(link).collect::<Result<Vec<_>>>()?, proxied)?)
    }

    /// Whether the proxy now stands in for the providers.
    pub async fn engage_proxy(&self) -> Result<bool> {
        let lease = &self.session.lease;
        if !lease.workspace.settings.provider_proxy || self.providers.is_empty() {
            return Ok(false);
        }
        self.session.enter(Stage::Providers);
        if let Err(cause) = self.store_schemas().await {
            if self.session.stopped().is_none() {
                self.session.say(format!("Going on without the provider proxy, because {cause}"));
            }
            return Ok(false);
        }
        self.link_providers(true).map(|()| true)
    }

    async fn store_schemas(&self) -> Result<()> {
        let (lease, directory) = (&self.session.lease, &self.engine.directory);
        if lease.has_encrypted_state().await? {
            return Err(JobError::failed("the state is encrypted or past a limit, which hides the types in it"));
        }
        let mut texts = block_in_place(|| directory.configuration_texts())?;
        texts.extend(lease.state().await?);
        let (cache, conditions) = (self.session.cache(), self.engine.schema_conditions());
        for (index, provider) in self.providers.iter().enumerate() {
            let program = provider.program()?;
            let whole = cache.schema(provider, &conditions, async |to| self.engine.capture_schema(&program, to).await);
            let whole =
                whole.await?.ok_or_else(|| JobError::failed(format!("{} gave no schema", provider.tool.name)))?;
            block_in_place(|| directory.store_schema(index, &whole.path(), &texts))?;
        }
        Ok(())
    }
}
