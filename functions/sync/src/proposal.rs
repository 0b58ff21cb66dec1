//! From a commit to a rollout: check it out, find what it affects, render that, and start.

use std::collections::BTreeSet;

use furrow_ledger::refused;
use furrow_repository::{Member, Project};
use furrow_shared::model::{
    ARCHIVE_FILE, Attempt, Commit, Counts, MOST_STEPS, Mode, Options, Principal, Provenance, Reservation, Rollout,
    RolloutId, Signer, StepRequest, Topic, Trigger, WorkspaceName,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::text::{plural, shorten};
use furrow_source::{Overrides, Rendered};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::block_in_place;

use crate::checkout::{Source, check_out};
use crate::session::{Checked, Result, Session, local, owner};

const AT_ONCE: usize = 8;
const MOST_DEATHS: u32 = 3;
const MOST_NOTES: usize = 12;
const NOTE_BYTES: usize = 500;
const PROBLEM_BYTES: usize = 2500;

/// Releases that are ready to be planned.
pub struct Proposal {
    pub attempt: Attempt,
    pub steps: Vec<StepRequest>,
    pub is_too_large: bool,
    provenance: Provenance,
}

/// Who starts a rollout, and why.
pub struct Start {
    pub mode: Mode,
    pub topic: Topic,
    pub by: Principal,
    pub manual: bool,
    /// The same for each try at it.
    pub step: String,
}

/// Unless this machine is at fault.
fn in_words(error: furrow_repository::Error) -> Result<String> {
    match error {
        furrow_repository::Error::Render(error) if error.is_local_fault() => Err(local(error)),
        other => Ok(other.to_string()),
    }
}

/// `counts` has been stored with one more death, so that a commit which kills this process is given up on.
pub async fn propose(session: &Session<'_>, source: &Source<'_>, counts: Counts) -> Result<Proposal> {
    let (commit, branch) = match source {
        Source::Merge(pull, _) => (&pull.head, &pull.head_branch),
        Source::Branch { tip, .. } => (*tip, &session.about.default_branch),
    };
    let provenance = Provenance {
        repository: Some(session.connection.address.repository()),
        commit: Some(commit.to_string()),
        branch: Some(branch.clone()),
        ..Provenance::default()
    };
    let mut proposal = Proposal { attempt: Attempt::new(commit), steps: Vec::new(), is_too_large: false, provenance };
    let problem = match counts.deaths > MOST_DEATHS {
        true => Some("furrow ran out of time or memory on this commit; see the sync function's logs".to_owned()),
        false => fill(session, source, &mut proposal).await?.err(),
    };
    let Attempt { notes, .. } = &mut proposal.attempt;
    let more = notes.split_off(MOST_NOTES.min(notes.len())).len();
    notes.iter_mut().for_each(|note| *note = shorten(note, NOTE_BYTES));
    notes.extend((more > 0).then(|| format!("and {}", plural(more, "more note"))));
    proposal.attempt.problem = problem.map(|problem| shorten(&problem, PROBLEM_BYTES));
    Ok(proposal)
}

async fn fill(session: &Session<'_>, source: &Source<'_>, proposal: &mut Proposal) -> Checked<()> {
    let scratch = tempfile::tempdir().map_err(local)?;
    // Named as a clone would be, since a configuration may make names of its folders.
    let root = scratch.path().join(session.connection.address.path.rsplit('/').next().unwrap_or_default());
    let earlier = match check_out(session, source, &root).await? {
        Ok(earlier) => earlier,
        Err(problem) => return Ok(Err(problem)),
    };
    let notes = &mut proposal.attempt.notes;
    let read = || {
        let project = Project::fetched(&root)?;
        choose(session, source, &project, earlier.as_ref(), notes).map(|chosen| (project, chosen))
    };
    let (project, chosen) = match block_in_place(read) {
        Ok(read) => read,
        Err(error) => return in_words(error).map(Err),
    };
    proposal.provenance.subject = match source {
        Source::Merge(pull, _) => Some(pull.title.clone()),
        Source::Branch { .. } => project.provenance().subject,
    };
    publish_all(session, source, &project, &chosen, proposal).await
}

fn choose(
    session: &Session<'_>,
    source: &Source<'_>,
    project: &Project,
    earlier: Option<&Commit>,
    notes: &mut Vec<String>,
) -> Result<BTreeSet<WorkspaceName>, furrow_repository::Error> {
    let mut chosen = BTreeSet::from_iter(project.members.keys().cloned());
    if let Some(earlier) = earlier {
        let comparison = project.compare_with(earlier.as_str(), earlier.short().to_owned())?;
        notes.extend(comparison.unlisted.iter().map(|name| {
            format!("furrow.yaml no longer lists `{name}`; its resources stay until `furrow destroy -w {name}`")
        }));
        chosen = comparison.affected.into_iter().map(|affected| affected.name).collect();
    }
    if let Source::Merge(_, reserved) = source {
        chosen = project.with_dependants(&chosen | reserved);
    }
    if let Source::Branch { unfinished, .. } = source {
        let unlisted = session.tracking.owed.iter().filter(|name| !project.members.contains_key(name));
        notes.extend(unlisted.map(|name| {
            format!("only a pull request listed `{name}`; what it applied stays until `furrow destroy -w {name}`")
        }));
        chosen = project.with_dependants(&chosen | &session.tracking.owed);
        // This rollout would take a dependant from the earlier one, and apply it before its upstream.
        let overtaken = &project.with_upstreams(chosen.clone()) & unfinished;
        chosen = project.with_dependants(&chosen | &overtaken);
    }
    let on = &session.connection.on;
    let outside = Vec::from_iter(chosen.extract_if(.., |name| !on.matches(name)).map(|name| name.to_string()));
    let left_out = |names| format!("left out, because the repository is connected only on '{on}': {names}");
    notes.extend((!outside.is_empty()).then(|| left_out(outside.join(", "))));
    Ok(chosen)
}

/// A workspace that cannot be rendered is left out with its dependants, and the others go on.
async fn publish_all(
    session: &Session<'_>,
    source: &Source<'_>,
    project: &Project,
    chosen: &BTreeSet<WorkspaceName>,
    proposal: &mut Proposal,
) -> Checked<()> {
    let mut members = project.ordered();
    members.retain(|member| chosen.contains(&member.name));
    proposal.is_too_large = members.len() > MOST_STEPS;
    if proposal.is_too_large {
        let count = members.len();
        return Ok(Err(format!(
            "it affects {count} workspaces, and a rollout takes {MOST_STEPS}; use `furrow apply --on`"
        )));
    }
    let published: Vec<_> =
        stream::iter(&members).map(|it| publish(session, source, project, it)).buffered(AT_ONCE).try_collect().await?;
    let (mut problems, mut broken, mut steps) = (Vec::new(), BTreeSet::new(), Vec::new());
    for (member, published) in members.iter().zip(published) {
        match published {
            Ok((step, warnings)) => {
                proposal.attempt.notes.extend(warnings.iter().map(|warning| format!("`{}`: {warning}", member.name)));
                steps.push(step);
            }
            Err(why) => {
                problems.push(format!("`{}` is left out, with all that depends on it: {why}", member.name));
                broken.insert(member.name.clone());
            }
        }
    }
    let (after, broken) = (project.waits_for(&members), project.with_dependants(broken));
    steps.retain(|step| !broken.contains(&step.workspace));
    let ordered =
        |step: StepRequest| StepRequest { after: after[&step.workspace].iter().copied().cloned().collect(), ..step };
    proposal.steps = steps.into_iter().map(ordered).collect();
    Ok(if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) })
}

/// With what its author should know.
async fn publish(
    session: &Session<'_>,
    source: &Source<'_>,
    project: &Project,
    member: &Member,
) -> Checked<(StepRequest, Vec<String>)> {
    let (ledger, name) = (session.ledger, &member.name);
    let known = ledger.workspaces().any(name).await?;
    // Even a preview reads the workspace's state and secrets.
    if let Err(Refusal { message, .. }) =
        known.settings.require_repository(name, &session.connection.address.repository())
    {
        return Ok(Err(message));
    }
    let settings = member.state_settings(&known.settings, known.state.is_some() || known.base_release.is_some());
    if !settings.is_empty() {
        let keys = Vec::from_iter(settings.into_keys()).join(", ");
        let advice = format!("an administrator must set that with `furrow workspace set -w {name}`");
        return Ok(Err(format!("furrow.yaml chooses its state by {keys}; {advice}")));
    }
    let scratch = tempfile::tempdir().map_err(local)?;
    let zip = scratch.path().join(ARCHIVE_FILE);
    let Rendered { contents, sealed, folder, mut warnings, .. } =
        match block_in_place(|| project.render(member, Overrides::default(), &zip)) {
            Ok(Rendered { undeclared: Some(why), .. }) => return Ok(Err(why)),
            Ok(rendered) => rendered,
            Err(error) => return in_words(error).map(Err),
        };
    if let Some(Reservation { owner, .. }) =
        known.reservation.filter(|_| matches!(source, Source::Merge(_, own) if !own.contains(name)))
    {
        warnings.push(format!(
            "{owner} has applied here, which this plan may undo. Nothing else deploys here until that merges or closes"
        ));
    }
    let files = (&*zip, sealed.as_ref().map(|sealed| (&*sealed.path, &*sealed.sha256)));
    let release = refused(ledger.releases().add((name, None), contents, files, session.site).await)?;
    Ok(release.map_err(|refusal| refusal.message).map(|release| {
        let (folder, directory) = (folder.and_then(|names| names.parse().ok()), Some(member.directory.clone()));
        (
            StepRequest { workspace: name.clone(), release: Some(release.name), folder, directory, after: Vec::new() },
            warnings,
        )
    }))
}

impl Proposal {
    /// Each still waits for those that it reached through the others.
    pub fn keep_only(&mut self, names: &BTreeSet<WorkspaceName>) {
        while let Some(position) = self.steps.iter().position(|step| !names.contains(&step.workspace)) {
            let gone = self.steps.remove(position);
            for step in self.steps.iter_mut().filter(|step| step.after.contains(&gone.workspace)) {
                step.after.retain(|name| *name != gone.workspace && !gone.after.contains(name));
                step.after.extend(gone.after.iter().cloned());
            }
        }
    }

    /// Not yet stored.
    pub fn rollout(&self, session: &Session<'_>, start: &Start) -> Result<Rollout, Refusal> {
        let (at, connection) = (session.ledger.now(), session.connection);
        let id = (RolloutId::new(at, session.job(&start.step).as_str()), at);
        let submitter = (Signer::new(&start.by, false), vec![connection.on.clone()]);
        let owner = if let Topic::Pull(number) = start.topic { Some(owner(connection, number)) } else { None };
        Ok(Rollout {
            provenance: Some(self.provenance.clone().bounded()),
            manual: start.manual,
            trigger: Some(Trigger { connection: connection.id.clone(), topic: start.topic, owner }),
            ..Rollout::new(id, (start.mode, Options::default()), submitter, self.steps.clone())?
        })
    }

    pub async fn start(self, session: &Session<'_>, start: &Start) -> Result<Attempt> {
        if self.steps.is_empty() {
            return Ok(self.attempt);
        }
        let started =
            async { session.ledger.rollouts().start(self.rollout(session, start)?, &session.job(&start.step)).await };
        Ok(match refused(started.await)? {
            Ok(id) => {
                let (repository, count) =
                    (session.connection.address.repository(), plural(self.steps.len(), "workspace"));
                (session.say)(format!(
                    "{repository}: started {id}, a {} of {count} at {}",
                    start.mode,
                    self.attempt.commit.short()
                ));
                let workspaces = self.steps.into_iter().map(|step| step.workspace).collect();
                Attempt { rollout: Some(id), workspaces, ..self.attempt }
            }
            Err(refusal) => Attempt { problem: Some(refusal.message), ..self.attempt },
        })
    }
}
