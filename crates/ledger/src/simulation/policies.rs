//! Policies that change while runs are under way. The verdict of a set depends only on its text and the run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use furrow_policy::{Evaluator, Finding, PolicyError, Source};
use furrow_shared::digest::sha256;
use furrow_shared::model::{Actor, PolicyInput, PolicyLevel, Run, RunFacts, RunId, Status};
use furrow_store::Bucket;
use tokio::time::Instant;

use super::people::caller;
use super::process::Process;
use super::worker::Session;
use super::world::{chance, count, number, pause, world};
use crate::tests::anyone;
use crate::{Ledger, NewPolicySet, Result, layout};

/// What people have done, apart from anything that the ledger says.
#[derive(Default)]
pub struct Policies {
    /// The texts of the sets that are not advisory, by their digests.
    mandatory: BTreeMap<String, String>,
    overrides: BTreeSet<RunId>,
}

fn verdict(text: &str, run: &str) -> Option<PolicyLevel> {
    match sha256(format!("{text} {run}").as_bytes()).as_bytes()[0] {
        b'0'..=b'2' => Some(PolicyLevel::Deny),
        b'3' => Some(PolicyLevel::Error),
        b'4'..=b'6' => Some(PolicyLevel::Review),
        b'7' => Some(PolicyLevel::Warn),
        _ => None,
    }
}

#[async_trait]
impl Evaluator for Process {
    fn time(&self) -> Duration {
        Duration::ZERO
    }

    async fn judge(
        &self,
        source: &Source,
        facts: &RunFacts,
        _: &[u8],
        _: Instant,
    ) -> furrow_policy::Result<Vec<Finding>> {
        pause(1..3000).await;
        let text = &source.files["p.rego"];
        match verdict(text, &facts.run) {
            Some(PolicyLevel::Error) => Err(PolicyError(text.clone())),
            level => Ok(Vec::from_iter(level.map(|level| Finding {
                level,
                rule: String::new(),
                message: text.clone(),
                address: None,
            }))),
        }
    }
}

/// Pushes or deletes one of two sets.
pub async fn change(ledger: Ledger) -> Result<()> {
    let name = ["a", "b"][fastrand::usize(..2)].parse()?;
    if chance(20) {
        return ledger.policies().delete(&name, &anyone()).await.map(drop);
    }
    let (text, advisory) = (number().to_string(), chance(15));
    let files = BTreeMap::from([("p.rego".to_owned(), text.clone())]);
    if !advisory {
        world(|world| world.policies.mandatory.insert(sha256(serde_json::json!(files).to_string().as_bytes()), text));
    }
    let set = NewPolicySet { name, on: Default::default(), advisory, input: PolicyInput::Conftest, files, rules: 1 };
    ledger.policies().push(set, &anyone()).await.map(drop)
}

/// As a real plan does. One that is lost must block the run.
pub async fn store_json(session: &Session) -> Result<()> {
    let key = layout::plan_json(&session.lease.run.id, session.lease.fence());
    if world(|world| world.policies.mandatory.is_empty()) && chance(80) {
        return Ok(());
    }
    Ok(session.lease.port.objects().put(Bucket::State, &key, Vec::new()).await?)
}

/// So that each denied plan comes to an end.
pub async fn attend(ledger: &Ledger, run: &Run) {
    if run.status == Status::Planned && run.is_denied() {
        count("denied plan");
        if chance(30) {
            world(|world| world.policies.overrides.insert(run.id.clone()));
            let _ = ledger.policies().r#override(&run.id, "because", &anyone(), &caller()).await;
        }
    }
}

/// The texts in force now. It looks straight at the records, where no fault reaches.
pub fn in_force() -> BTreeSet<String> {
    world(|world| {
        let records = world.records.values().filter(|record| record.key.partition == layout::POLICIES);
        let live = Vec::from_iter(records.filter(|record| record.body.contains(r#""is_deleted":false"#)));
        let texts =
            world.policies.mandatory.iter().filter(|(digest, _)| live.iter().any(|it| it.body.contains(*digest)));
        texts.map(|(_, text)| text.clone()).collect()
    })
}

/// `before` was in force when the runner asked to begin. A set that came or went meanwhile may count or not.
pub fn check_apply(run: &Run, before: &BTreeSet<String>) {
    let approver = run.step(Status::Approved).and_then(|step| step.by.as_ref());
    for text in before.intersection(&in_force()) {
        match verdict(text, run.id.as_str()) {
            Some(PolicyLevel::Deny | PolicyLevel::Error) => {
                assert!(
                    world(|world| world.policies.overrides.contains(&run.id)),
                    "the denied plan of {} was applied",
                    run.id
                );
                count("overridden plan applied");
            }
            Some(PolicyLevel::Review) => {
                assert!(
                    !matches!(approver, Some(Actor::Setting(_))),
                    "a setting approved {}, which needs a person",
                    run.id
                );
                count("reviewed plan applied");
            }
            _ => {}
        }
    }
}

pub fn count_late_denial(run: &Run) {
    if run.status == Status::Stale && run.error.as_ref().is_some_and(|why| why.contains("policies changed")) {
        count("approval voided by a policy");
    }
}
