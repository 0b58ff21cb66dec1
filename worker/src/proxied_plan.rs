//! Plans behind the provider proxy, and again without it if the proxy may be why the plan failed.

use furrow_engine::{Exit, PlanOptions, Report};
use tokio::task::block_in_place;

use crate::{Halt, Result, Workbench};

/// What the engines say, in lower case, when a schema lacks a type or a provider cannot be reached.
const SIGNS_OF_THE_PROXY: &[&str] =
    &["resource type", "data source", "ephemeral resource", "list resource", "action type", "schema", "plugin"];

impl Workbench<'_> {
    /// Call it after `init` and `copy_own_state`. Also says whether the proxy stood in for the providers.
    pub async fn plan(&self, options: &PlanOptions<'_>) -> Result<(Report, bool)> {
        let mut proxied = self.engage_proxy().await?;
        let mut report = self.engine.plan(options).await?;
        if proxied && may_be_the_proxys_doing(&report) && self.session.stopped().is_none() {
            self.session.say("The plan failed, so it is made again without the provider proxy");
            proxied = false;
            self.link_providers(false)?;
            report = self.engine.plan(options).await?;
        }
        self.engine.tell_errors(&report);
        Ok((report, proxied))
    }

    /// Whether the proxy now stands in for the providers.
    pub async fn engage_proxy(&self) -> Result<bool> {
        let tenure = &self.session.tenure;
        if !tenure.workspace.settings.provider_proxy || self.providers().is_empty() {
            return Ok(false);
        }
        if let Err(cause) = self.store_schemas().await {
            if self.session.stopped().is_none() {
                self.session.say(format!("Going on without the provider proxy, because {cause}"));
            }
            return Ok(false);
        }
        self.link_providers(true).map(|()| true)
    }

    async fn store_schemas(&self) -> Result<()> {
        let (tenure, directory) = (&self.session.tenure, &self.engine.directory);
        if tenure.state_version().await?.is_some_and(|state| state.is_encrypted()) {
            return Err(Halt::failed("the state is encrypted, which hides the types in it"));
        }
        let mut texts = block_in_place(|| directory.configuration_texts())?;
        texts.extend(tenure.state().await?);
        let (cache, conditions) = (self.session.worker.cache(), self.engine.schema_conditions());
        for (index, provider) in self.providers().iter().enumerate() {
            let program = provider.program()?;
            let whole = cache.schema(provider, &conditions, async |to| self.engine.capture_schema(&program, to).await);
            let whole = whole.await?.ok_or_else(|| Halt::failed(format!("{} gave no schema", provider.tool.name)))?;
            block_in_place(|| directory.store_schema(index, &whole.path(), &texts))?;
        }
        Ok(())
    }
}

/// A false alarm only costs time.
fn may_be_the_proxys_doing(report: &Report) -> bool {
    let has_sign = |error: String| SIGNS_OF_THE_PROXY.iter().any(|sign| error.contains(sign));
    match report.exit {
        Exit::Code(0 | 2) | Exit::Killed => false,
        Exit::Code(1) => report.errors.iter().map(|error| error.to_lowercase()).any(has_sign),
        Exit::Code(_) => true,
    }
}
