//! Follows a connected repository: previews its pull requests, deploys its default branch, and tells the forge.
//!
//! It acts only on what the forge's API says now, and each step may be repeated. So it does not matter which
//! deliveries come, how often or in what order. The caller sees to it that one process at a time has a repository.

mod approvals;
mod branch;
mod checkout;
mod commands;
mod comments;
mod preview;
mod proposal;
mod pull;
mod report;
mod session;
mod text;
mod turn;

use std::time::{Duration, Instant};

use furrow_forge::Forge;
use furrow_ledger::Ledger;
use furrow_shared::model::{Connection, ConnectionId, Site, Topic, Tracking};

use crate::session::{Result, Session};

/// After this it starts on nothing new, and wakes itself again.
const TIME: Duration = Duration::from_secs(120);
/// How long it keeps trying what keeps failing.
const PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);

pub struct Syncer<'a> {
    pub ledger: &'a Ledger,
    pub site: Site,
    /// Only then may a fork's code run.
    pub confines_runs: bool,
    /// Gets a line for each thing that is done.
    pub say: &'a dyn Fn(String),
}

impl Syncer<'_> {
    /// Looks at what is due and, with `poll`, for what no delivery has told. What goes wrong with the forge is stored.
    pub async fn sync(&self, id: &ConnectionId, poll: bool) -> furrow_ledger::Result<()> {
        let repositories = self.ledger.repositories();
        let Some(connection) = repositories.find(id).await? else {
            // Its rollouts may outlast it.
            return repositories.clear(&repositories.due(id).await?).await;
        };
        let mut tracking = repositories.tracking(id).await?;
        if connection.is_leaving {
            return self.leave(&connection, &tracking).await;
        }
        let is_changed = tracking.version != Some(connection.changed_at);
        let is_limited = tracking.not_before.is_some_and(|end| self.ledger.now() < end);
        if !is_changed && (is_limited || (!poll && repositories.due(id).await?.is_empty())) {
            return Ok(());
        }
        let failure = Box::pin(self.follow(&connection, &mut tracking, poll || is_changed)).await.err();
        let problem = failure.as_ref().map(ToString::to_string);
        if let Some((failure, problem)) = failure.as_ref().zip(problem.as_ref()).filter(|_| tracking.problem != problem)
        {
            (self.say)(format!("{}: {problem}", connection.address.repository()));
            if !failure.may_pass() {
                repositories.raise_alarm(&connection, problem).await?;
            }
        }
        tracking.not_before = failure.and_then(|failure| failure.limited_until());
        (tracking.version, tracking.looked_at, tracking.problem) =
            (Some(connection.changed_at), Some(self.ledger.now()), problem);
        repositories.track(id, &tracking).await
    }

    async fn open(&self, connection: &Connection) -> Result<Box<dyn Forge>> {
        let credential = self.ledger.repositories().credential(&connection.id).await?;
        Ok(furrow_forge::open(connection.forge, &connection.address, connection.app_id.as_deref(), &credential).await?)
    }

    /// One topic's failure holds up no other. It returns the first.
    async fn follow(&self, connection: &Connection, tracking: &mut Tracking, poll: bool) -> Result<()> {
        let (repositories, id, started) = (self.ledger.repositories(), &connection.id, Instant::now());
        let forge = self.open(connection).await?;
        let (about, site, confines_runs) = (forge.about().await?, &self.site, self.confines_runs);
        let (ledger, forge, say) = (self.ledger, &*forge, self.say);
        let mut session = Session { ledger, site, confines_runs, say, connection, forge, about, tracking };
        let (mut first_failure, mut failed) = (session.register_webhook().await.err(), Vec::new());
        if poll || session.tracking.polled_at.is_none() {
            session.poll().await?;
        }
        loop {
            let mut due = repositories.due(id).await?;
            let Some(topic) = due.iter().map(|due| due.topic).find(|it| !failed.contains(it)) else { break };
            if started.elapsed() > TIME {
                repositories.wake(id, false).await;
                break;
            }
            due.retain(|due| due.topic == topic);
            let looked = match topic {
                Topic::Pull(number) => Box::pin(pull::look(&mut session, number)).await,
                Topic::Branch => Box::pin(branch::look(&mut session)).await,
            };
            let is_kept =
                looked.is_err() && due.first().is_some_and(|oldest| self.ledger.now() < oldest.since + PATIENCE);
            repositories.clear(&due[usize::from(is_kept)..]).await?;
            match looked {
                Ok(()) => {}
                Err(error) if error.limited_until().is_some() => return Err(error),
                Err(error) => {
                    first_failure.get_or_insert(error);
                    failed.push(topic);
                }
            }
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// Rollouts that have begun go on, and can still be approved or cancelled by hand.
    async fn leave(&self, connection: &Connection, tracking: &Tracking) -> furrow_ledger::Result<()> {
        let (repositories, name) = (self.ledger.repositories(), connection.address.repository());
        if let Some(url) = &tracking.webhook
            && let Err(error) =
                async { Result::<()>::Ok(self.open(connection).await?.remove_webhooks(url).await?) }.await
        {
            (self.say)(format!("{name}: its webhook is left, so delete that by hand: {error}"));
        }
        for number in &tracking.open {
            for workspace in repositories.pull(&connection.id, *number).await?.unwrap_or_default().reserved {
                self.ledger.workspaces().unreserve(&workspace, &session::owner(connection, *number)).await?;
            }
        }
        repositories.erase(&connection.id).await
    }
}
