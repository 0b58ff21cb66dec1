//! `furrow policy try`. It evaluates on this machine, and stores nothing.

use anyhow::Result;
use furrow_api::report::listing;
use furrow_api::{RunView, op};
use furrow_policy::{Evaluator, Sandbox, Source};
use furrow_shared::model::{Judgement, Mode, Pattern, PolicyName, PolicyResult, PolicyStatus, RunId, WorkspaceName};
use furrow_shared::text::plural;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::global::Global;
use crate::home::{Home, is_not_found};
use crate::terminal::{note, print, print_json};

const AT_ONCE: usize = 2;

#[derive(Serialize)]
struct Tried {
    run: RunId,
    workspace: WorkspaceName,
    status: PolicyStatus,
    results: Vec<PolicyResult>,
    #[serde(skip)]
    headline: String,
}

/// Nothing for a plan that has no JSON.
async fn judge(home: &Home, source: &Source, name: &PolicyName, run: RunView) -> Result<Option<Tried>> {
    let (plan, facts) = match home.plan_json(&run.id).await {
        Err(error) if is_not_found(&error) => return Ok(None),
        other => other?,
    };
    let findings = Sandbox.judge(source, &facts, plan.as_bytes(), Instant::now() + Sandbox.time()).await;
    let mut results = furrow_policy::results(name, false, findings);
    let judgement = Judgement::new(&[], &mut results);
    Ok(Some(Tried {
        run: run.id,
        workspace: run.workspace,
        status: judgement.status,
        results,
        headline: judgement.headline(),
    }))
}

pub async fn run(global: &Global, on: &Pattern, source: &Source, count: usize) -> Result<()> {
    let (home, name) = (Home::open(global).await?, "tried".parse()?);
    let is_wanted = |run: &RunView| run.plan.is_some() && run.mode != Mode::Drift && on.matches(&run.workspace);
    let request = op::Runs { workspace: on.as_str().parse().ok(), after: None };
    let runs = home.list(request, count, |page| page.runs.into_iter().filter(is_wanted)).await?;
    let judged = stream::iter(runs.into_iter().take(count)).map(|run| judge(&home, source, &name, run));
    let judged: Vec<_> = judged.buffered(AT_ONCE).try_collect().await?;
    if let without @ 1.. = judged.iter().filter(|tried| tried.is_none()).count() {
        note(format!("Left out {} stored without JSON", plural(without, "older plan")));
    }
    let tried = Vec::from_iter(judged.into_iter().flatten());
    let [blocked, reviewed] =
        [PolicyStatus::Denied, PolicyStatus::Review].map(|it| tried.iter().filter(|run| run.status == it).count());
    if global.json {
        return print_json(&json!({"runs": tried, "blocked": blocked}));
    }
    for Tried { run, results, headline, .. } in tried.iter().filter(|tried| !tried.results.is_empty()) {
        print(format!("Run {run}: {headline}{}\n", listing(results, results.len())))?;
    }
    print(format!(
        "Of {}, it would have blocked {blocked}, and asked for a review of {reviewed}",
        plural(tried.len(), "plan")
    ))
}
