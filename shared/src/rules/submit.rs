//! How a run joins a workspace's line.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::engine::plan::Changes;
use crate::model::{
    Contents, Folder, JobId, Mode, Options, Order, Pattern, Principal, Provenance, ReleaseName, RolloutId, Run, RunId,
    Runner, Status, Step, Unattended, Workspace, WorkspaceName,
};
use crate::refusal::{Code, Refusal};
use crate::text::shorten;

use super::Change;
use super::approve::require_same_life;
use super::change::{ERROR_BYTES, WARNING_BYTES};

/// Keeps every change within one transaction's 100 items.
const MAX_OPEN_RUNS: usize = 64;
/// Half of an item. The rest is for the runs that are never refused, and for what runs gain as they go.
const FULL_BYTES: usize = 200 << 10;

/// Who asks for a change, and the job by which a repeat of the request is known.
#[derive(Clone, Debug)]
pub struct Caller {
    pub who: Principal,
    pub job: JobId,
    /// Of the request, to tell a repeat from a reuse of the id.
    pub digest: String,
    /// When the request was sent, if it may have been on its way for a while.
    pub order: Option<Order>,
}

/// The run that a caller asks for.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    pub mode: Mode,
    /// A destroy or a refresh takes the base release when it names none.
    pub release: Option<ReleaseName>,
    /// Where that release's source lay.
    pub folder: Option<Folder>,
    pub options: Options,
    /// What its render warned of, where no person saw that.
    pub warning: Option<String>,
    pub manual: bool,
    /// The caller approves its plan unseen. It holds whether they have the role for that.
    pub unattended: Option<Result<(), Refusal>>,
    /// It is refused if it would supersede a run that someone else submitted.
    pub yields: bool,
    pub edit: Option<String>,
    pub parent: Option<RunId>,
    /// Those of the parent, whose changes these still are.
    pub earlier_submitters: BTreeSet<String>,
    pub provenance: Option<Provenance>,
    /// The workspaces that the caller may preview.
    pub reach: Vec<Pattern>,
    pub rollout: Option<RolloutId>,
    /// That of a reservation which it may pass.
    pub owner: Option<String>,
    /// Its upstreams in that rollout, each with the run whose planned outputs it is to read.
    pub alongside: BTreeMap<WorkspaceName, Option<RunId>>,
}

impl Intent {
    /// Plans an ended run's release again, as a new run that needs its own approval.
    pub fn retry(run: Run, workspace: &Workspace) -> Result<Self, Refusal> {
        require_same_life(&run, workspace)?;
        let Run { id, status, .. } = &run;
        if !status.has_ended() {
            return Err(Refusal::conflict(format!("run {id} is {status}; only a run that has ended is retried")));
        }
        if run.mode == Mode::State {
            return Err(Refusal::invalid(format!("run {id} edited the state; give that command again instead")));
        }
        if run.trail.first().is_some_and(|first| first.status == Status::Failed) {
            return Err(Refusal::invalid(format!(
                "run {id} was never rendered; correct its source and upload it again"
            )));
        }
        let Run { id, mode, release, folder, options, manual, provenance, submitters: earlier_submitters, .. } = run;
        let release = release.filter(|_| mode != Mode::Drift);
        Ok(Self {
            mode,
            release,
            folder,
            options,
            manual,
            provenance,
            parent: Some(id),
            earlier_submitters,
            ..Self::default()
        })
    }
}

impl Change {
    /// `contents` are those of the release that `intent` names.
    pub fn submit(&mut self, intent: &Intent, caller: &Caller, contents: &Contents) -> Result<RunId, Refusal> {
        if intent.mode == Mode::Instances {
            return self.request_instance_run(&caller.who);
        }
        if intent.mode.is_ordered() {
            self.require_no_other_owner(intent.owner.as_deref())?;
        }
        if intent.mode == Mode::State {
            self.workspace.require_no_lock(Some(&caller.who))?;
        }
        if let Some(engine) = &self.workspace.settings.engine {
            intent.options.check_for(engine)?;
        }
        let first = if intent.mode == Mode::State { Status::Approved } else { Status::Queued };
        let mut run = self.new_run(intent, caller, first);
        if run.folder.is_some() || run.edit.is_some() || run.options.is_of_format_2() || contents.sealed.is_some() {
            self.require_no_older_worker()?;
        }
        self.connect(&mut run, intent, contents)?;
        run.unattended = intent.unattended.clone().map(|role| self.unattended(&run, role, &caller.who)).transpose()?;
        if intent.yields && intent.mode.is_ordered() {
            self.refuse_to_supersede(caller)?;
        }
        if self.workspace.settings.runner == Runner::Auto {
            run.runner = contents.runner.unwrap_or_default();
        }
        run.commit = contents.commit.as_deref().map(|commit| shorten(commit, 64));
        let id = run.id.clone();
        let takes_base = intent.options.destroys(intent.mode) || intent.options.refresh_only;
        if takes_base && run.release.is_none() {
            run.release = self.workspace.base_release.clone();
        }
        let is_empty = self.workspace.state.as_ref().is_none_or(|state| state.resources == Some(0));
        let has_base = self.workspace.base_release.is_some() || self.workspace.instances.base.is_some();
        match (&run.release, intent.mode) {
            (Some(_), Mode::Drift) => {
                return Err(Refusal::invalid("a drift run plans the base release; remove `release`"));
            }
            (None, Mode::Drift) if !has_base => {
                return Err(Refusal::conflict(
                    "nothing is deployed to this workspace, so nothing can have drifted; deploy a source first",
                ));
            }
            (Some(_), _) | (None, Mode::State | Mode::Drift) => {}
            // Its plan refuses if the state holds anything else.
            (None, Mode::Destroy) if !is_empty && self.workspace.instances.revision > 0 => {}
            (None, Mode::Destroy) if self.workspace.instances.base.is_some() => {}
            (None, Mode::Destroy) if is_empty => {
                self.require_no_hold()?;
                run.changes = Some(Changes::default());
                born(&mut run, Status::NoChanges);
            }
            (None, _) if takes_base => {
                return Err(Refusal::conflict(
                    "no release has been deployed to this state, so its providers are unknown; deploy its source first",
                ));
            }
            (None, mode) => return Err(Refusal::invalid(format!("a {mode} needs a `release`"))),
        }
        if intent.mode.is_ordered() {
            self.take_place(&mut run);
        }
        // A job names only a release, and gets the folder that its upload had.
        if !intent.mode.only_looks() && !run.status.has_ended() {
            self.workspace.folder = run.folder.clone();
        }
        self.add(run)?;
        if intent.mode == Mode::Drift {
            self.workspace.drift_queued_at = Some(self.now);
        }
        Ok(id)
    }

    /// Refuses at once what nobody would approve, since the engine would wait for that.
    fn unattended(&self, run: &Run, role: Result<(), Refusal>, who: &Principal) -> Result<Unattended, Refusal> {
        let settings = &self.workspace.settings;
        let is_automatic =
            if run.mode == Mode::Destroy { settings.auto_approve_destroy } else { settings.auto_approve };
        match role.and_then(|()| who.may_approve(settings, &run.submitters)) {
            Ok(()) => Ok(Unattended { approver: Some(who.actor()) }),
            Err(_) if is_automatic => Ok(Unattended { approver: None }),
            Err(why) => Err(Refusal::forbidden(format!("-auto-approve is an approval, and {why}"))),
        }
    }

    /// Records a submission that could not become a release. It supersedes nothing.
    pub fn submit_failed(&mut self, intent: &Intent, caller: &Caller, error: &str) -> Result<RunId, Refusal> {
        let mut run = self.new_run(intent, caller, Status::Failed);
        run.error = Some(shorten(error, ERROR_BYTES));
        let id = run.id.clone();
        self.add(run).map(|()| id)
    }

    fn new_run(&self, intent: &Intent, caller: &Caller, status: Status) -> Run {
        // A direct call is later than everything accepted so far, whatever the clocks say.
        let newest = self.workspace.newest_deploy.as_ref();
        let after_newest = newest.and_then(|newest| newest.at.checked_add(Duration::from_millis(1)).ok());
        let order = (caller.order.clone()).unwrap_or_else(|| Order {
            at: self.now.max(after_newest.unwrap_or(self.now)),
            key: caller.job.to_string(),
        });
        // A rollout's runs keep its place in line, but are listed as they come.
        let time = if intent.rollout.is_some() { self.now } else { order.at };
        let id = RunId::new(&self.workspace.name, time, caller.job.as_str());
        let workspace = &self.workspace;
        let first = Step { status, at: self.now, by: Some(caller.who.actor()) };
        Run {
            release: intent.release.clone(),
            folder: intent.folder.clone().filter(|_| workspace.base_release.is_none()).or(workspace.folder.clone()),
            options: intent.options.clone(),
            warning: intent.warning.as_deref().map(|text| shorten(text, WARNING_BYTES)),
            manual: intent.manual,
            parent: intent.parent.clone(),
            life: workspace.life,
            edit: intent.edit.clone(),
            provenance: intent.provenance.clone().map(Provenance::bounded),
            rollout: intent.rollout.clone(),
            submitters: intent.earlier_submitters.iter().cloned().chain([caller.who.id().to_owned()]).collect(),
            ..Run::new(id, caller.job.clone(), intent.mode, order, first)
        }
    }

    fn refuse_to_supersede(&self, caller: &Caller) -> Result<(), Refusal> {
        let mut others = self.workspace.open_runs.iter().filter(|run| !run.submitters.contains(caller.who.id()));
        let superseded = others.find(|run| run.mode.is_ordered() && run.status.may_become(Status::Superseded));
        let Some(run) = superseded else { return Ok(()) };
        let by = run.trail.first().and_then(|step| step.by.clone()).map_or("someone else".into(), String::from);
        let message = format!("This supersedes run {} of {by}, which is {}", run.id, run.status);
        Err(Refusal { code: Code::Taken, message })
    }

    fn take_place(&mut self, run: &mut Run) {
        if self.workspace.newest_deploy.as_ref().is_some_and(|newest| *newest > run.order) {
            run.error = Some("a later deploy was accepted first; submit this release again to go back to it".into());
            return born(run, Status::Superseded);
        }
        self.workspace.newest_deploy = Some(run.order.clone());
        self.end_all(|earlier| earlier.mode.is_ordered(), Status::Superseded, &format!("superseded by run {}", run.id));
    }

    fn add(&mut self, mut run: Run) -> Result<(), Refusal> {
        if run.status.has_ended() {
            run.state_version = Some(self.workspace.state_version());
            self.ended.push(run);
        } else if run.mode.is_ordered() || run.mode.only_looks() || self.has_room() {
            self.open(run);
        } else {
            let count = self.workspace.open_runs.len();
            return Err(Refusal::conflict(format!("{count} runs are waiting already; let some finish first")));
        }
        Ok(())
    }

    fn open(&mut self, run: Run) {
        if run.mode.only_looks() { self.add_speculative(run) } else { self.workspace.open_runs.push(run) }
    }

    fn has_room(&self) -> bool {
        self.workspace.open_runs.len() < MAX_OPEN_RUNS
            && serde_json::to_string(&self.workspace).is_ok_and(|item| item.len() < FULL_BYTES)
    }

    /// Queues a new run to go on from one that has just ended, unless a later deploy has made that pointless.
    pub(super) fn follow_up(&mut self, id: &RunId, wait: Option<Duration>, runner: Runner) -> Option<&mut Run> {
        let parent = self.run(id)?.clone();
        let child = self.queue_successor(&parent, wait, runner)?.id.clone();
        self.run(id)?.follow_up = Some(child.clone());
        self.run(&child)
    }

    pub(super) fn queue_successor(&mut self, parent: &Run, wait: Option<Duration>, runner: Runner) -> Option<&mut Run> {
        let parent = parent.clone();
        let is_outdated = parent.mode.is_ordered() && self.workspace.newest_deploy.as_ref() != Some(&parent.order);
        if is_outdated || parent.mode == Mode::State || parent.cancelled_by.is_some() {
            return None;
        }
        let job = JobId::internal("follow-up", parent.id.as_str());
        let child = RunId::new(&self.workspace.name, self.now, job.as_str());
        let first =
            Step { status: Status::Queued, at: self.now, by: parent.trail.first().and_then(|step| step.by.clone()) };
        // It keeps its parent's place in line, so that it cannot overtake a deploy whose event is late.
        self.open(Run {
            release: parent.release,
            commit: parent.commit,
            folder: parent.folder,
            options: parent.options,
            inherited_approval: parent.inherited_approval.filter(|approval| approval.changes_sha256.is_empty()),
            manual: parent.manual,
            submitters: parent.submitters,
            parent: Some(parent.id),
            retries: parent.retries + 1,
            not_before: wait.filter(|wait| !wait.is_zero()).map(|wait| self.after(wait)),
            runner,
            life: parent.life,
            provenance: parent.provenance,
            rollout: parent.rollout,
            edges: parent.edges,
            ..Run::new(child.clone(), job, parent.mode, parent.order, first)
        });
        self.run(&child)
    }
}

/// Gives a run that is not stored yet another first status.
fn born(run: &mut Run, status: Status) {
    run.status = status;
    run.trail.iter_mut().for_each(|step| step.status = status);
}
