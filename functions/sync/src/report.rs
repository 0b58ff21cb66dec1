//! Keeps a pull request's comments and its status current, and notes which plans they have shown.

use furrow_api::{ChangesAnswer, RolloutView, StepView};
use furrow_forge::CommitStatus;
use furrow_ledger::refused;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Coverage, PullDeploy, Rollout, RunId, Shown, Status, StepStatus};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::comments::{Mark, PREVIEW};
use crate::session::{Result, Session};
use crate::text;
use crate::turn::Turn;

const AT_ONCE: usize = 8;
const MOST_SHOWN: usize = 30;

async fn plan_of(session: &Session<'_>, run: Option<&RunId>) -> Result<ChangesAnswer> {
    let (ledger, views) = (session.ledger, session.ledger.views());
    let Some(id) = run else { return Ok(ChangesAnswer::default()) };
    let Ok(run) = refused(ledger.runs().get(id).await)? else { return Ok(ChangesAnswer::default()) };
    let (changes, others) = views.all_changes(&run).await?.into_iter().partition(PlannedChange::changes_an_object);
    Ok(ChangesAnswer { changes, others, policy_results: views.policy_results(&run).await?, ..ChangesAnswer::default() })
}

/// Nothing while it is working, so that its comment is written once for each rest.
async fn resting(
    session: &Session<'_>,
    rollout: Option<&Rollout>,
) -> Result<Option<(RolloutView, Vec<ChangesAnswer>)>> {
    let Some(rollout) = rollout.filter(|rollout| rollout.status().is_at_rest()) else { return Ok(None) };
    let mut view = RolloutView::from(rollout.clone());
    // A rollout keeps only the start of an error, and the engine says the most at its end.
    for step in view.steps.iter_mut().filter(|step| step.progress == StepStatus::Failed) {
        let Some(id) = &step.run else { continue };
        step.remark =
            refused(session.ledger.runs().get(id).await)?.ok().and_then(|run| run.error).or(step.remark.take());
    }
    let plan = async |step: &StepView| plan_of(session, step.run.as_ref().filter(|_| step.has_report())).await;
    let plans = stream::iter(&view.steps).map(plan).buffered(AT_ONCE).try_collect().await?;
    Ok(Some((view, plans)))
}

async fn set_status(turn: &mut Turn<'_, '_>, status: CommitStatus) -> Result<()> {
    let told = format!("{} {status:?}", turn.pull.head);
    if turn.record.status != told {
        turn.session.forge.set_status(&turn.pull.head, &turn.pull.head_branch, &status).await?;
        turn.record.status = told;
        turn.save().await?;
    }
    Ok(())
}

pub async fn previews(turn: &mut Turn<'_, '_>) -> Result<()> {
    let session = &*turn.session;
    let Some(attempt) = turn.record.preview.clone().filter(|_| turn.may_run() || !turn.is_previewed()) else {
        return if turn.is_previewed() { announce_fork(turn).await } else { Ok(()) };
    };
    let rollout = session.rollout(attempt.rollout.as_ref()).await?;
    if attempt.rollout.is_some() && rollout.is_none() {
        return Ok(());
    }
    let (branch, was_altered) = (&session.about.default_branch, turn.record.was_altered);
    let caveat = text::caveat(turn.pull.base_branch != *branch, was_altered);
    let mark = Mark::new(session, PREVIEW, &json!([attempt, caveat, rollout.as_ref().map(text::state_of)]).to_string());
    let ended = rollout.as_ref().filter(|rollout| rollout.status().has_ended());
    let is_shown = |it: &&Rollout| {
        turn.record.shown.last().is_some_and(|last| (&last.rollout, &last.plans_sha256) == (&it.id, &it.plans_sha256()))
    };
    let news = ended.filter(|rollout| !is_shown(rollout));

    let has_word = rollout.is_some() || attempt.problem.is_some() || !attempt.notes.is_empty();
    if has_word || turn.comments.has(session, &mark) {
        let text = async {
            Ok(text::preview(&attempt, page(session, &attempt), branch, caveat, resting(session, ended).await?))
        };
        let comment = turn.comments.keep(session, &mark, text).await?;
        let at = turn.note(&mark, &comment).await?;
        if let Some(rollout) = news {
            let shown = &mut turn.record.shown;
            shown.push(Shown { rollout: rollout.id.clone(), plans_sha256: rollout.plans_sha256(), at });
            shown.drain(..shown.len().saturating_sub(MOST_SHOWN));
            turn.save().await?;
        }
    }
    match turn.is_previewed() || ended.is_some() {
        true if turn.pull.head == attempt.commit => {
            set_status(turn, text::status(rollout.as_ref(), attempt.problem.is_some())).await
        }
        _ => Ok(()),
    }
}

async fn announce_fork(turn: &mut Turn<'_, '_>) -> Result<()> {
    let (text, status) = text::fork(&turn.pull.head, turn.session.confines_runs);
    let mark = Mark::new(turn.session, PREVIEW, &text);
    let comment = turn.comments.keep(turn.session, &mark, async { Ok(text) }).await?;
    let at = turn.note(&mark, &comment).await?;
    if turn.record.announced_at.is_none() {
        turn.record.announced_at = Some(at);
        turn.save().await?;
    }
    set_status(turn, status).await
}

pub async fn deploys(turn: &mut Turn<'_, '_>) -> Result<()> {
    for position in 0..turn.record.deploys.len() {
        let (session, deploy) = (&*turn.session, turn.record.deploys[position].clone());
        let PullDeploy { attempt, is_merge, coverage, shown, .. } = &deploy;
        let rollout = session.rollout(attempt.rollout.as_ref()).await?;
        let kind = format!("deploy-{}", attempt.rollout.as_ref().map_or(attempt.commit.short(), |id| id.as_str()));
        let mark = Mark::new(session, &kind, &rollout.as_ref().map(text::state_of).unwrap_or_default());
        let has_word = match &rollout {
            // A forge tells people of a new comment and not of an edit, so a merge's comes with its result.
            Some(rollout) => !is_merge || rollout.status().is_at_rest() || turn.comments.has(session, &mark),
            None => attempt.rollout.is_none() && (attempt.problem.is_some() || !attempt.notes.is_empty()),
        };
        if !has_word {
            continue;
        }
        let text = async {
            let mut rest = resting(session, rollout.as_ref()).await?;
            let reasons = why_it_waits(session, rest.as_mut(), &coverage.clone().unwrap_or_default()).await?;
            Ok(text::deploy(&deploy, page(session, &deploy.attempt), rest, &reasons))
        };
        let comment = turn.comments.keep(session, &mark, text).await?;
        let has_applied = |it: &Rollout| it.status().is_at_rest() && it.progress().contains(&StepStatus::Applied);
        if !is_merge && turn.comments.current(session, &mark).is_none() && rollout.as_ref().is_some_and(has_applied) {
            session.outdate(&attempt.workspaces, Some(turn.pull.number)).await?;
        }
        let at = turn.note(&mark, &comment).await?;
        let waiting = rollout.filter(|rollout| rollout.status() == Status::Planned);
        let now = waiting.map(|rollout| Shown { plans_sha256: rollout.plans_sha256(), rollout: rollout.id, at });
        if now.is_some() && now.as_ref().map(|it| &it.plans_sha256) != shown.as_ref().map(|it| &it.plans_sha256) {
            turn.record.deploys[position].shown = now;
            turn.save().await?;
        }
    }
    Ok(())
}

/// For one that ended without a merge.
pub async fn freed(turn: &mut Turn<'_, '_>) -> Result<()> {
    if turn.record.freed.is_empty() {
        return Ok(());
    }
    let mark = Mark::new(turn.session, &format!("freed-{}", turn.record.last_comment), "");
    turn.comments.keep(turn.session, &mark, async { Ok(text::freed(&turn.record.freed)) }).await?;
    turn.record.freed.clear();
    turn.save().await
}

/// It also keeps `differs` for the plans that were approved.
async fn why_it_waits(
    session: &Session<'_>,
    rest: Option<&mut (RolloutView, Vec<ChangesAnswer>)>,
    coverage: &Coverage,
) -> Result<Vec<String>> {
    let Some((view, plans)) = rest.filter(|(view, _)| view.status == Status::Planned) else { return Ok(Vec::new()) };
    let reviewed = session.rollout(coverage.reviewed.as_ref()).await?.map(RolloutView::from);
    let mut reasons = Vec::from_iter(coverage.lack.clone());
    for (step, plan) in view.steps.iter_mut().zip(&*plans).filter(|(step, _)| step.progress.awaits_approval()) {
        let (name, withheld) = (&step.workspace, coverage.withheld.get(&step.workspace));
        let earlier = reviewed.iter().flat_map(|it| &it.steps).find(|earlier| earlier.workspace == *name);
        if reviewed.is_none() || withheld.is_some() {
            step.progress = StepStatus::Planned;
        }
        let is_different = step.progress == StepStatus::Differs;
        let why =
            withheld.map(String::as_str).or(is_different.then_some("its plan differs from the one that was approved"));
        let Some(why) = why else { continue };
        reasons.push(format!("{name}: {why}"));
        if let Some(earlier) = earlier {
            let differences = text::differences(&plan_of(session, earlier.run.as_ref()).await?, plan);
            reasons.extend(
                (differences.is_empty() && withheld.is_none())
                    .then(|| "  in a value that is masked or not shown".to_owned()),
            );
            reasons.extend(differences.into_iter().map(|line| format!("  {line}")));
        }
    }
    Ok(reasons)
}

fn page(session: &Session<'_>, attempt: &furrow_shared::model::Attempt) -> Option<String> {
    session.ledger.page("rollouts", attempt.rollout.as_ref()?)
}
