//! The copy of a state that `publish_state` asks for. The broker writes it, so no runner can reach another's.

use furrow_shared::digest::sha256;
use furrow_shared::engine::tfstate::State;
use furrow_shared::model::{StateVersion, Workspace, split_s3_address};
use furrow_shared::refusal::Refusal;
use furrow_store::aws::ForeignObject;

use super::Served;
use crate::Result;
use crate::transaction::Transaction;

const RECENT_STATES: usize = 1000;

impl Served {
    /// A failure is marked on the run, whose event then asks for a person.
    pub(super) async fn publish_copy(&self, workspace: &Workspace) -> Result<()> {
        let address = workspace.settings.publish_state.as_deref().and_then(split_s3_address);
        let Some(((bucket, key), current)) = address.zip(workspace.state.as_ref()) else { return Ok(()) };
        let Err(error) = self.copy_to(bucket, key, current).await else { return Ok(()) };
        let mark = |change: &mut Transaction| {
            change.run(&self.run).into_iter().for_each(|run| run.left_copy_behind = true);
            Ok(())
        };
        self.change(mark).await.and(Err(error))
    }

    async fn copy_to(&self, bucket: &str, key: &str, current: &StateVersion) -> Result<()> {
        let (ledger, name) = (self.ledger(), &self.name);
        if current.is_stand_in() {
            let why = "it is encrypted in your backend, and furrow keeps no copy; read it from there";
            return Err(Refusal::conflict(why).into());
        }
        let aws = self.broker.aws().await?.near_bucket(bucket).await;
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
            let recent = if is_earlier { Vec::new() } else { ledger.states().page(name, None, RECENT_STATES).await? };
            if is_anothers || !(is_earlier || recent.iter().any(|(_, state)| state.sha256 == digest)) {
                return Err(Refusal::conflict(format!(
                    "s3://{bucket}/{key} holds something that this workspace did not write; choose another key, or remove that"
                ))
                .into());
            }
        }
        let body = ledger.views().state_bytes(name, current).await?;
        // No fence reaches another bucket, so make sure of the lease at the last moment.
        self.scope().await?;
        Ok(aws.replace_object(bucket, key, ForeignObject { body, etag, owner: Some(name.to_string()) }).await?)
    }
}
