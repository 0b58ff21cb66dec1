//! What a policy's verdict does to a run.

use crate::model::{Judgement, Mode, PolicyOverride, PolicyStatus, Rights, Role, Run, RunId, Status};
use crate::refusal::Refusal;

use super::Change;

const REASON_BYTES: usize = 1000;

impl Run {
    pub fn is_denied(&self) -> bool {
        self.policy.as_ref().is_some_and(|judgement| judgement.is_denied())
    }

    /// Whether its policies let it be approved by a setting, or by someone who has not seen this plan.
    pub fn may_go_unseen(&self) -> bool {
        self.policy.as_ref().is_none_or(|judgement| !judgement.is_denied() && judgement.reviews == 0)
    }

    pub(super) fn require_policies_consent(&self, is_seen: bool) -> Result<(), Refusal> {
        let (id, Some(judgement)) = (&self.id, &self.policy) else { return Ok(()) };
        if judgement.is_denied() {
            return Err(Refusal::forbidden(judgement.denial(id)));
        }
        if !is_seen && !self.may_go_unseen() {
            return Err(Refusal::forbidden(format!(
                "a policy asks for a person to read run {id}: {}. After that, `furrow run approve {id}` applies it",
                judgement.gravest()
            )));
        }
        Ok(())
    }
}

impl Change {
    /// Takes what the sets in force have made of the run's plan. An approval that was given on other terms is void.
    pub fn record_judgement(&mut self, id: &RunId, fresh: Option<Judgement>) {
        let is_undecided = |run: &&mut Run| run.id == *id && run.status != Status::Applying;
        let Some(run) = self.workspace.open_runs.iter_mut().find(is_undecided) else { return };
        let earlier = run.policy.take();
        let was_reviewed = earlier.as_ref().is_some_and(|earlier| earlier.reviews > 0);
        run.policy = fresh.map(|fresh| {
            let same = earlier.filter(|earlier| earlier.denials_sha256 == fresh.denials_sha256);
            Box::new(fresh.overridden(same.and_then(|earlier| earlier.r#override)))
        });
        let objection = run.policy.as_ref().filter(|_| run.require_policies_consent(was_reviewed).is_err());
        let (Status::Approved, Some(objection)) = (run.status, objection) else { return };
        let why = format!(
            "the policies changed after this plan was approved, and now say: {}; plan again",
            objection.gravest()
        );
        let has_requests = run.mode == Mode::Instances;
        if self.end(id, Status::Stale, &why).is_ok() && has_requests {
            self.follow_with_instance_run(id);
        }
    }

    /// A team's administrator cannot override a set that is in force for other teams too.
    pub fn override_policies(&mut self, known: &Run, reason: &str, rights: &Rights) -> Result<(), Refusal> {
        let (id, at, reason) = (&known.id, self.now, reason.trim());
        if reason.is_empty() || reason.len() > REASON_BYTES {
            return Err(Refusal::invalid(format!("an override needs a `reason` of 1 to {REASON_BYTES} bytes")));
        }
        let run = self.run(id).filter(|run| run.status == Status::Planned).ok_or_else(|| {
            let advice =
                if known.is_unsaved() { "approve it first, which makes a plan that waits" } else { "plan again" };
            Refusal::conflict(format!("run {id} does not wait for approval, so there is nothing to override; {advice}"))
        })?;
        let judgement = run.policy.clone().filter(|judgement| judgement.is_denied()).ok_or_else(|| {
            Refusal::conflict(format!("no policy denies run {id} now; `furrow run approve {id}` applies it"))
        })?;
        for set in judgement.sets.iter().filter(|set| set.denies) {
            rights.require(&[Role::Administrator], &set.on)?;
        }
        let given = PolicyOverride { by: rights.who.actor(), at, reason: reason.to_owned() };
        run.policy = Some(Box::new(judgement.overridden(Some(given))));
        Ok(())
    }
}

impl Judgement {
    /// Why a waiting plan cannot be approved, and what to do.
    pub fn denial(&self, id: &RunId) -> String {
        format!(
            "a policy denies run {id}: {}. Change the source, or ask an administrator for \
             `furrow policy override {id} --reason TEXT`",
            self.gravest()
        )
    }

    fn overridden(self, given: Option<PolicyOverride>) -> Self {
        let status = match (self.errors + self.denials, &given) {
            (0, _) => return self,
            (_, Some(_)) => PolicyStatus::Overridden,
            (_, None) => PolicyStatus::Denied,
        };
        Self { status, r#override: given, ..self }
    }
}
