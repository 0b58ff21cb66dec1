//! Policy sets, and judging plans by them. Every way to an apply passes here: when the plan is handed in, when it is
//! approved, and once more when its apply is about to begin.

use furrow_policy::{Files, PolicyError, Source};
use furrow_shared::digest::sha256;
use furrow_shared::model::{
    Event, EventType, Judgement, Mode, Pattern, PolicyInput, PolicyName, PolicyResult, PolicySet, Rights, Role, Run,
    RunFacts, RunId, Status, WorkspaceName,
};
use furrow_shared::refusal::Refusal;
use furrow_shared::rules::Caller;
use furrow_store::{Bucket, Expect};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::layout::{self, NO_LIMIT, put};
use crate::ledger::Policies;
use crate::outbox::{audit_event, audit_record};
use crate::transaction::Transaction;
use crate::{Result, Views};

/// A run lists those that judged it.
const MOST_SETS: usize = 200;
const AT_ONCE: usize = 2;
/// They fit in one answer, beside a page of changes.
const STORED_RESULTS: usize = 1000;

/// A deleted set keeps its record, so that no version is used twice.
#[derive(Serialize, Deserialize)]
struct Stored {
    set: PolicySet,
    is_deleted: bool,
}

/// A set that has been checked.
pub struct NewPolicySet {
    pub name: PolicyName,
    pub on: Pattern,
    pub advisory: bool,
    pub input: PolicyInput,
    pub files: Files,
    pub rules: usize,
}

impl Policies<'_> {
    /// By name.
    pub async fn all(self) -> Result<Vec<PolicySet>> {
        let stored: Vec<Stored> = self.ledger.read_values(&layout::ascending(layout::POLICIES, None, NO_LIMIT)).await?;
        Ok(stored.into_iter().filter(|stored| !stored.is_deleted).map(|stored| stored.set).collect())
    }

    pub async fn in_force(self, workspace: &WorkspaceName) -> Result<Vec<PolicySet>> {
        Ok(self.all().await?.into_iter().filter(|set| set.on.matches(workspace)).collect())
    }

    /// With what a write of it must expect. Only an administrator of all its workspaces may change a set.
    async fn to_change(self, name: &PolicyName, rights: &Rights) -> Result<(Option<Stored>, Expect)> {
        let Some(record) = self.ledger.store.records.get(&layout::policy(name)).await? else {
            return Ok((None, Expect::Absent));
        };
        let stored: Stored = layout::decode(name.as_str(), record.body.as_bytes())?;
        if !stored.is_deleted && !rights.has(Role::Administrator, &stored.set.on) {
            let why = format!(
                "the set `{name}` is in force where {} is no administrator; choose another name",
                rights.who.actor()
            );
            return Err(Refusal::forbidden(why).into());
        }
        Ok((Some(stored), Expect::Revision(record.revision)))
    }

    async fn write(self, stored: &Stored, expect: Expect, action: &str, rights: &Rights) -> Result<()> {
        let (audit, PolicySet { name, version, on, advisory, .. }) = (self.ledger.audit(), &stored.set);
        let subject = format!("{name} v{version}{}", if *advisory { " advisory" } else { "" });
        let entry = audit.entry(&rights.who, action, on.clone(), &subject);
        audit.write(vec![put(layout::policy(name), stored, expect)?], entry, EventType::Policy).await
    }

    /// Returns the set in force, and whether that is a new version.
    pub async fn push(self, new: NewPolicySet, rights: &Rights) -> Result<(PolicySet, bool)> {
        let NewPolicySet { name, on, advisory, input, files, rules } = new;
        let sha256 = sha256(serde_json::json!(files).to_string().as_bytes());
        let (earlier, expect) = self.to_change(&name, rights).await?;
        match earlier.as_ref().filter(|earlier| !earlier.is_deleted).map(|earlier| &earlier.set) {
            Some(set) if (&set.sha256, &set.on, set.advisory, set.input) == (&sha256, &on, advisory, input) => {
                return Ok((set.clone(), false));
            }
            None if self.all().await?.len() >= MOST_SETS => {
                return Err(Refusal::conflict(format!(
                    "there are {MOST_SETS} policy sets already; delete or merge some"
                ))
                .into());
            }
            _ => {}
        }
        let (version, pushed_by, pushed_at) =
            (earlier.map_or(0, |it| it.set.version) + 1, rights.who.actor(), self.ledger.now());
        let set = PolicySet { name, version, on, advisory, input, sha256, rules, pushed_by, pushed_at };
        self.ledger.views().write(&layout::policy_files(&set), &files).await?;
        let stored = Stored { set, is_deleted: false };
        self.write(&stored, expect, "push-policy", rights).await.map(|()| (stored.set, true))
    }

    pub async fn delete(self, name: &PolicyName, rights: &Rights) -> Result<PolicySet> {
        let (Some(Stored { set, is_deleted: false }), expect) = self.to_change(name, rights).await? else {
            return Err(Refusal::not_found(format!(
                "there is no policy set `{name}`; `furrow policy list` shows them"
            ))
            .into());
        };
        let stored = Stored { set, is_deleted: true };
        self.write(&stored, expect, "delete-policy", rights).await.map(|()| stored.set)
    }

    /// What `sets` make of the run's plan. They are evaluated only if they have not judged it yet.
    pub(crate) async fn judge(self, run: &Run, sets: &[PolicySet]) -> Result<Option<Judgement>> {
        let Some(plan) = run.plan.as_ref().filter(|_| !sets.is_empty() && run.mode != Mode::Drift) else {
            return Ok(None);
        };
        if let Some(earlier) = run.policy.as_deref().filter(|earlier| earlier.is_current(sets)) {
            return Ok(Some(earlier.clone()));
        }
        let json = self.ledger.objects().get(Bucket::State, &layout::plan_json(&run.id, plan.fence)).await?;
        let (facts, until) = (RunFacts::of(run), Instant::now() + self.ledger.evaluator.time());
        // Advisory ones come last, so that they cannot use up the time of the others.
        let mut ordered = Vec::from_iter(sets);
        ordered.sort_by_key(|set| set.advisory);
        let evaluations =
            Vec::from_iter(ordered.into_iter().map(|set| self.evaluate(set, &facts, json.as_deref(), until)));
        let mut results: Vec<_> = stream::iter(evaluations).buffer_unordered(AT_ONCE).try_concat().await?;
        results.sort_by(|one, other| one.set.cmp(&other.set));
        let judgement = Judgement::new(sets, &mut results);
        if results.len() > judgement.results.len() {
            results.truncate(STORED_RESULTS);
            self.ledger.views().write(&layout::policy_results(&run.id, &judgement.results_sha256), &results).await?;
        }
        Ok(Some(judgement))
    }

    async fn evaluate(
        self,
        set: &PolicySet,
        facts: &RunFacts,
        plan: Option<&[u8]>,
        until: Instant,
    ) -> Result<Vec<PolicyResult>> {
        let findings = match (self.ledger.views().optional(&layout::policy_files(set)).await?, plan) {
            (None, _) => Err(PolicyError("its files are missing; delete it, and push it again".to_owned())),
            (_, None) => Err(PolicyError("this plan was stored without its JSON; plan again".to_owned())),
            (Some(files), Some(plan)) => {
                self.ledger.evaluator.judge(&Source { files, input: set.input }, facts, plan, until).await
            }
        };
        Ok(furrow_policy::results(&set.name, set.advisory, findings))
    }

    /// Judges a waiting plan again if the sets have changed. That is stored, whatever is decided next.
    pub(crate) async fn bring_up_to_date(self, run: &Run) -> Result<()> {
        if run.status != Status::Planned {
            return Ok(());
        }
        let fresh = self.judge(run, &self.in_force(&run.workspace).await?).await?;
        if fresh.as_ref() == run.policy.as_deref() {
            return Ok(());
        }
        let record = |change: &mut Transaction| {
            change.record_judgement(&run.id, fresh.clone());
            announce(change, &run.id);
            Ok(())
        };
        self.ledger.change(&run.workspace, record).await
    }

    /// It does not approve the plan.
    pub async fn r#override(self, id: &RunId, reason: &str, rights: &Rights, caller: &Caller) -> Result<RunId> {
        let known = self.ledger.runs().get(id).await?;
        self.bring_up_to_date(&known).await?;
        let now = self.ledger.runs().get(id).await?;
        let denials = |run: &Run| run.policy.as_ref().map(|judgement| judgement.denials_sha256.clone());
        if now.is_denied() && denials(&now) != denials(&known) {
            let why = format!("the policies have changed, and deny run {id} for other reasons now; read it again");
            return Err(Refusal::conflict(why).into());
        }
        let allow = |change: &mut Transaction| {
            change.override_policies(&known, reason, rights)?;
            let subject = format!("{id}: {}", reason.trim());
            let entry = self.ledger.audit().entry(&rights.who, "override-policy", (&known.workspace).into(), &subject);
            change.writes.push(audit_record(&entry)?);
            change.events.push(audit_event(EventType::Policy, entry));
            announce(change, id);
            Ok(id.clone())
        };
        self.ledger.once_reading((&known.workspace).into(), caller, allow).await
    }
}

fn announce(change: &mut Transaction, id: &RunId) {
    let event = change.workspace.open_run(id).and_then(|run| Event::of_judgement(run, &layout::random_id()));
    change.events.extend(event);
}

impl Views<'_> {
    /// The gravest first.
    pub async fn policy_results(self, run: &Run) -> Result<Vec<PolicyResult>> {
        match run.policy.as_deref() {
            Some(it) if it.count() > it.results.len() => {
                self.read(&layout::policy_results(&run.id, &it.results_sha256)).await
            }
            all_or_none => Ok(all_or_none.map(|judgement| judgement.results.clone()).unwrap_or_default()),
        }
    }
}
