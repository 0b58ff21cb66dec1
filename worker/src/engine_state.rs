//! The state as the engine's backend has it, and the copies that furrow keeps or publishes.

use furrow_shared::settings::{StateHome, split_s3_address};
use furrow_shared::tfstate::{State, StateError};

use crate::{Halt, Result, Session, Workbench};

impl Workbench<'_> {
    /// The state in the engine's backend. An empty backend answers with nothing, or with a state that has no lineage.
    pub async fn pull_state(&self) -> Result<Option<(State, Vec<u8>)>> {
        let bytes = self.session.check("state pull", self.engine.pull_state().await?)?.stdout;
        match State::parse(&bytes) {
            Err(StateError::Empty) => Ok(None),
            Ok(state) if state.lineage.is_empty() && state.resource_count() == Some(0) => Ok(None),
            parsed => Ok(Some((parsed?, bytes))),
        }
    }

    /// Unless forced, the engine refuses another lineage or an older serial.
    pub async fn push_state(&self, state: &[u8], force: bool) -> Result<()> {
        let file = self.scratch_file("pushed.tfstate");
        fs_err::write(&file, state)?;
        self.session.check("state push", self.engine.push_state(&file, force).await?).map(drop)
    }

    /// Under `state=own`, keeps a copy of the backend's state, which is what queries answer from.
    pub async fn copy_own_state(&self) -> Result<()> {
        let tenure = &self.session.tenure;
        // A preview may be of any backend, and a new copy would make waiting plans stale.
        if self.home == StateHome::Managed || tenure.run.mode.only_looks() {
            return Ok(());
        }
        let (found, copy) = (self.pull_state().await?, tenure.state_version().await?);
        let name = &tenure.workspace.name;
        let check = "check the source's backend, `backend_config` and `engine_workspace`";
        match (found, copy) {
            (Some((state, _)), Some(copy)) if (state.serial, &state.lineage) == (copy.serial, &copy.lineage) => Ok(()),
            (Some((state, _)), Some(copy)) if state.lineage != copy.lineage && copy.resources != Some(0) => {
                Err(Halt::failed(format!(
                    "the source's backend has another state than the last run saw; {check}, or take that state with `furrow state migrate -w {name} --to own --force SOURCE`"
                )))
            }
            (Some((_, bytes)), _) => Ok(tenure.publish_state(bytes).await?),
            (None, Some(copy)) if copy.resources != Some(0) => Err(Halt::failed(format!(
                "the source's backend has no state, but had resources at state version {}; {check}, or put back what `furrow state pull` gives",
                copy.version
            ))),
            (None, _) => Ok(()),
        }
    }

    /// Whether a line of the configuration, less its comment, passes `test`. Call it after `init`.
    fn has_line(&self, test: impl Fn(&str) -> bool) -> Result<bool> {
        let texts = self.engine.directory.configuration_texts()?;
        let is_comment = |line: &&str| line.starts_with('#') || line.starts_with("//");
        Ok(texts.iter().any(|text| {
            String::from_utf8_lossy(text).lines().map(str::trim).filter(|line| !is_comment(line)).any(&test)
        }))
    }

    /// A managed state is always the engine's `default` workspace, so names made from another would all change.
    pub fn require_default_workspace(&self) -> Result<()> {
        let Some(chosen) =
            self.session.tenure.workspace.settings.engine_workspace.as_ref().filter(|name| *name != "default")
        else {
            return Ok(());
        };
        if self.has_line(|line| line.contains("terraform.workspace") || line.contains("tofu.workspace"))? {
            return Err(Halt::failed(format!(
                "the source reads `terraform.workspace`, which is `default` and not `{chosen}` under state=managed; use a variable in its place, or keep state=own"
            )));
        }
        Ok(())
    }

    /// Whether OpenTofu encrypts this source's state, which its `state pull` then decrypts.
    pub fn encrypts_state(&self) -> Result<bool> {
        let declares = |line: &str| ["key_provider \"", "\"key_provider\""].iter().any(|start| line.starts_with(start));
        Ok(self.engine.environment.contains_key(std::ffi::OsStr::new("TF_ENCRYPTION")) || self.has_line(declares)?)
    }
}

impl Session<'_> {
    /// Obeys `publish_state`. A failure is only a warning, because the state itself is saved.
    pub async fn publish_copy(&self) {
        let published = async {
            let address = self.tenure.workspace.settings.publish_state.as_deref();
            let Some((bucket, key)) = address.and_then(split_s3_address) else { return Ok(()) };
            let Some(state) = self.tenure.state().await? else { return Ok(()) };
            // No fence reaches another bucket, so make sure of the lease at the last moment.
            self.tenure.renew().await?;
            furrow_runs::Result::Ok(self.worker.aws().await?.put_object(bucket, key, state).await?)
        };
        if let Err(error) = published.await {
            self.warn(format!("the state was saved, but its copy for `publish_state` was not: {error}"));
        }
    }
}
