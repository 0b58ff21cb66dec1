//! Keeps a workspace for the pull request that has applied to it, so that no other deploy undoes that.

use crate::model::{Principal, Reservation};
use crate::refusal::Refusal;

use super::Change;

impl Change {
    pub fn reserve(&mut self, owner: &str, by: &Principal) -> Result<(), Refusal> {
        self.require_workspace()?;
        self.require_no_older_worker()?;
        self.require_no_other_owner(Some(owner))?;
        self.workspace.reservation.get_or_insert(Reservation {
            owner: owner.to_owned(),
            by: by.actor(),
            since: self.now,
        });
        Ok(())
    }

    pub fn unreserve(&mut self, owner: &str) {
        self.workspace.reservation.take_if(|reservation| reservation.owner == owner);
    }

    pub(super) fn require_no_other_owner(&self, own: Option<&str>) -> Result<(), Refusal> {
        match self.workspace.reservation.as_ref().filter(|reservation| Some(&*reservation.owner) != own) {
            Some(Reservation { owner, .. }) => Err(Refusal::conflict(format!(
                "`{}` is reserved by {owner}; merge or close that, or comment `furrow unlock` on it",
                self.workspace.name
            ))),
            None => Ok(()),
        }
    }
}
