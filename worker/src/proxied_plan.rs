//! Plans behind the provider proxy, and again without it if the proxy may be why the plan failed.

use furrow_engine::{Exit, Report};
use furrow_shared::engine::phrases::Problem;
use furrow_shared::options::Options;
use tokio::task::block_in_place;

use crate::{Halt, Result, Workbench};

impl Workbench<'_> {
    /// Call it after `init` and `copy_own_state`.
    pub async fn plan(&self, options: &Options) -> Result<Report> {
        let proxied = self.engage_proxy().await?;
        let mut report = self.engine.plan(options).await?;
        if proxied && may_be_the_proxys_doing(&report) && self.session.stopped().is_none() {
            self.session.say("The plan failed, so it is made again without the provider proxy");
            // The engine would refuse to write it twice.
            if let Some(name) = &options.generate_config_out {
                let _ = std::fs::remove_file(self.engine.directory.configuration().join(name));
            }
            self.link_providers(false)?;
            report = self.engine.plan(options).await?;
        }
        self.engine.tell_errors(&report);
        Ok(report)
    }

    /// The saved plan as JSON, with every secret in clear.
    pub async fn plan_json(&self) -> Result<Vec<u8>> {
        let (engine, copy) = (&self.engine, self.scratch_file("stateless.tfplan"));
        let mut report = engine.show_json(&engine.directory.plan_file()).await?;
        // The state may hold a type that no file names, or an object that a targeted plan has not upgraded.
        if report.exit != Exit::Code(0) && engine.is_proxied() {
            self.link_providers(false)?;
            report = engine.show_json(&engine.directory.plan_file()).await?;
        }
        if report.exit != Exit::Code(0) && block_in_place(|| engine.directory.copy_plan_without_state(&copy)).is_ok() {
            report = engine.show_json(&copy).await?;
        }
        engine.tell_errors(&report);
        Ok(self.session.check("show", report)?.stdout)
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
            return Err(Halt::failed("the state is encrypted or past a limit, which hides the types in it"));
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

fn may_be_the_proxys_doing(report: &Report) -> bool {
    match report.exit {
        Exit::Code(0 | 2) | Exit::Killed => false,
        Exit::Code(1) => report.errors.iter().any(Problem::may_be_the_proxys_doing),
        Exit::Code(_) => true,
    }
}
