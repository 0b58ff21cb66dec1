//! The state as the engine's backend has it, and the copies that furrow keeps or publishes.

use furrow_shared::engine::tfstate::{State, StateError, mentions, stand_in};
use furrow_shared::model::StateHome;

use crate::{Initialised, JobError, Result, Session};

impl Initialised<'_> {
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
        let lease = &self.session.lease;
        // A preview may be of any backend, and a new copy would make waiting plans stale.
        if self.home == StateHome::Managed || lease.run.mode.only_looks() {
            return Ok(());
        }
        let (found, copy) = (self.pull_state().await?, lease.state_version().await?);
        let is_encrypted = self.engine.encrypts_state()?;
        let name = &lease.workspace.name;
        let check = "check the source's backend, `backend_config` and `engine_workspace`";
        match (found, copy) {
            (Some((state, _)), Some(copy))
                if (state.serial, &state.lineage, is_encrypted) == (copy.serial, &copy.lineage, copy.is_stand_in()) =>
            {
                Ok(())
            }
            (Some((state, _)), Some(copy)) if state.lineage != copy.lineage && copy.resources != Some(0) => {
                Err(JobError::failed(format!(
                    "the source's backend has another state than the last run saw; {check}, or take that state with `furrow state migrate -w {name} --to own --force SOURCE`"
                )))
            }
            (Some(pulled), _) => self.keep_pulled_state(pulled).await,
            (None, Some(copy)) if copy.resources != Some(0) => Err(JobError::failed(format!(
                "the source's backend has no state, but had resources at state version {}; {check}, or put back what `furrow state pull` gives",
                copy.version
            ))),
            (None, _) => Ok(()),
        }
    }

    /// The engine hands a state out decrypted, so of an encrypted one only a stand-in is kept.
    pub async fn keep_pulled_state(&self, (state, bytes): (State, Vec<u8>)) -> Result<()> {
        let lease = &self.session.lease;
        self.require_own_engines_state(&mentions::registries(&bytes))?;
        if !self.engine.encrypts_state()? {
            return Ok(lease.publish_state(bytes).await?);
        }
        lease.publish_state(stand_in(state.serial, &state.lineage)).await?;
        Ok(lease.conceal_state(&bytes).await?)
    }

    /// Any other state is concealed when it is read or saved.
    pub async fn conceal_encrypted_state(&self) -> Result<()> {
        let lease = &self.session.lease;
        if lease.has_encrypted_state().await?
            && let Some((_, bytes)) = self.pull_state().await?
        {
            lease.conceal_state(&bytes).await?;
        }
        Ok(())
    }

    /// Only the engine can read a state that is encrypted, or that is in the source's own backend.
    pub async fn readable_state(&self) -> Result<Option<Vec<u8>>> {
        let lease = &self.session.lease;
        let is_encrypted = lease.has_encrypted_state().await?;
        Ok(match self.home == StateHome::Own || is_encrypted {
            true => self.pull_state().await?.map(|(_, bytes)| bytes),
            false => lease.state().await?,
        })
    }
}

impl Session<'_> {
    /// Obeys `publish_state`. A failure does not fail the run, because the state itself is saved.
    pub async fn publish_copy(&self) {
        if self.lease.workspace.settings.publish_state.is_some()
            && let Err(error) = self.lease.port.publish_copy().await
        {
            self.warn(format!("the copy for `publish_state` was not written, though furrow has the state: {error}"));
        }
    }
}
