//! What people and their pipelines ask for.

use std::collections::BTreeMap;

use furrow_shared::model::{
    Edit, InstanceRequest, Mode, Notice, Options, Phase, Principal, Recovery, ReleaseName, RunId, Status,
};
use furrow_shared::rules::{Caller, Intent, Verdict};
use serde_json::json;

use super::post::{self, Letter};
use super::witness::Submission;
use super::world::{chance, count, elapsed, number, timestamp, witness, workspace};
use crate::{Ledger, Result};

pub fn caller() -> Caller {
    caller_named("someone")
}

fn caller_named(name: &str) -> Caller {
    crate::direct_caller(
        &Principal::named(name),
        Some(format!("call-{}", number()).parse().unwrap()),
        &serde_json::Value::Null,
    )
    .unwrap()
}

fn send_job(phase: Phase, mut job: serde_json::Value) {
    let id = format!("job-{}", number());
    witness(|witness| witness.jobs.push(id.parse().unwrap()));
    (job["id"], job["workspace"]) = (json!(id), json!(workspace()));
    post::send(post::message(phase, job.to_string()));
}

pub async fn configure(ledger: &Ledger, pairs: &[(&str, &dyn ToString)]) -> Result<()> {
    let pairs: BTreeMap<_, _> = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    ledger.workspaces().configure(&workspace(), &pairs, &crate::tests::anyone()).await.map(drop)
}

/// Submits a new release by upload, job or direct call. The witness knows each submission by its release.
pub async fn submit(ledger: Ledger) -> Result<()> {
    let release: ReleaseName = format!("v{}", number()).parse()?;
    let tell = |submission| witness(|witness| witness.submissions.insert(release.clone(), submission));
    if chance(40) {
        let key = format!("{}/{release}.zip", workspace());
        tell(Submission::sent(Mode::Deploy, elapsed()));
        post::send(Letter::Upload(Notice { key, version: None, at: timestamp(elapsed()), uploader: "ci".into() }));
        return Ok(());
    }
    post::publish(&ledger, &release).await?;
    let mode = [Mode::Deploy, Mode::Deploy, Mode::Deploy, Mode::Destroy, Mode::Preview][fastrand::usize(..5)];
    if fastrand::bool() {
        tell(Submission::sent(mode, elapsed()));
        send_job(Phase::Plan, json!({"action": "plan", "release": release, "mode": mode}));
        return Ok(());
    }
    let intent = Intent { mode, release: Some(release.clone()), manual: chance(30), ..Intent::default() };
    tell(Submission::called(mode, intent.manual, elapsed()));
    ledger.runs().submit(&workspace(), &intent, &caller()).await?;
    let now = elapsed();
    witness(|witness| witness.answered(&release, now));
    Ok(())
}

/// Submits previews that are as large as any may be, until no more are taken.
pub async fn flood(ledger: Ledger) -> Result<()> {
    let target = vec![format!("a.b[{}]", "\"".repeat(4000))];
    loop {
        let release: ReleaseName = format!("v{}", number()).parse()?;
        let submission = Submission::called(Mode::Preview, false, elapsed());
        witness(|witness| witness.submissions.insert(release.clone(), submission));
        post::publish(&ledger, &release).await?;
        let options = Options { target: target.clone(), ..Options::default() };
        let intent = Intent { mode: Mode::Preview, release: Some(release), options, ..Intent::default() };
        ledger.runs().submit(&workspace(), &intent, &caller()).await.inspect_err(|error| {
            if error.to_string().contains("waiting already") {
                count("too many previews");
            }
        })?;
    }
}

/// What only the newer release can do, or do safely.
pub async fn administer(ledger: Ledger) -> Result<()> {
    match fastrand::u32(..10) {
        0..5 => {
            let who = format!("requester-{}", number());
            let spec = json!({"Properties": {"type": "terraform_data", "value": {"input": "x"}}, "Tags": {"by": who}});
            ledger.instances().request(&workspace(), &InstanceRequest::Provision { spec }, &caller_named(&who)).await?;
        }
        5..7 => drop(
            ledger.runs().submit(&workspace(), &Intent { mode: Mode::Drift, ..Intent::default() }, &caller()).await?,
        ),
        7 => configure(&ledger, &[("var.region", &number())]).await.inspect_err(|error| {
            if error.to_string().contains("before furrow was upgraded") {
                count("change refused for an older worker");
            }
        })?,
        _ => ledger.workspaces().delete(&workspace()).await.inspect(|()| count("deletion"))?,
    }
    Ok(())
}

/// Looks at the workspace once. Only a person who `meddles` ends runs, so that doing so hides no stuck run.
pub async fn attend(ledger: Ledger, meddles: bool, is_diligent: bool) -> Result<()> {
    let mut found = ledger.workspaces().get(&workspace()).await?;
    ledger.speculative().show_in(std::slice::from_mut(&mut found)).await?;
    for run in &found.open_runs {
        super::policies::attend(&ledger, run).await;
        match fastrand::u32(..100) {
            0..3 if meddles => decide(&ledger, &run.id, Verdict::Abort).await?,
            3..7 if meddles => decide(&ledger, &run.id, Verdict::Cancel).await?,
            7..9 if meddles => decide(&ledger, &run.id, Verdict::Approve).await?,
            9..20 if meddles => decide(&ledger, &run.id, Verdict::ApproveIfEmpty).await?,
            20.. if run.status == Status::Planned && is_diligent && found.hold.is_none() => {
                decide(&ledger, &run.id, Verdict::Approve).await?;
            }
            _ => {}
        }
    }
    if meddles && chance(20) {
        for run in ledger.runs().of(&workspace(), None, 2).await?.iter().filter(|run| run.status == Status::NoChanges) {
            count("approval after no changes");
            decide(&ledger, &run.id, Verdict::Approve).await?;
        }
    }
    let is_being_edited = found.open_runs.iter().any(|run| run.mode == Mode::State);
    if !is_being_edited && (found.hold.is_some() && chance(60) || meddles && chance(3)) {
        ledger
            .runs()
            .submit_edit(&workspace(), &Edit::Recover(Recovery::default()), Intent::default(), &caller())
            .await?;
    }
    if found.settings.paused || meddles && chance(3) {
        count("pause");
        configure(&ledger, &[("paused", &!found.settings.paused)]).await?;
    }
    Ok(())
}

async fn decide(ledger: &Ledger, run: &RunId, verdict: Verdict) -> Result<()> {
    witness(|witness| witness.verdicts.push((run.clone(), verdict)));
    if matches!(verdict, Verdict::Approve | Verdict::Abort) && fastrand::bool() {
        let action = if verdict == Verdict::Approve { "apply" } else { "abort" };
        send_job(Phase::Apply, json!({"action": action, "run": run}));
        return Ok(());
    }
    ledger.runs().decide(run, verdict, &caller()).await?;
    if verdict == Verdict::Abort {
        witness(|witness| witness.aborts.insert(run.clone()));
    }
    Ok(())
}
