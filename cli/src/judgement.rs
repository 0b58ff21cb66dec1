//! What policies have found, as text.

use anyhow::Result;
use furrow_api::RunView;
use furrow_api::op::{self, RunPage};
use furrow_shared::model::{PolicyResult, Status};
use furrow_shared::text::plural;

use crate::home::Home;

/// Each under its resource. `total` counts those that are not given too.
pub fn listing(results: &[PolicyResult], total: usize) -> String {
    let mut text = String::new();
    for (address, results) in PolicyResult::by_address(results) {
        text += &format!("\n  {}", address.unwrap_or("the plan"));
        for result in results {
            let message = result.message.trim().replace('\n', "\n      ");
            text += &format!("\n    {}: {message} ({})", result.level, result.origin());
        }
    }
    if total > results.len() {
        text += &format!("\n  and {}", plural(total - results.len(), "more result"));
    }
    text
}

/// Nothing where no policy is in force.
pub async fn report(home: &Home, run: &RunView) -> Result<Option<String>> {
    let Some(judgement) = &run.policy else { return Ok(None) };
    let results = match judgement.count() > judgement.results.len() {
        true => home.call(op::Changes(RunPage::first(&run.id))).await?.policy_results,
        false => judgement.results.clone(),
    };
    let overridden = judgement.r#override.as_ref().map(|it| format!("\nOverridden by {}: {}", it.by, it.reason));
    let (headline, versions, listing) =
        (judgement.headline(), judgement.versions(), listing(&results, judgement.count()));
    Ok(Some(format!("Policies: {headline}, by {versions}{listing}{}", overridden.unwrap_or_default())))
}

/// What to say of a run that a policy denies.
pub fn denial(run: &RunView) -> Option<String> {
    let (id, judgement) = (&run.id, run.policy.as_ref().filter(|judgement| judgement.is_denied())?);
    Some(match run.status {
        Status::Planned => judgement.denial(id),
        _ => format!("a policy denies run {id}: {}", judgement.gravest()),
    })
}
