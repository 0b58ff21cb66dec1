//! The stages of one look at a pull request.

use furrow_forge::found;

use crate::comments::Comments;
use crate::session::{Result, Session};
use crate::turn::Turn;
use crate::{approvals, commands, preview, report};

pub async fn look(session: &mut Session<'_>, number: u64) -> Result<()> {
    let Some(pull) = found(session.forge.pull(number).await)? else { return Ok(()) };
    let known = session.record(number).await?;
    if known.is_none() && !session.is_previewed(&pull) && !session.is_deployed(&pull) {
        return Ok(());
    }
    let (mut comments, mut record) =
        (Comments { number, all: session.forge.comments(number).await? }, known.unwrap_or_default());
    comments.discount_altered(session, &mut record);
    let turn = &mut Turn { session, pull, record, comments };
    match turn.is_previewed() {
        true => preview::follow_head(turn).await?,
        false => turn.session.wind_up(&turn.pull, &mut turn.record).await?,
    }
    Box::pin(commands::obey_all(turn)).await?;
    Box::pin(preview::start_if_due(turn)).await?;
    approvals::give_to_merge(turn).await?;
    Box::pin(report::previews(turn)).await?;
    Box::pin(report::deploys(turn)).await?;
    report::freed(turn).await
}
