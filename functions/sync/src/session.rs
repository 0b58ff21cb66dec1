//! One repository while it is being looked at, and the steps that its branch and its pull requests share.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_forge::{About, ErrorKind, Forge, ForgeError, found};
use furrow_ledger::{Decision, Ledger, refused};
use furrow_shared::Timestamp;
use furrow_shared::model::{
    Connection, ForgeUser, JobId, Merge, Principal, Pull, PullRecord, Rights, Rollout, RolloutId, Site, StepStatus,
    Topic, Tracking, WorkspaceName,
};
use furrow_source::git::GitError;

/// Each poll reaches this far behind the one before, because the forge has a clock of its own.
const OVERLAP: Duration = Duration::from_secs(90);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Home(#[from] furrow_ledger::Error),
    #[error("cannot work on the checkout: {0}")]
    Local(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The inner error is what is wrong with the source, in words for its author.
pub type Checked<T> = Result<Result<T, String>>;

pub fn local(error: impl ToString) -> Error {
    Error::Local(error.to_string())
}

impl Error {
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Forge(error) => error.may_pass(),
            Self::Git(error) => error.may_pass(),
            Self::Home(error) => matches!(error, furrow_ledger::Error::Store(error) if error.may_pass()),
            Self::Local(_) => true,
        }
    }

    pub fn limited_until(&self) -> Option<Timestamp> {
        match self {
            Self::Forge(error) if let ErrorKind::LimitedUntil(end) = error.kind => Some(end),
            _ => None,
        }
    }
}

pub struct Session<'a> {
    pub ledger: &'a Ledger,
    pub site: &'a Site,
    pub confines_runs: bool,
    pub say: &'a dyn Fn(String),
    pub connection: &'a Connection,
    pub forge: &'a dyn Forge,
    pub about: About,
    pub tracking: &'a mut Tracking,
}

/// Of a pull request's reservations.
pub fn owner(connection: &Connection, number: u64) -> String {
    format!("pull request {number} of {}", connection.address.repository())
}

impl Session<'_> {
    pub async fn save(&self) -> Result<()> {
        Ok(self.ledger.repositories().track(&self.connection.id, self.tracking).await?)
    }

    pub async fn record(&self, number: u64) -> Result<Option<PullRecord>> {
        Ok(self.ledger.repositories().pull(&self.connection.id, number).await?)
    }

    pub async fn save_pull(&self, number: u64, record: &PullRecord) -> Result<()> {
        Ok(self.ledger.repositories().track_pull(&self.connection.id, self.tracking, number, record).await?)
    }

    pub async fn mark_due(&self, topic: Topic) -> Result<()> {
        Ok(self.ledger.repositories().mark_due(&self.connection.id, topic).await?)
    }

    pub fn principal(&self, user: &ForgeUser) -> Principal {
        user.principal(&self.connection.address)
    }

    /// For what nobody in particular has asked for.
    pub fn itself(&self) -> Principal {
        self.principal(&ForgeUser { id: 0, login: self.about.account.clone() })
    }

    /// The same for each try at one step.
    pub fn job(&self, step: &str) -> JobId {
        JobId::internal("sync", &format!("{} {} {step}", self.connection.id, self.connection.connected_at))
    }

    /// In whole seconds, as some forges tell the time.
    pub fn connected_at(&self) -> Timestamp {
        Timestamp::from_second(self.connection.connected_at.as_second()).unwrap_or_default()
    }

    /// Nothing once it has been pruned.
    pub async fn rollout(&self, id: Option<&RolloutId>) -> Result<Option<Rollout>> {
        let Some(id) = id else { return Ok(None) };
        Ok(refused(self.ledger.rollouts().get(id, &Rights::unlimited(self.itself())).await)?.ok())
    }

    /// Unless it is applying, which is safer to let finish.
    pub async fn cancel(&self, id: Option<&RolloutId>) -> Result<()> {
        let Some(rollout) = self.rollout(id).await? else { return Ok(()) };
        if !rollout.status().has_ended() && !rollout.progress().contains(&StepStatus::Applying) {
            let (rights, job) = (Rights::unlimited(self.itself()), self.job("cancel"));
            // It may have ended meanwhile.
            let _ = refused(self.ledger.rollouts().decide(&rollout.id, &Decision::Cancel, &rights, &job).await)?;
        }
        Ok(())
    }

    /// Anew each time that the repository is connected, which mends one that was deleted or edited.
    pub async fn register_webhook(&mut self) -> Result<()> {
        let wanted = &self.connection.webhook;
        if self.tracking.webhook == *wanted && self.tracking.version == Some(self.connection.changed_at) {
            return Ok(());
        }
        for url in BTreeSet::from_iter(self.tracking.webhook.take().iter().chain(wanted)) {
            self.forge.remove_webhooks(url).await?;
        }
        if let Some(url) = wanted {
            self.forge.add_webhook(url, &self.ledger.repositories().webhook_secret(&self.connection.id).await?).await?;
        }
        self.tracking.webhook = wanted.clone();
        self.save().await
    }

    pub async fn recent_pulls(&self) -> Result<Vec<Pull>> {
        let since = self.tracking.polled_at.map(|at| at - OVERLAP).unwrap_or_default().max(self.connected_at());
        // Gitea has no such list for an empty repository.
        Ok(found(self.forge.pulls_since(since).await)?.unwrap_or_default())
    }

    /// The first one takes the default branch as it is, so that connecting deploys nothing.
    pub async fn poll(&mut self) -> Result<()> {
        let now = self.ledger.now();
        if self.tracking.polled_at.is_none() {
            self.tracking.base = found(self.forge.tip(&self.about.default_branch).await)?;
        }
        for pull in self.recent_pulls().await? {
            self.mark_due(Topic::Pull(pull.number)).await?;
        }
        self.tracking.polled_at = Some(now);
        self.mark_due(Topic::Branch).await?;
        self.save().await
    }

    pub fn is_previewed(&self, pull: &Pull) -> bool {
        pull.is_open && pull.base_branch == self.about.default_branch
    }

    pub fn is_deployed(&self, pull: &Pull) -> bool {
        pull.base_branch == self.about.default_branch && pull.merged_at >= Some(self.connected_at())
    }

    /// Frees what it has reserved. The default branch is then planned there, since that may differ from what it applied.
    pub async fn unlock(&mut self, number: u64, record: &mut PullRecord) -> Result<()> {
        for early in record.deploys.iter().filter(|deploy| !deploy.is_merge) {
            self.cancel(early.attempt.rollout.as_ref()).await?;
        }
        if record.reserved.is_empty() {
            return Ok(());
        }
        self.mark_due(Topic::Branch).await?;
        for name in &record.reserved {
            self.ledger.workspaces().unreserve(name, &owner(self.connection, number)).await?;
        }
        self.tracking.owed.append(&mut record.reserved);
        Ok(())
    }

    /// For one that is merged, closed, or aimed at another branch now.
    pub async fn wind_up(&mut self, pull: &Pull, record: &mut PullRecord) -> Result<()> {
        if self.tracking.open.contains(&pull.number) {
            self.cancel(record.preview.as_ref().and_then(|preview| preview.rollout.as_ref())).await?;
            if !self.is_deployed(pull) {
                record.freed = record.reserved.clone();
            }
            self.unlock(pull.number, record).await?;
            record.is_outdated = true;
        }
        if self.is_deployed(pull) && !record.is_merged {
            self.mark_due(Topic::Branch).await?;
            let merge =
                Merge { commit: pull.merge_commit.clone(), author: pull.author.clone(), seen_at: self.ledger.now() };
            self.tracking.merged.insert(pull.number, merge);
            (record.is_merged, record.author) = (true, pull.author.clone());
        }
        self.tracking.open.remove(&pull.number);
        self.save_pull(pull.number, record).await
    }

    /// Has the other pull requests previewed again where these workspaces have changed under them.
    pub async fn outdate(&self, changed: &BTreeSet<WorkspaceName>, except: Option<u64>) -> Result<()> {
        for number in self.tracking.open.iter().copied().filter(|number| Some(*number) != except && !changed.is_empty())
        {
            let Some(record) = self.record(number).await? else { continue };
            if record.preview.as_ref().is_some_and(|it| it.problem.is_some() || !it.workspaces.is_disjoint(changed)) {
                self.save_pull(number, &PullRecord { is_outdated: true, ..record }).await?;
                self.mark_due(Topic::Pull(number)).await?;
            }
        }
        Ok(())
    }
}
