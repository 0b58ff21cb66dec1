//! One pull request while it is being looked at.

use furrow_shared::model::{Comment, Posted, Pull, PullRecord};

use crate::checkout::Source;
use crate::comments::{Comments, Mark};
use crate::proposal::{Proposal, propose};
use crate::session::{Result, Session};

pub struct Turn<'a, 'b> {
    pub session: &'a mut Session<'b>,
    pub pull: Pull,
    pub record: PullRecord,
    pub comments: Comments,
}

impl Turn<'_, '_> {
    pub async fn save(&self) -> Result<()> {
        self.session.save_pull(self.pull.number, &self.record).await
    }

    pub async fn note(&mut self, mark: &Mark, comment: &Comment) -> Result<Posted> {
        let (name, written) = mark.written(comment);
        if self.record.written.insert(name, written.clone()) != Some(written) {
            self.save().await?;
        }
        Ok(Posted::new(comment.updated_at))
    }

    pub fn is_previewed(&self) -> bool {
        self.session.is_previewed(&self.pull)
    }

    pub fn may_run(&self) -> bool {
        !self.pull.is_fork || (self.session.confines_runs && self.record.is_allowed)
    }

    /// Of its merge into the default branch as that is now.
    pub async fn propose(&mut self) -> Result<Proposal> {
        self.record.counts.deaths += 1;
        self.save().await?;
        let proposal =
            propose(self.session, &Source::Merge(&self.pull, &self.record.reserved), self.record.counts).await;
        self.record.counts.deaths = 0;
        self.save().await.and(proposal)
    }
}
