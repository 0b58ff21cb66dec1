//! How a rollout moves on: which run starts when, and which plan an approval covers.

use crate::digest::sha256;
use crate::model::{
    JobId, MOST_STEPS, Mode, Options, Pattern, Provenance, Rollout, RolloutId, RolloutStep, RunId, Sighting, Signer,
    Start, Status, StepRequest, StepStatus, brief,
};
use crate::refusal::Refusal;
use crate::rules::{Intent, Verdict};
use crate::{Timestamp, Unknown};

mod decisions;
#[cfg(test)]
mod tests;

const MOST_REPLANS: u32 = 3;
/// What a step may gain as it goes, and what all of them may take of an item.
const STEP_GROWTH: usize = 1200;
const RECORD_BYTES: usize = 380 << 10;

/// What is to be done about one step. Doing it twice changes nothing.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "each is carried out at once")]
pub enum Move {
    Submit(Intent),
    Decide(RunId, Verdict, Signer),
}

/// One step, and what it waits for.
#[derive(Clone, Copy)]
struct Standing {
    progress: StepStatus,
    /// All before it is done.
    has_turn: bool,
    /// Something before it has stopped.
    is_blocked: bool,
}

impl Rollout {
    pub fn new(
        (id, at): (RolloutId, Timestamp),
        (mode, options): (Mode, Options),
        (submitter, reach): (Signer, Vec<Pattern>),
        requests: Vec<StepRequest>,
    ) -> Result<Self, Refusal> {
        options.check(mode)?;
        if options.is_partial() || !options.replace.is_empty() || options.generate_config_out.is_some() {
            return Err(Refusal::invalid("an address belongs to one workspace; plan that one by itself, with -w"));
        }
        let too_many =
            || Refusal::invalid(format!("a rollout has 1 to {MOST_STEPS} workspaces; choose some with --on"));
        if !(1..=MOST_STEPS).contains(&requests.len()) {
            return Err(too_many());
        }
        let mut steps = Vec::<RolloutStep>::new();
        for StepRequest { workspace, release, folder, directory, after } in requests {
            let position = |name: &_| steps.iter().position(|step| step.workspace == *name);
            if position(&workspace).is_some() {
                return Err(Refusal::invalid(format!("`{workspace}` is in the rollout twice; remove one")));
            }
            let earlier = |name| {
                let why = format!("`{workspace}` waits for `{name}`, which is no earlier step; put them in order");
                position(name).ok_or_else(|| Refusal::invalid(why))
            };
            let after = after.iter().map(earlier).collect::<Result<_, _>>()?;
            steps.push(RolloutStep {
                workspace,
                release,
                folder,
                directory,
                after,
                preview: None,
                run: None,
                starting: None,
                starts: 0,
                replans: 0,
                approval: None,
                needs_saving: true,
                refusal: None,
                left_out: None,
            });
        }
        if serde_json::json!(steps).to_string().len() + STEP_GROWTH * steps.len() > RECORD_BYTES {
            return Err(too_many());
        }
        Ok(Self {
            id,
            mode,
            options,
            provenance: None,
            submitter,
            reach,
            at,
            manual: false,
            steps,
            approvers: Vec::new(),
            cancelled_by: None,
            jobs: Vec::new(),
            trigger: None,
            unknown: Unknown::new(),
        })
    }

    fn standings(&self) -> Vec<Standing> {
        let mut all = Vec::<Standing>::new();
        for step in &self.steps {
            let before = || step.after.iter().map(|position| all[*position]);
            let has_turn = before().all(|up| up.has_turn && up.progress.is_done());
            let is_blocked = before().any(|up| up.is_blocked || up.progress.is_stopped());
            let is_deferred = before().any(|up| up.progress == StepStatus::Deferred);
            all.push(Standing { progress: self.progress_of(step, is_blocked, is_deferred), has_turn, is_blocked });
        }
        all
    }

    fn progress_of(&self, step: &RolloutStep, is_blocked: bool, follows_deferred: bool) -> StepStatus {
        use Status::*;
        let is_cancelled = self.cancelled_by.is_some();
        match (&step.run, &step.preview) {
            _ if step.starting.is_some() => StepStatus::Planning,
            (Some(run), _) => match run.status {
                Queued | Planning => StepStatus::Planning,
                // It is about to be cancelled.
                Planned if is_cancelled || is_blocked => StepStatus::Planning,
                Planned if step.covers(run) => StepStatus::Approved,
                Planned if self.approvers.is_empty() || step.refusal.is_some() || step.left_out.is_some() => {
                    StepStatus::Planned
                }
                Planned => StepStatus::Differs,
                Approved | Applying => StepStatus::Applying,
                Applied => StepStatus::Applied,
                NoChanges => StepStatus::NoChanges,
                Previewed => StepStatus::Previewed,
                Cancelled if is_blocked && !is_cancelled => StepStatus::Blocked,
                Cancelled | Aborted => StepStatus::Cancelled,
                Failed | Expired | Superseded | Stale | Interrupted | Lost => StepStatus::Failed,
            },
            _ if step.refusal.is_some() => StepStatus::Failed,
            (_, Some(preview)) if !preview.status.has_ended() => StepStatus::Planning,
            (_, Some(preview)) if preview.status == Previewed && self.mode == Mode::Preview => StepStatus::Previewed,
            (_, Some(preview)) if preview.status == Failed => StepStatus::Failed,
            _ if is_cancelled => StepStatus::Cancelled,
            _ if is_blocked => StepStatus::Blocked,
            (_, Some(preview)) if preview.is_deferred => StepStatus::Deferred,
            (_, Some(preview)) if preview.status != Previewed => StepStatus::Cancelled,
            _ if step.approval.is_some() => StepStatus::Approved,
            (_, Some(_)) => StepStatus::Previewed,
            (_, None) if follows_deferred => StepStatus::Deferred,
            (_, None) => StepStatus::Waiting,
        }
    }

    /// Refuses to approve one of its runs by itself while something is to be applied before it.
    pub fn require_turn(&self, run: &RunId) -> Result<(), Refusal> {
        let is_it = |step: &RolloutStep| step.run.as_ref().is_some_and(|own| own.id == *run);
        let mut steps = self.steps.iter().zip(self.standings());
        let Some((step, _)) = steps.find(|(step, standing)| is_it(step) && !standing.has_turn) else { return Ok(()) };
        let before = Vec::from_iter(step.after.iter().map(|up| self.steps[*up].workspace.as_str())).join("`, `");
        Err(Refusal::conflict(format!(
            "run {run} comes after `{before}`; apply them in order with `furrow rollout approve {}`",
            self.id
        )))
    }

    /// Of each step.
    pub fn progress(&self) -> Vec<StepStatus> {
        self.standings().into_iter().map(|standing| standing.progress).collect()
    }

    /// `planned` means that nothing more happens until someone approves.
    pub fn status(&self) -> Status {
        let all = self.progress();
        let has = |wanted| all.contains(&wanted);
        let is_superseded = |step: &RolloutStep| step.run.as_ref().is_some_and(|run| run.status == Status::Superseded);
        let mut failed = self.steps.iter().zip(&all).filter(|(_, progress)| **progress == StepStatus::Failed);
        if all.iter().any(|progress| progress.is_working()) || !self.moves().is_empty() {
            return if self.approvers.is_empty() { Status::Planning } else { Status::Applying };
        }
        match () {
            () if all.iter().any(|progress| progress.awaits_approval()) => Status::Planned,
            () if has(StepStatus::Failed) && failed.all(|(step, _)| is_superseded(step)) => Status::Superseded,
            () if has(StepStatus::Failed) => Status::Failed,
            () if has(StepStatus::Cancelled) => Status::Cancelled,
            () if has(StepStatus::Applied) => Status::Applied,
            () if has(StepStatus::Previewed) || has(StepStatus::Deferred) => Status::Previewed,
            () => Status::NoChanges,
        }
    }

    /// Equal for as long as the same plans are there to be approved.
    pub fn plans_sha256(&self) -> String {
        let plans = self.steps.iter().map(|step| step.shown().and_then(|shown| shown.changes_sha256.as_ref()));
        sha256(serde_json::json!(Vec::from_iter(plans)).to_string().as_bytes())
    }

    /// Marks the runs that can start now. Call it after each change.
    pub fn settle(&mut self) {
        if self.cancelled_by.is_some() {
            return;
        }
        (0..self.steps.len()).for_each(|position| self.revise(position));
        let standings = self.standings();
        // Nothing that these read changes before they are applied.
        let starts_at_once = self.options.destroys(self.mode) || self.mode == Mode::Drift;
        for (step, standing) in self.steps.iter_mut().zip(&standings) {
            let progress = standing.progress;
            if step.run.is_some() || progress.is_working() || progress.is_stopped() {
                continue;
            }
            let is_planned = |position: &usize| {
                !standings[*position].progress.is_working() && standings[*position].progress != StepStatus::Waiting
            };
            step.starting = match self.mode {
                _ if self.mode != Mode::Preview && (standing.has_turn || starts_at_once) => Some(Start::Run),
                _ if progress != StepStatus::Waiting => None,
                _ => (starts_at_once || step.after.iter().all(is_planned)).then_some(Start::Preview),
            };
            step.starts += u32::from(step.starting.is_some());
        }
    }

    /// What an approved step's plan has turned out to be.
    fn revise(&mut self, position: usize) {
        let step = &mut self.steps[position];
        let Some(run) = step.run.as_ref().filter(|_| step.approval.is_some()) else { return };
        if run.status == Status::Stale && step.replans < MOST_REPLANS {
            (step.run, step.replans) = (None, step.replans + 1);
        } else if run.status == Status::Planned && !step.covers(run) {
            step.approval = None;
            self.forget_previews_after(position);
        }
    }

    /// They rest on planned outputs that no longer hold. The next approver is shown new ones.
    fn forget_previews_after(&mut self, first: usize) {
        let mut is_downstream = Vec::from_iter((0..self.steps.len()).map(|position| position == first));
        for (position, step) in self.steps.iter_mut().enumerate().skip(first + 1) {
            is_downstream[position] = step.after.iter().any(|up| is_downstream[*up]);
            let has_ended = step.preview.as_ref().is_some_and(|preview| preview.status.has_ended());
            if is_downstream[position] && step.run.is_none() && step.starting.is_none() && has_ended {
                step.preview = None;
                step.approval.take_if(|approval| approval.changes_sha256.is_some());
            }
        }
    }

    /// By the positions of their steps.
    pub fn moves(&self) -> Vec<(usize, Move)> {
        let next = |(step, standing): (&RolloutStep, Standing)| {
            if let Some(start) = step.starting {
                return Some(Move::Submit(self.intent(step, start)));
            }
            let run = step.shown()?;
            let decide = |verdict, by: &Signer| Some(Move::Decide(run.id.clone(), verdict, by.clone()));
            let approver = step.approval.as_ref().and_then(|approval| self.approvers.get(approval.by));
            match (&self.cancelled_by, run.status) {
                (Some(by), status) => decide(Verdict::Cancel, by).filter(|_| !status.has_ended()),
                _ if step.run.is_none() => None,
                (_, Status::Planned) if standing.is_blocked => decide(Verdict::Cancel, &self.submitter),
                (_, Status::Planned) if standing.has_turn && step.covers(run) => decide(step.verdict(), approver?),
                (_, status) if step.needs_saving && (run.is_unsaved || status == Status::Queued) => {
                    decide(Verdict::ApproveIfEmpty, approver?)
                }
                _ => None,
            }
        };
        let moves = self.steps.iter().zip(self.standings()).map(next).enumerate();
        moves.filter_map(|(position, next)| Some((position, next?))).collect()
    }

    fn intent(&self, step: &RolloutStep, start: Start) -> Intent {
        let planned_by = |position: &usize| {
            let up = &self.steps[*position];
            let plan = up.shown().filter(|shown| start == Start::Preview && shown.status != Status::Applied);
            (up.workspace.clone(), plan.filter(|_| !self.options.destroy).map(|plan| plan.id.clone()))
        };
        let provenance = self.provenance.clone().map(|all| Provenance { directory: step.directory.clone(), ..all });
        Intent {
            mode: if start == Start::Preview { Mode::Preview } else { self.mode },
            release: step.release.clone(),
            folder: step.folder.clone(),
            options: self.options.clone(),
            // A destroy is planned before its turn, so no setting may approve it then.
            manual: self.manual || (self.options.destroys(self.mode) && !step.after.is_empty()),
            provenance: provenance.filter(|_| step.release.is_some()),
            reach: self.reach.clone(),
            rollout: Some(self.id.clone()),
            owner: self.trigger.as_ref().and_then(|trigger| trigger.owner.clone()),
            alongside: step.after.iter().map(planned_by).collect(),
            ..Intent::default()
        }
    }

    /// The same for each try at one move.
    pub fn job(&self, position: usize, next: &Move) -> JobId {
        let what = match next {
            Move::Submit(_) => self.steps[position].starts.to_string(),
            Move::Decide(run, verdict, _) => format!("{run} {}", verdict.name()),
        };
        JobId::internal("rollout", &format!("{} {position} {what}", self.id))
    }
}

impl RolloutStep {
    fn covers(&self, run: &Sighting) -> bool {
        let seen = self.approval.as_ref().map(|approval| &approval.changes_sha256);
        seen.is_some_and(|seen| seen.is_none() || *seen == run.changes_sha256)
    }

    /// An approver who saw a preview has not seen a policy ask for a review, unless it did so there too.
    fn verdict(&self) -> Verdict {
        let is_seen = self.approval.as_ref().is_some_and(|approval| approval.is_reviewed);
        if is_seen { Verdict::Approve } else { Verdict::ApproveUnseen }
    }

    /// Takes the answer to its [`Move::Submit`].
    pub fn started(&mut self, answer: Result<Sighting, Refusal>) {
        match (self.starting.take(), answer) {
            (Some(Start::Preview), Ok(run)) => self.preview = Some(run),
            (_, Ok(run)) => self.run = Some(run),
            (_, Err(refusal)) => (self.refusal, self.left_out) = (Some(brief(&refusal.message)), None),
        }
    }

    /// Takes the answer to its [`Move::Decide`], once its run has been looked at again.
    pub fn decided(&mut self, verdict: Verdict, refusal: Option<Refusal>) {
        self.needs_saving &= verdict != Verdict::ApproveIfEmpty;
        let is_waiting = self.run.as_ref().is_some_and(|run| run.status == Status::Planned);
        if let Some(refusal) = refusal.filter(|_| verdict.approves() && is_waiting) {
            (self.approval, self.refusal) = (None, Some(brief(&refusal.message)));
        }
    }
}
