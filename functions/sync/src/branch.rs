//! The default branch: one rollout for each new commit, and that commit's status.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_forge::found;
use furrow_shared::model::{Attempt, Commit, Deploy, Mode, PullDeploy, Topic};

use crate::checkout::Source;
use crate::proposal::{Start, propose};
use crate::session::{Result, Session};
use crate::text;

const MOST_DEPLOYS: usize = 50;
/// A forge may tell of a merge before its branch shows the commit.
const LAG: Duration = Duration::from_secs(120);

pub async fn look(session: &mut Session<'_>) -> Result<()> {
    let tip = async |session: &Session<'_>| found(session.forge.tip(&session.about.default_branch).await);
    let is_new = |session: &Session<'_>, tip: &Commit| {
        let tracking = &session.tracking;
        !tracking.owed.is_empty()
            || tracking.latest.as_ref().map(|it| &it.commit).or(tracking.base.as_ref()) != Some(tip)
    };
    if tip(session).await?.is_some_and(|tip| is_new(session, &tip)) {
        note_merges(session).await?;
        // Read again, so that it has all those merges.
        if let Some(tip) = tip(session).await? {
            deploy(session, &tip).await?;
        }
    }
    hand_over_late_merges(session).await?;
    report(session).await
}

async fn note_merges(session: &mut Session<'_>) -> Result<()> {
    for pull in session.recent_pulls().await? {
        if session.is_deployed(&pull) {
            let mut record = session.record(pull.number).await?.unwrap_or_default();
            session.wind_up(&pull, &mut record).await?;
        }
    }
    Ok(())
}

async fn deploy(session: &mut Session<'_>, tip: &Commit) -> Result<()> {
    let mut unfinished = BTreeSet::new();
    for earlier in &session.tracking.deploys {
        let Some(rollout) = session.rollout(Some(&earlier.rollout)).await? else { continue };
        let open = rollout.steps.iter().zip(rollout.progress()).filter(|(_, it)| !it.is_done() && !it.is_stopped());
        unfinished.extend(open.map(|(step, _)| step.workspace.clone()));
    }
    session.tracking.counts.deaths += 1;
    session.save().await?;
    let proposal = propose(session, &Source::Branch { tip, unfinished }, session.tracking.counts).await;
    session.tracking.counts.deaths = 0;

    let tracking = &session.tracking;
    let start = Start {
        mode: Mode::Deploy,
        topic: Topic::Branch,
        by: match Vec::from_iter(tracking.merged.values())[..] {
            [only] => session.principal(&only.author),
            _ => session.itself(),
        },
        // Only a plain push follows the workspaces' settings.
        manual: !tracking.merged.is_empty() || !tracking.owed.is_empty(),
        step: format!("branch {tip} {}", tracking.counts.attempts),
    };
    let proposal = proposal?;
    let (is_too_large, attempt) = (proposal.is_too_large, proposal.start(session, &start).await?);
    if attempt.rollout.is_none() {
        let status = text::status(None, attempt.problem.is_some());
        session.forge.set_status(tip, &session.about.default_branch, &status).await?;
    }
    let pulls = BTreeSet::from_iter(session.tracking.merged.keys().copied());
    hand_over(session, &pulls, &attempt).await?;

    let tracking = &mut *session.tracking;
    // Where nothing could be planned, the next commit takes in this one's changes. Too many would then stay too many.
    if attempt.rollout.is_some() || attempt.problem.is_none() || is_too_large {
        tracking.base = Some(tip.clone());
    }
    let (commit, is_partial) = (tip.clone(), attempt.problem.is_some());
    tracking.deploys.extend(attempt.rollout.clone().map(|rollout| Deploy {
        commit,
        rollout,
        pulls,
        is_partial,
        passed_on: String::new(),
        told: String::new(),
    }));
    tracking.deploys.drain(..tracking.deploys.len().saturating_sub(MOST_DEPLOYS));
    tracking.owed.clear();
    tracking.merged.clear();
    tracking.counts.attempts += 1;
    tracking.latest = Some(attempt);
    session.save().await
}

/// Each pull request then gives the rollout its approvals, and reports on it.
async fn hand_over(session: &Session<'_>, pulls: &BTreeSet<u64>, attempt: &Attempt) -> Result<()> {
    for number in pulls {
        let mut record = session.record(*number).await?.unwrap_or_default();
        if !record.deploys.iter().any(|known| known.is_merge && known.attempt == *attempt) {
            let others = pulls.iter().copied().filter(|other| other != number).collect();
            record.deploys.push(PullDeploy {
                attempt: attempt.clone(),
                is_merge: true,
                others,
                coverage: None,
                shown: None,
            });
            session.save_pull(*number, &record).await?;
        }
        session.mark_due(Topic::Pull(*number)).await?;
    }
    Ok(())
}

/// Those that the forge told of only after their commits had been rolled out.
async fn hand_over_late_merges(session: &mut Session<'_>) -> Result<()> {
    let (now, Some(latest)) = (session.ledger.now(), session.tracking.latest.clone()) else { return Ok(()) };
    let merged = session.tracking.merged.iter();
    let covered =
        merged.filter(|(_, merge)| merge.commit.as_ref() == Some(&latest.commit) || merge.seen_at + LAG < now);
    let pulls = BTreeSet::from_iter(covered.map(|(number, _)| *number));
    hand_over(session, &pulls, &latest).await?;
    session.tracking.merged.retain(|number, _| !pulls.contains(number));
    let deploy = session.tracking.deploys.iter_mut().find(|deploy| Some(&deploy.rollout) == latest.rollout.as_ref());
    deploy.into_iter().for_each(|deploy| deploy.pulls.extend(&pulls));
    Ok(())
}

async fn report(session: &mut Session<'_>) -> Result<()> {
    for position in 0..session.tracking.deploys.len() {
        let deploy = session.tracking.deploys[position].clone();
        let Some(rollout) = session.rollout(Some(&deploy.rollout)).await? else { continue };
        let state = text::state_of(&rollout);
        if state != deploy.passed_on && rollout.status().is_at_rest() {
            for number in &deploy.pulls {
                session.mark_due(Topic::Pull(*number)).await?;
            }
            session.outdate(&rollout.steps.iter().map(|step| step.workspace.clone()).collect(), None).await?;
        }
        // Apart from the status, which may fail again and again.
        session.tracking.deploys[position].passed_on = state.clone();
        if state != deploy.told {
            let status = text::status(Some(&rollout), deploy.is_partial);
            session.forge.set_status(&deploy.commit, &session.about.default_branch, &status).await?;
            session.tracking.deploys[position].told = state;
        }
    }
    session.save().await
}
