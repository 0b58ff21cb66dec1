//! Carries what reviewers have approved over to the rollout that applies it.

use std::collections::BTreeMap;

use furrow_ledger::{Decision, refused};
use furrow_shared::model::{
    Consent, Coverage, ForgeUser, Principal, Rights, Rollout, RolloutId, RunId, Shown, WorkspaceName,
};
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

/// The merged pull requests of one author that nobody has approved, by the workspaces where they are not applied yet. Every
/// later plan there has their changes too.
pub struct Unreviewed(BTreeMap<WorkspaceName, u64>);

impl Unreviewed {
    pub async fn of(session: &Session<'_>, author: &ForgeUser) -> Result<Self> {
        let mut found = BTreeMap::new();
        for (deploy, number) in
            session.tracking.deploys.iter().flat_map(|it| it.pulls.iter().map(move |number| (it, number)))
        {
            let record = session.record(*number).await?.unwrap_or_default();
            let coverage = record.deploys.last().and_then(|merge| merge.coverage.as_ref());
            if record.author.id != author.id || coverage.is_some_and(|coverage| coverage.lack.is_none()) {
                continue;
            }
            let Some(rollout) = session.rollout(Some(&deploy.rollout)).await? else { continue };
            let open = rollout.steps.iter().zip(rollout.progress()).filter(|(_, progress)| !progress.is_done());
            for name in open.map(|(step, _)| &step.workspace) {
                let (last_apply, merged) =
                    (session.ledger.workspaces().any(name).await?.last_apply, RunId::new(name, rollout.at, ""));
                let is_its_own =
                    record.preview.as_ref().is_none_or(|it| it.problem.is_some() || it.workspaces.contains(name));
                if is_its_own && last_apply.is_none_or(|run| run.time() < merged.time()) {
                    found.insert(name.clone(), *number);
                }
            }
        }
        Ok(Self(found))
    }

    /// Whether that author may approve a plan there.
    pub async fn allow(&self, session: &Session<'_>, who: &Principal, name: &WorkspaceName) -> Checked<()> {
        if let Some(number) = self.0.get(name) {
            return Ok(Err(format!(
                "{} wrote pull request {number}, which is in this plan and has had no approval",
                who.actor()
            )));
        }
        let settings = session.ledger.workspaces().any(name).await?.settings;
        Ok(who.may_approve(&settings, &Default::default()).map_err(|refusal| refusal.message))
    }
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
        let own = Unreviewed::of(session, &review.by).await?;
        for step in &open {
            let name = step.workspace.clone();
            match own.allow(session, &who, &name).await?.and(preview.consent_to(step).map_err(str::to_owned)) {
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
