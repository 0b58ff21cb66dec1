//! A record of what people asked and what the engines and the store did, which panics when a guarantee breaks.
//!
//! It takes no verdict from the rules: not their order of deploys, their approvals, their fence or their hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use furrow_shared::model::{JobId, Mode, ReleaseName, Run, RunId, Status};
use furrow_shared::rules::Verdict;

use super::process::Process;

#[derive(Clone, Copy)]
pub struct Submission {
    mode: Mode,
    manual: bool,
    /// It takes its place in line between these two moments.
    earliest: Duration,
    latest: Duration,
    is_accepted: bool,
}

impl Submission {
    pub fn sent(mode: Mode, at: Duration) -> Self {
        Self { mode, manual: false, earliest: at, latest: at, is_accepted: false }
    }

    pub fn called(mode: Mode, manual: bool, at: Duration) -> Self {
        Self { manual, latest: Duration::MAX, ..Self::sent(mode, at) }
    }

    fn is_older_than(&self, other: &Self) -> bool {
        other.mode != Mode::Preview && self.latest < other.earliest
    }
}

#[derive(Default)]
pub struct Witness {
    /// The modes that the workspace's settings approve.
    pub automatic: Vec<Mode>,
    pub submissions: BTreeMap<ReleaseName, Submission>,
    pub jobs: Vec<JobId>,
    /// Each that anyone has asked for, whatever the answer.
    pub verdicts: Vec<(RunId, Verdict)>,
    /// Only those that were answered with success.
    pub aborts: BTreeSet<RunId>,
    pub has_unsaved_objects: bool,
    /// Each run, step and status that an event has told of.
    pub announced: BTreeSet<(RunId, usize, String)>,
    leashes: BTreeMap<Process, Duration>,
    engines: BTreeSet<Process>,
    latest_engine: Option<Process>,
    states_stored: u64,
    /// How many states had been stored when each plan was made.
    plans: BTreeMap<(RunId, u64), u64>,
    /// Whether each apply that began also finished.
    applies: BTreeMap<RunId, bool>,
    /// The plans of drift runs that were made beside an apply.
    overlapping: BTreeSet<(RunId, u64)>,
    latest_applied: Option<ReleaseName>,
    releases: BTreeMap<RunId, ReleaseName>,
    statuses: BTreeMap<RunId, Status>,
    deletions: u64,
    /// Who asked for the instances that are new in each run's latest plan. Each asks for one.
    requesters: BTreeMap<RunId, Vec<String>>,
    /// Those whose instance was in a plan that was declined.
    declined: BTreeSet<String>,
}

impl Witness {
    pub fn accepted(&mut self, release: &ReleaseName) {
        self.submissions.get_mut(release).unwrap().is_accepted = true;
    }

    pub fn answered(&mut self, release: &ReleaseName, at: Duration) {
        self.accepted(release);
        // A direct call is put a millisecond behind a deploy of the same moment.
        self.submissions.get_mut(release).unwrap().latest = at + Duration::from_millis(10);
    }

    fn submission(&self, run: &Run) -> Submission {
        self.submissions[run.release.as_ref().unwrap()]
    }

    fn was_asked(&self, run: &RunId, verdict: Verdict) -> bool {
        self.verdicts.contains(&(run.clone(), verdict))
    }

    pub fn is_outdated(&self, run: &Run) -> bool {
        run.mode.is_ordered()
            && self.submissions.values().any(|other| other.is_accepted && self.submission(run).is_older_than(other))
    }

    pub fn leash(&mut self, process: Process, until: Duration) {
        self.leashes.insert(process, until);
    }

    pub fn is_on_leash(&self, process: Process, now: Duration) -> bool {
        now < self.leashes[&process]
    }

    pub fn engine_started(&mut self, process: Process, now: Duration) {
        let rival = self.engines.iter().find(|other| self.is_on_leash(**other, now));
        assert!(rival.is_none(), "two writers overlap: {process:?} started an engine beside that of {rival:?}");
        self.engines.insert(process);
        self.latest_engine = Some(process);
    }

    pub fn engine_ended(&mut self, process: Process) {
        self.engines.remove(&process);
    }

    pub fn state_stored(&mut self, by: Process) {
        let latest = self.latest_engine;
        assert!(latest == Some(by), "two writers overlap: {by:?} stored a state after {latest:?} had started");
        self.states_stored += 1;
        self.has_unsaved_objects = false;
    }

    pub fn run_stored(&mut self, id: RunId, release: Option<ReleaseName>, status: Status) {
        self.releases.extend(release.map(|release| (id.clone(), release)));
        let before = self.statuses.insert(id.clone(), status);
        if before == Some(Status::Planned) && matches!(status, Status::Aborted | Status::Cancelled) {
            self.declined.extend(self.requesters.get(&id).into_iter().flatten().cloned());
        }
        assert!(
            before.is_none_or(|before| !before.has_ended() || before == status),
            "run {id} was {before:?} and became {status}"
        );
    }

    pub fn planned(&mut self, run: &Run, fence: u64) {
        self.plans.insert((run.id.clone(), fence), self.states_stored);
    }

    pub fn applies_ended(&self) -> usize {
        self.applies.keys().filter(|run| self.statuses[*run].has_ended()).count()
    }

    /// `ended` is how many applies had ended when the plan began.
    pub fn overlaps(&mut self, run: &Run, fence: u64, ended: usize) -> bool {
        self.applies.len() > ended && self.overlapping.insert((run.id.clone(), fence))
    }

    /// No plan from before is of the namesake's state.
    pub fn deleted(&mut self) {
        (self.deletions, self.states_stored) = (self.deletions + 1, self.states_stored + 1);
    }

    pub fn planned_instances(&mut self, run: &Run, requesters: Vec<String>) {
        for who in &requesters {
            assert!(run.submitters.contains(who), "{who} could approve {}, which has their instance", run.id);
        }
        self.requesters.insert(run.id.clone(), requesters);
    }

    pub fn applying(&mut self, run: &Run, plan_fence: u64) {
        let id = &run.id;
        assert!(self.applies.insert(id.clone(), false).is_none(), "{id} was applied twice");
        let planned_on = self.plans.get(&(id.clone(), plan_fence));
        assert!(planned_on == Some(&self.states_stored), "{id} applied a plan of another state");
        assert!(!self.has_unsaved_objects, "{id} was applied although the state lacks objects");
        assert!(run.mode != Mode::Drift, "the drift run {id} was applied");
        if run.mode == Mode::Instances {
            assert!(self.was_asked(id, Verdict::Approve), "{id} was applied without approval");
            let declined = self.requesters.get(id).into_iter().flatten().find(|who| self.declined.contains(*who));
            return assert_eq!(declined, None, "{id} made an instance that was declined");
        }
        let submission = self.submission(run);
        // Whoever approves a run of a release also approves a later plan of it that has no changes, or the same.
        let approves = |(other, verdict): &(RunId, Verdict)| {
            matches!(verdict, Verdict::Approve | Verdict::ApproveIfEmpty)
                && self.releases.get(other) == run.release.as_ref()
        };
        let is_approved = self.was_asked(id, Verdict::Approve)
            || (run.has_empty_plan() || run.parent.is_some()) && self.verdicts.iter().any(approves)
            || !submission.manual && self.automatic.contains(&submission.mode);
        assert!(is_approved && submission.mode != Mode::Preview, "{id} was applied without approval");
        let latest = std::mem::replace(&mut self.latest_applied, run.release.clone());
        let is_older = latest.as_ref().is_some_and(|latest| submission.is_older_than(&self.submissions[latest]));
        assert!(!is_older, "an older deploy won: {id} was applied after {latest:?}");
    }

    pub fn applied(&mut self, run: &RunId) {
        self.applies.insert(run.clone(), true);
    }

    /// Compares what the ledger says in the end with what happened.
    pub fn check_ending(&self, run: &Run) {
        let (id, status) = (&run.id, run.status);
        assert!(status.has_ended(), "{id} never ended: it is {status}");
        for (ending, verdict) in [(Status::Cancelled, Verdict::Cancel), (Status::Aborted, Verdict::Abort)] {
            let is_asked = self.was_asked(id, verdict) || (verdict == Verdict::Abort && self.deletions > 0);
            assert!(status != ending || is_asked, "{id} is {status}, and nobody asked for that");
        }
        if run.mode == Mode::State {
            return;
        }
        let has_overlapped = run.plan.as_ref().is_some_and(|plan| self.overlapping.contains(&(id.clone(), plan.fence)));
        assert!(!has_overlapped, "{id} reported drift that it found during an apply");
        let apply = self.applies.get(id);
        assert!(apply.is_none() || !self.aborts.contains(id), "{id} was applied although it was aborted");
        let is_true = match status {
            Status::Applied => apply == Some(&true),
            Status::NoChanges => apply != Some(&false) && run.plan.as_ref().is_none_or(|plan| !plan.has_changes),
            Status::Interrupted => apply == Some(&false),
            Status::Failed | Status::Cancelled | Status::Lost => true,
            _ => apply.is_none(),
        };
        assert!(is_true, "{id} is {status}, but whether its apply finished is {apply:?}");
        let may_be_later = |(release, other): (&ReleaseName, &Submission)| {
            Some(release) != run.release.as_ref()
                && other.mode != Mode::Preview
                && !other.is_older_than(&self.submission(run))
        };
        let has_successor = !run.mode.is_ordered() || self.submissions.iter().any(may_be_later);
        assert!(status != Status::Superseded || has_successor, "an older deploy won: it superseded {id}");
    }
}
