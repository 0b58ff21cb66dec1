//! What people decide about a rollout.

use std::collections::BTreeMap;

use crate::model::{Consent, JobId, Rollout, Signer, Status, StepApproval, StepStatus, WorkspaceName, brief};
use crate::refusal::Refusal;
use crate::rules::RunAction;

const REMEMBERED_JOBS: usize = 8;

impl Rollout {
    fn refuse<T>(&self, advice: &str) -> Result<T, Refusal> {
        Err(Refusal::conflict(format!("{} is {}: {advice}", self.id, self.status())))
    }

    /// Notes the job, and tells whether it had been noted before.
    pub fn is_repeat(&mut self, job: &JobId) -> bool {
        let is_known = self.jobs.contains(job);
        if !is_known {
            self.jobs.insert(0, job.clone());
            if self.jobs.len() > REMEMBERED_JOBS {
                self.jobs.remove(REMEMBERED_JOBS - 1);
            }
        }
        is_known
    }

    /// The steps that an approval would cover now. `unseen` takes in those whose plans are still to be made.
    pub fn approvable(&self, unseen: bool) -> Result<Vec<usize>, Refusal> {
        if !self.mode.is_ordered() {
            return self.refuse("a preview or a drift check is never applied; plan again without --preview");
        }
        if self.cancelled_by.is_some() {
            return self.refuse(&format!("`furrow rollout retry {}` plans what is left", self.id));
        }
        if !unseen && self.status() == Status::Planning {
            return self.refuse("wait for its whole preview, then approve it");
        }
        let progress = self.progress();
        let is_open = |position: &usize| match (progress[*position], &self.steps[*position]) {
            (StepStatus::Planned | StepStatus::Differs | StepStatus::Previewed, _) => true,
            (StepStatus::NoChanges, step) => {
                step.needs_saving && step.approval.is_none() && step.run.as_ref().is_some_and(|run| run.is_unsaved)
            }
            (StepStatus::Waiting | StepStatus::Planning | StepStatus::Deferred | StepStatus::Approved, _) => unseen,
            _ => false,
        };
        match Vec::from_iter((0..self.steps.len()).filter(is_open)) {
            none if none.is_empty() => self.refuse("none of its plans waits for approval"),
            steps => Ok(steps),
        }
    }

    /// `steps` are those of [`Self::approvable`], each with whether this approver may approve it.
    pub fn approve(&mut self, steps: &[(usize, Result<(), Refusal>)], by: &Signer, unseen: bool) {
        let by = self.enlist(by);
        for (position, allowed) in steps {
            let step = &mut self.steps[*position];
            if let Err(why) = allowed {
                step.left_out = (step.approval.is_none() && step.refusal.is_none()).then(|| brief(&why.message));
                continue;
            }
            step.left_out = None;
            let Consent { changes_sha256: seen, is_reviewed } = step.consent();
            let approval =
                StepApproval { by, changes_sha256: (!unseen).then_some(seen), is_reviewed: is_reviewed && !unseen };
            (step.approval, step.refusal) = (Some(approval), None);
        }
    }

    /// Approves whichever plans turn out to be those, whether or not they are made yet.
    pub fn accept(&mut self, consents: &BTreeMap<WorkspaceName, Consent>, by: &Signer) -> Result<(), Refusal> {
        if !self.mode.is_ordered() || self.cancelled_by.is_some() {
            return self.refuse("none of its plans can be approved");
        }
        let (by, progress) = (self.enlist(by), self.progress());
        for (step, _) in self.steps.iter_mut().zip(progress).filter(|(_, progress)| *progress != StepStatus::Failed) {
            let Some(Consent { changes_sha256, is_reviewed }) = consents.get(&step.workspace).cloned() else {
                continue;
            };
            step.approval = Some(StepApproval { by, changes_sha256: Some(changes_sha256), is_reviewed });
            (step.refusal, step.left_out) = (None, None);
        }
        Ok(())
    }

    /// Returns their position among the approvers.
    fn enlist(&mut self, by: &Signer) -> usize {
        self.approvers.iter().position(|approver| approver == by).unwrap_or_else(|| {
            self.approvers.push(by.clone());
            self.approvers.len() - 1
        })
    }

    pub fn cancel(&mut self, by: &Signer) -> Result<(), Refusal> {
        if self.status().has_ended() {
            return self.refuse("it has ended");
        }
        self.cancelled_by.get_or_insert_with(|| by.clone());
        Ok(())
    }

    /// Starts each stopped step anew. An approval of changes that were seen still holds for the same changes.
    pub fn retry(&mut self) -> Result<(), Refusal> {
        let progress = self.progress();
        if self.cancelled_by.is_some() && !self.status().has_ended() {
            return self.refuse("its runs are still being cancelled; wait until they have ended");
        }
        if !progress.iter().any(|progress| progress.is_stopped()) {
            return self.refuse("nothing in it has failed or been cancelled");
        }
        self.cancelled_by = None;
        for (step, _) in self.steps.iter_mut().zip(progress).filter(|(_, progress)| progress.is_stopped()) {
            (step.run, step.refusal, step.replans) = (None, None, 0);
            step.approval.take_if(|approval| approval.changes_sha256.is_none());
            step.preview.take_if(|_| step.approval.is_none());
        }
        Ok(())
    }

    /// What can be done about it now, by a caller who has every right.
    pub fn actions(&self) -> Vec<RunAction> {
        let tried = [
            (RunAction::Approve, self.approvable(false).is_ok()),
            (RunAction::Cancel, self.clone().cancel(&self.submitter).is_ok()),
            (RunAction::Retry, self.clone().retry().is_ok()),
        ];
        tried.into_iter().filter_map(|(action, is_allowed)| is_allowed.then_some(action)).collect()
    }
}
