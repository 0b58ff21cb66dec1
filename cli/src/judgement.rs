//! What policies have found of a run.

use anyhow::Result;
use furrow_api::op::{self, RunPage};
use furrow_api::{RunView, report};

use crate::home::Home;

/// Nothing where no policy is in force.
pub async fn report(home: &Home, run: &RunView) -> Result<Option<String>> {
    let Some(judgement) = &run.policy else { return Ok(None) };
    let results = match judgement.count() > judgement.results.len() {
        true => home.call(op::Changes(RunPage::first(&run.id))).await?.policy_results,
        false => judgement.results.clone(),
    };
    Ok(Some(report::of_policies(judgement, &results)))
}

pub fn denial(run: &RunView) -> Option<String> {
    report::denial(&run.id, run.status, run.policy.as_deref())
}
