//! The state as the engine's backend has it, and the copies that furrow keeps or publishes.

use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::{State, StateError, mentions, stand_in};
use furrow_shared::model::{StateHome, split_s3_address};
use furrow_store::aws::ForeignObject;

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
    /// Obeys `publish_state`. A failure is only a warning, because the state itself is saved.
    pub async fn publish_copy(&self) {
        let address = self.lease.workspace.settings.publish_state.as_deref();
        if let Some((bucket, key)) = address.and_then(split_s3_address)
            && let Err(error) = self.publish_to(bucket, key).await
        {
            self.warn(format!("the copy for `publish_state` was not written, though furrow has the state: {error}"));
        }
    }

    async fn publish_to(&self, bucket: &str, key: &str) -> Result<()> {
        let (lease, name) = (&self.lease, &self.lease.workspace.name);
        let Some(current) = lease.state_version().await? else { return Ok(()) };
        if current.is_stand_in() {
            return Err(JobError::failed(
                "it is encrypted in your backend, and furrow keeps no copy; read it from there",
            ));
        }
        let aws = self.host.aws().await?;
        let ForeignObject { body: there, etag, owner } = aws.foreign_object(bucket, key).await?.unwrap_or_default();
        if !there.is_empty() {
            let digest = sha256(&there);
            // A workspace that began as a copy of another has its lineage, and some of its states.
            let is_anothers = owner.is_some_and(|owner| owner != name.as_str());
            if digest == current.sha256 && !is_anothers {
                return Ok(());
            }
            let is_earlier = State::parse(&there)
                .is_ok_and(|state| state.lineage == current.lineage && state.serial < current.serial);
            // After a rollback or a forced push, the last copy is no earlier state of this one.
            if is_anothers || !(is_earlier || lease.port.recent_states().await?.contains(&digest)) {
                return Err(JobError::failed(format!(
                    "s3://{bucket}/{key} holds something that this workspace did not write; choose another key, or remove that"
                )));
            }
        }
        let body = lease.views().state_bytes(name, &current).await?;
        let copy = ForeignObject { body, etag, owner: Some(name.to_string()) };
        // No fence reaches another bucket, so make sure of the lease at the last moment.
        lease.renew().await?;
        Ok(aws.replace_object(bucket, key, copy).await?)
    }
}
