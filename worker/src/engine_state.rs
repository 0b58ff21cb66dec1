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
            (Some((_, bytes)), _) => {
                self.require_own_engines_state(&bytes)?;
                Ok(tenure.publish_state(bytes).await?)
            }
            (None, Some(copy)) if copy.resources != Some(0) => Err(Halt::failed(format!(
                "the source's backend has no state, but had resources at state version {}; {check}, or put back what `furrow state pull` gives",
                copy.version
            ))),
            (None, _) => Ok(()),
        }
    }

    /// Only the engine can read a state that is encrypted, or that is in the source's own backend.
    pub async fn readable_state(&self) -> Result<Option<Vec<u8>>> {
        let tenure = &self.session.tenure;
        let is_encrypted = tenure.state_version().await?.is_some_and(|state| state.is_encrypted());
        Ok(match self.home == StateHome::Own || is_encrypted {
            true => self.pull_state().await?.map(|(_, bytes)| bytes),
            false => tenure.state().await?,
        })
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
