//! Chooses the engine for a run, and refuses one that would not do what the source means.

use std::collections::BTreeSet;

use furrow_engine::environment::Environment;
use furrow_engine::{Binary, Directory, Surroundings};
use furrow_shared::engine::{Capability, EngineChoice, Pin};
use furrow_shared::model::Workspace;
use furrow_shared::rules::{refuse_implicit_change, refuse_other_engines_state};
use furrow_shared::specs::declarations::is_configuration_file;
use furrow_shared::specs::task_file::is_task_file;
use furrow_tools::{Cache, EngineProgram, Releases};
use tokio::task::block_in_place;

use crate::{Host, JobError, Result, Session, Workbench};

/// A cached engine comes with its claim on the disk.
pub(crate) type Chosen = (Binary, Option<EngineProgram>);

impl Host {
    /// The one that the `engine` setting names, else `wanted`, else this worker's own.
    pub(crate) async fn engine(
        &self,
        cache: &Cache<'_>,
        workspace: Option<&Workspace>,
        wanted: &[Pin],
        surroundings: &Surroundings<'_>,
    ) -> Result<Chosen> {
        let own = block_in_place(|| surroundings.own_engine());
        // Version files may name both engines, and then whichever has been in use goes on.
        let in_use = workspace.and_then(|workspace| workspace.last_engine.as_ref());
        let in_use = in_use.or(own.as_ref().ok().map(|own| &own.identity)).map(|identity| identity.name.clone());
        let pin = wanted.iter().find(|pin| Some(pin.name) == in_use.as_deref()).or(wanted.first());
        let at_hand = |name: &str, is_right: &dyn Fn(&EngineChoice) -> bool| {
            let is_right = |binary: &Binary| is_right(&binary.identity.release());
            let own = own.as_ref().ok().cloned().filter(is_right);
            own.or_else(|| block_in_place(|| surroundings.engines_named(name).find(is_right)))
        };
        let named = workspace.and_then(|workspace| workspace.settings.engine.clone()).or(pin.and_then(Pin::exact));
        let chosen = match (named, pin) {
            (Some(choice), _) => match at_hand(&choice.name, &|found| *found == choice) {
                Some(binary) => (binary, None),
                None => Self::cached_engine(cache, &choice, surroundings).await?,
            },
            (None, Some(pin @ Pin { file, name, version })) => {
                let lacking = || {
                    JobError::failed(format!(
                        "{file} asks for {name} {version:?}, which this worker lacks; write a whole version there, or in the `engine` setting"
                    ))
                };
                (at_hand(name, &|found| pin.is_met_by(found)).ok_or_else(lacking)?, None)
            }
            (None, None) => (own?, None),
        };
        chosen.0.identity.release().require(Capability::Basics, "furrow")?;
        workspace.map(|workspace| refuse_implicit_change(workspace, &chosen.0.identity)).transpose()?;
        Ok(chosen)
    }

    async fn cached_engine(
        cache: &Cache<'_>,
        choice: &EngineChoice,
        surroundings: &Surroundings<'_>,
    ) -> Result<Chosen> {
        choice.require(Capability::Basics, "furrow")?;
        let program = cache.engine(&choice.name, &choice.version, &Releases::from_environment()).await?;
        let binary = block_in_place(|| surroundings.engine_at(program.path.clone()))?;
        if binary.identity.release() != *choice {
            return Err(JobError::failed(format!(
                "the release of {choice} holds {}; check FURROW_ENGINE_MIRROR, then `furrow cache push --engine {choice}`",
                binary.identity
            )));
        }
        Ok((binary, Some(program)))
    }
}

impl Session<'_> {
    pub(crate) async fn engine_for(&self, directory: &Directory, environment: &Environment) -> Result<Chosen> {
        let (workspace, run) = (&self.lease.workspace, &self.lease.run);
        let mut pins = if workspace.settings.engine.is_none() { nearest_pins(directory)? } else { Vec::new() };
        // What the files meant was settled by the plan.
        if let (Some(plan), Some(pin)) = (&run.plan, pins.first().cloned()) {
            pins = vec![pin.settled_on(&plan.engine.release())];
        }
        let cache = self.cache();
        let surroundings = Surroundings { directory: &directory.configuration(), environment, memory: &cache.notes() };
        let chosen = self.host.engine(&cache, Some(workspace), &pins, &surroundings).await?;
        run.options.check_for(&chosen.0.identity.release())?;
        Ok(chosen)
    }
}

fn nearest_pins(directory: &Directory) -> Result<Vec<Pin>> {
    let mut found = directory.folders_upwards().map(|folder| Pin::all_in(|name| std::fs::read(folder.join(name)).ok()));
    Ok(found.find(|pins| !matches!(pins.as_deref(), Ok([]))).transpose()?.unwrap_or_default())
}

impl Workbench<'_> {
    /// Beside furrow's own files the engine would take such a directory for a configuration of nothing.
    pub(crate) fn require_readable_source(&self) -> Result<()> {
        let names = self.engine.directory.file_names(|name| is_configuration_file(name) || is_task_file(name))?;
        let is_for_opentofu = |name: &String| name.trim_end_matches(".json").ends_with(".tofu");
        if names.is_empty() {
            return Err(JobError::failed("the directory has no configuration; correct the release, or its prerun.sh"));
        }
        if names.iter().all(is_for_opentofu) {
            self.engine.binary.identity.release().require(Capability::TofuFiles, "a source of only .tofu files")?;
        }
        Ok(())
    }

    /// The engines take each other's states without a word, and the first apply then makes the switch for good.
    pub(crate) fn require_own_engines_state(&self, registries: &BTreeSet<String>) -> Result<()> {
        let is_in_source = |registry: &str| {
            let texts = self.engine.directory.configuration_texts().unwrap_or_default();
            texts.iter().any(|text| String::from_utf8_lossy(text).contains(&format!("\"{registry}/")))
        };
        let (workspace, found) = (&self.session.lease.workspace, &self.engine.binary.identity);
        Ok(refuse_other_engines_state(workspace, found, registries, is_in_source)?)
    }
}
