//! Carries what reviewers have approved over to the rollout that applies it.

use std::collections::BTreeMap;

use furrow_ledger::{Decision, refused};
use furrow_shared::model::{Consent, Coverage, Principal, Rights, Rollout, RolloutId, Shown, WorkspaceName};
use furrow_shared::rules::latest_reviews;

use crate::session::{Checked, Result, Session};
use crate::turn::Turn;

pub type Consents = BTreeMap<WorkspaceName, Consent>;

/// Each reviewer's consents, and what they leave out.
pub struct Approvals {
    pub given: Vec<(Principal, Consents)>,
    pub coverage: Coverage,
}

/// Nothing if its plans are no longer those that were shown, as after a retry.
pub async fn as_shown(session: &Session<'_>, shown: &Shown) -> Result<Option<Rollout>> {
    Ok(session.rollout(Some(&shown.rollout)).await?.filter(|rollout| rollout.plans_sha256() == shown.plans_sha256))
}

/// Whether the workspace's `approvers` let them.
pub async fn may_approve(session: &Session<'_>, who: &Principal, name: &WorkspaceName) -> Checked<()> {
    let settings = session.ledger.workspaces().any(name).await?.settings;
    Ok(who.may_approve(&settings, &Default::default()).map_err(|refusal| refusal.message))
}

/// For each of its workspaces, the newest review that covers it.
pub async fn gather(turn: &Turn<'_, '_>, rollout: &Rollout) -> Result<Approvals> {
    let (session, mut reviews) = (&*turn.session, Vec::new());
    for review in latest_reviews(session.forge.reviews(turn.pull.number).await?) {
        let writes = session.forge.can_write(&review.by).await?;
        reviews.push((review, writes));
    }
    let (mut given, mut coverage, mut open) = (Vec::new(), Coverage::default(), Vec::from_iter(&rollout.steps));
    let endorsements = turn.record.endorsements(&turn.pull, &reviews).map_err(|why| coverage.lack = Some(why));
    for (review, shown) in endorsements.unwrap_or_default() {
        let Some(preview) = as_shown(session, shown).await? else { continue };
        let (who, mut consents) = (session.principal(&review.by), Consents::new());
        for step in &open {
            let name = step.workspace.clone();
            match may_approve(session, &who, &name).await?.and(preview.consent_to(step).map_err(str::to_owned)) {
                Ok(consent) => drop(consents.insert(name, consent)),
                Err(why) => drop(coverage.withheld.entry(name).or_insert(why)),
            }
        }
        open.retain(|step| !consents.contains_key(&step.workspace));
        coverage.withheld.retain(|name, _| !consents.contains_key(name));
        coverage.reviewed.get_or_insert(preview.id);
        given.extend((!consents.is_empty()).then_some((who, consents)));
    }
    if coverage.reviewed.is_none() {
        coverage.lack.get_or_insert("the preview that was approved has been retried or pruned".to_owned());
    }
    Ok(Approvals { given, coverage })
}

/// `occasion` tells this approval from their others.
pub async fn give(
    session: &Session<'_>,
    id: &RolloutId,
    who: Principal,
    consents: Consents,
    occasion: u64,
) -> Checked<()> {
    let job = session.job(&format!("approve {} {occasion}", who.id()));
    let decided =
        session.ledger.rollouts().decide(id, &Decision::Accept(consents), &Rights::unlimited(who), &job).await;
    Ok(refused(decided)?.map(drop).map_err(|refusal| refusal.message))
}

impl Approvals {
    pub async fn give_all(mut self, session: &Session<'_>, id: &RolloutId, occasion: u64) -> Result<Coverage> {
        for (who, consents) in self.given {
            self.coverage.lack = give(session, id, who, consents, occasion).await?.err().or(self.coverage.lack);
        }
        Ok(self.coverage)
    }
}

pub async fn give_to_merge(turn: &mut Turn<'_, '_>) -> Result<()> {
    let Some(deploy) = turn.record.deploys.last().filter(|deploy| deploy.coverage.is_none()) else { return Ok(()) };
    let coverage = match turn.session.rollout(deploy.attempt.rollout.as_ref()).await? {
        Some(rollout) => gather(turn, &rollout).await?.give_all(turn.session, &rollout.id, turn.pull.number).await?,
        None => Coverage::default(),
    };
    if let Some(deploy) = turn.record.deploys.last_mut() {
        deploy.coverage = Some(coverage);
    }
    turn.save().await
}
