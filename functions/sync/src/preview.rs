//! Keeps one preview of a pull request's head.

use furrow_shared::model::{Mode, Principal, Topic};

use crate::proposal::Start;
use crate::session::Result;
use crate::turn::Turn;

/// Nothing that was shown, allowed or asked for holds for a new commit.
pub async fn follow_head(turn: &mut Turn<'_, '_>) -> Result<()> {
    let Turn { session, pull, record, .. } = turn;
    session.tracking.open.insert(pull.number);
    if record.head.as_ref() == Some(&pull.head) {
        return Ok(());
    }
    for attempt in record.preview.iter().chain(record.deploys.iter().map(|deploy| &deploy.attempt)) {
        session.cancel(attempt.rollout.as_ref()).await?;
    }
    (record.head, record.preview, record.shown) = (Some(pull.head.clone()), None, Vec::new());
    (record.announced_at, record.is_allowed, record.was_altered, record.counts.deaths) = (None, false, false, 0);
    turn.save().await
}

pub async fn start_if_due(turn: &mut Turn<'_, '_>) -> Result<()> {
    if !turn.is_previewed() || !turn.may_run() || (turn.record.preview.is_some() && !turn.record.is_outdated) {
        return Ok(());
    }
    turn.session.cancel(turn.record.preview.as_ref().and_then(|earlier| earlier.rollout.as_ref())).await?;
    let (proposal, pull) = (turn.propose().await?, &turn.pull);
    let start = Start {
        mode: Mode::Preview,
        topic: Topic::Pull(pull.number),
        by: match turn.session.principal(&pull.author) {
            // Runners are kept apart by submitter, and a writer may open a pull request from a stranger's fork.
            Principal::Forge { name, id } if pull.is_fork => {
                Principal::Forge { name, id: format!("{id}:{}", pull.number) }
            }
            author => author,
        },
        manual: true,
        step: format!("preview {} {} {}", pull.number, pull.head, turn.record.counts.attempts),
    };
    turn.record.preview = Some(proposal.start(turn.session, &start).await?);
    turn.record.is_outdated = false;
    turn.record.counts.attempts += 1;
    turn.save().await
}
