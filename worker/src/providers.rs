//! Gets a run's providers from the tool cache, and keeps to the same ones when it applies.

use std::collections::BTreeMap;

use furrow_engine::{Exit, Link, ProviderSource};
use furrow_shared::run::{PinnedProvider, SavedPlan};
use furrow_shared::tool::Tool;
use furrow_tools::{Installation, Provider, Supply};
use tokio::task::block_in_place;

use crate::{Halt, Result, Workbench};

impl Workbench<'_> {
    /// Runs `init`, and leaves the real providers linked in.
    pub(crate) async fn initialise(&self, backend_config: &BTreeMap<String, String>) -> Result<()> {
        let (worker, configuration) = (self.session.worker, self.engine.directory.configuration());
        let (cache, shelf) = (worker.cache(), self.scratch_file("providers"));
        let mut installation = Installation::new(&cache, worker.mirror.as_deref(), &configuration, shelf).await?;
        let providers = loop {
            let Supply { mirror, plugin_cache } = block_in_place(|| installation.prepare())?;
            let source = ProviderSource { mirror: mirror.as_deref(), plugin_cache: &plugin_cache };
            let report = self.engine.init(backend_config, source).await?;
            if report.exit == Exit::Code(0) {
                match installation.conclude().await? {
                    Some(providers) => break providers,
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
        };
        self.providers.get_or_init(|| providers);
        self.link_providers(false)
    }

    /// Puts back the providers that a snapshot leaves out, with no second `init`.
    pub async fn restore_providers(&self, plan: &SavedPlan) -> Result<()> {
        let worker = self.session.worker;
        let mut providers = Vec::new();
        for PinnedProvider { tool, digest } in &plan.providers {
            let gone = || Halt::stale(&format!("the build of {tool} that the plan was made with is no longer at hand"));
            if *tool != Tool::for_host(&tool.name, &tool.version) {
                return Err(gone());
            }
            providers.push(worker.cache().pinned(tool, digest, worker.mirror.as_deref()).await?.ok_or_else(gone)?);
        }
        self.providers.get_or_init(|| providers);
        self.link_providers(plan.proxy && self.engine.directory.has_schemas(plan.providers.len()))
    }

    pub fn pinned_providers(&self) -> Vec<PinnedProvider> {
        let pin = |each: &Provider| PinnedProvider { tool: each.tool.clone(), digest: each.package.digest.clone() };
        self.providers().iter().map(pin).collect()
    }

    pub(crate) fn providers(&self) -> &[Provider] {
        self.providers.get().map_or(&[], Vec::as_slice)
    }

    pub(crate) fn link_providers(&self, proxied: bool) -> Result<()> {
        let configuration = self.engine.directory.configuration();
        let link = |each: &Provider| {
            Ok(Link {
                place: each.place_in(&configuration),
                package: each.package.folder.clone(),
                program: each.program()?,
            })
        };
        Ok(self.engine.link_providers(&self.providers().iter().map(link).collect::<Result<Vec<_>>>()?, proxied)?)
    }
}
