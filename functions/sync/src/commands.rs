//! Carries out the comments `furrow plan`, `furrow apply` and `furrow unlock`, each once.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_api::summary::{code, message};
use furrow_ledger::refused;
use furrow_shared::model::{Comment, Mode, PolicyStatus, PullDeploy, Status, StepStatus, Topic, WorkspaceName};
use furrow_shared::specs::command::Command;

use crate::approvals::{self, Consents, Unreviewed};
use crate::comments::Mark;
use crate::proposal::Start;
use crate::session::{Checked, Result, owner};
use crate::text;
use crate::turn::Turn;

/// A comment that has been edited may not be its author's words, and a forge may take this long to store a new one.
const STORING: Duration = Duration::from_secs(1);
const MOST_DEPLOYS: usize = 4;

type Names = BTreeSet<WorkspaceName>;

pub async fn obey_all(turn: &mut Turn<'_, '_>) -> Result<()> {
    let (last, since) = (turn.record.last_comment, turn.session.connected_at());
    for comment in Vec::from_iter(turn.comments.all.iter().filter(|it| it.id > last && it.created_at >= since).cloned())
    {
        let Some(command) = Command::parse(&comment.text) else { continue };
        let (writes, is_author) =
            (turn.session.forge.can_write(&comment.by).await?, comment.by.id == turn.pull.author.id);
        let answer = match command {
            _ if !writes => Err("only someone who can write to the repository may ask that".to_owned()),
            _ if comment.updated_at > comment.created_at + STORING => {
                Err("it has been edited; write a new one".to_owned())
            }
            Err(refusal) => Err(refusal.message),
            Ok(Command::Plan(commit)) => plan(turn, &comment, commit).map(|()| None),
            Ok(Command::Apply(names)) => apply(turn, &comment, &names).await?.map(|()| None),
            Ok(Command::Unlock) => unlock(turn).await?.map(Some),
        };
        let heading = format!("Nothing was done for {}", code(&format!("@{}", comment.by.login)));
        // A passer-by must not be able to make furrow write.
        if let Some(text) = answer.unwrap_or_else(|why| Some(message(&heading, &why))).filter(|_| writes || is_author) {
            let mark = Mark::new(turn.session, &format!("reply-{}", comment.id), "");
            turn.comments.keep(turn.session, &mark, async { Ok(text) }).await?;
        }
        turn.record.last_comment = comment.id;
        turn.save().await?;
    }
    Ok(())
}

fn require_open(turn: &Turn<'_, '_>) -> Result<(), String> {
    let branch = &turn.session.about.default_branch;
    turn.is_previewed().then_some(()).ok_or(format!("that works on an open pull request into `{branch}`"))
}

fn plan(turn: &mut Turn<'_, '_>, comment: &Comment, commit: Option<String>) -> Result<(), String> {
    require_open(turn)?;
    let (head, is_fork) = (&turn.pull.head, turn.pull.is_fork);
    if is_fork && !turn.session.confines_runs {
        return Err("`furrow serve` confines nothing, so it never runs a fork; push the commit to a branch here".into());
    }
    let was_announced = turn.record.announced_at.is_some_and(|at| at.precedes(comment.created_at));
    if !commit.map_or(!is_fork || was_announced, |commit| head.as_str().starts_with(&commit)) {
        return Err(format!(
            "the pull request is at another commit now; read it, then comment `furrow plan {}`",
            head.short()
        ));
    }
    (turn.record.is_allowed, turn.record.is_outdated) = (true, true);
    Ok(())
}

async fn unlock(turn: &mut Turn<'_, '_>) -> Checked<String> {
    let said = text::freed(&turn.record.reserved);
    if turn.record.reserved.is_empty() {
        return Ok(Err("this pull request has reserved nothing; only `furrow apply` does that".into()));
    }
    turn.session.unlock(turn.pull.number, &mut turn.record).await?;
    Ok(Ok(said))
}

async fn apply(turn: &mut Turn<'_, '_>, comment: &Comment, names: &Names) -> Checked<()> {
    let latest = turn.record.deploys.last().and_then(|deploy| deploy.attempt.rollout.as_ref());
    let waits = turn.session.rollout(latest).await?.is_some_and(|rollout| rollout.status() == Status::Planned);
    match (waits, comment.by.id == turn.pull.author.id) {
        (true, false) => approve_what_waits(turn, comment, names).await,
        _ if turn.is_previewed() => Box::pin(apply_early(turn, comment, names)).await,
        (true, true) => Ok(Err("an author cannot approve their own plans; ask another writer to comment that".into())),
        (false, _) => {
            Ok(Err("no plan of this pull request waits; `furrow rollout retry` repeats one that failed".into()))
        }
    }
}

fn require_all(names: &Names, among: &Names, what: &str) -> Result<(), String> {
    match names.difference(among).next() {
        Some(name) => Err(format!("`{name}` is not among the workspaces that {what}")),
        None if among.is_empty() => Err(format!("there are no workspaces that {what}")),
        None => Ok(()),
    }
}

/// The comment is itself an approval, of the plans that stood above it.
async fn approve_what_waits(turn: &Turn<'_, '_>, comment: &Comment, names: &Names) -> Checked<()> {
    let (session, who) = (&*turn.session, turn.session.principal(&comment.by));
    let shown = turn.record.deploys.last().and_then(|deploy| deploy.shown.as_ref());
    let rollout = match shown.filter(|shown| shown.at.precedes(comment.created_at)) {
        Some(shown) => approvals::as_shown(session, shown).await?,
        None => None,
    };
    let Some(rollout) = rollout else {
        return Ok(Err("the plans have changed since; read them, and ask again".into()));
    };
    let mut waiting = Vec::from_iter(rollout.steps.iter().zip(rollout.progress()));
    waiting.retain(|(_, progress)| progress.awaits_approval() || *progress == StepStatus::Previewed);
    if let Err(why) = require_all(names, &waiting.iter().map(|(step, _)| step.workspace.clone()).collect(), "wait") {
        return Ok(Err(why));
    }
    let (mut consents, mut refusal, own) = (Consents::new(), None, Unreviewed::of(session, &comment.by).await?);
    for (step, _) in waiting.into_iter().filter(|(step, _)| names.is_empty() || names.contains(&step.workspace)) {
        let is_denied = step.shown().is_some_and(|run| run.policy == Some(PolicyStatus::Denied));
        match own.allow(session, &who, &step.workspace).await? {
            Ok(()) if is_denied => refusal = Some(format!("`{}`: a policy denies its plan", step.workspace)),
            Ok(()) => drop(consents.insert(step.workspace.clone(), step.consent())),
            Err(why) => refusal = Some(format!("`{}`: {why}", step.workspace)),
        }
    }
    match refusal.filter(|_| consents.is_empty() || !names.is_empty()) {
        Some(why) => Ok(Err(why)),
        None => approvals::give(session, &rollout.id, who, consents, comment.id).await,
    }
}

async fn apply_early(turn: &mut Turn<'_, '_>, comment: &Comment, names: &Names) -> Checked<()> {
    if !turn.may_run() {
        return Ok(Err("this commit of a fork has had no preview; a writer must comment `furrow plan` first".into()));
    }
    let mut proposal = turn.propose().await?;
    let affected = Names::from_iter(proposal.steps.iter().map(|step| step.workspace.clone()));
    let problem = proposal.attempt.problem.take().filter(|_| names.is_empty() || !names.is_subset(&affected));
    if let Err(why) = problem.map_or_else(|| require_all(names, &affected, "this pull request affects"), Err) {
        return Ok(Err(why));
    }
    let chosen = if names.is_empty() { &affected } else { names };
    proposal.keep_only(chosen);
    let (session, number) = (&*turn.session, turn.pull.number);
    let start = Start {
        mode: Mode::Deploy,
        topic: Topic::Pull(number),
        by: session.principal(&turn.pull.author),
        manual: true,
        step: format!("apply {number} {}", comment.id),
    };
    let approvals = match proposal.rollout(session, &start) {
        Ok(rollout) => approvals::gather(turn, &rollout).await?,
        Err(refusal) => return Ok(Err(refusal.message)),
    };
    let withheld = approvals.coverage.withheld.first_key_value().map(|(name, why)| format!("`{name}`: {why}"));
    if let Some(why) = approvals.coverage.lack.clone().or(withheld) {
        return Ok(Err(format!("{why}\nA writer other than the author must approve the present preview first.")));
    }
    if let Err(why) = reserve(turn, comment, chosen).await? {
        return Ok(Err(why));
    }
    let (session, deploys) = (&*turn.session, &mut turn.record.deploys);
    session.cancel(deploys.last().and_then(|earlier| earlier.attempt.rollout.as_ref())).await?;
    let attempt = proposal.start(session, &start).await?;
    let Some(id) = &attempt.rollout else { return Ok(Err(attempt.problem.unwrap_or_default())) };
    let coverage = Some(approvals.give_all(session, id, comment.id).await?);
    deploys.push(PullDeploy { attempt, is_merge: false, others: BTreeSet::new(), coverage, shown: None });
    deploys.drain(..deploys.len().saturating_sub(MOST_DEPLOYS));
    Ok(Ok(()))
}

/// All or none. They are noted first, so that no crash leaves one that nothing frees.
async fn reserve(turn: &mut Turn<'_, '_>, comment: &Comment, names: &Names) -> Checked<()> {
    let (earlier, owner) = (turn.record.reserved.clone(), owner(turn.session.connection, turn.pull.number));
    let (workspaces, by) = (turn.session.ledger.workspaces(), turn.session.principal(&comment.by));
    turn.record.reserved = &earlier | names;
    turn.save().await?;
    for name in names {
        if let Err(refusal) = refused(workspaces.reserve(name, &owner, &by).await)? {
            for name in names.difference(&earlier) {
                workspaces.unreserve(name, &owner).await?;
            }
            turn.record.reserved = earlier;
            return Ok(Err(refusal.message));
        }
    }
    Ok(Ok(()))
}
