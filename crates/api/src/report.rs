//! What policies have found, as plain text.

use furrow_shared::model::{Judgement, PolicyResult, RunId, Status};
use furrow_shared::text::plural;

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

pub fn of_policies(judgement: &Judgement, results: &[PolicyResult]) -> String {
    let overridden = judgement.r#override.as_ref().map(|it| format!("\nOverridden by {}: {}", it.by, it.reason));
    let (headline, versions, listing) =
        (judgement.headline(), judgement.versions(), listing(results, judgement.count()));
    format!("Policies: {headline}, by {versions}{listing}{}", overridden.unwrap_or_default())
}

/// What to say of a run, if a policy denies it.
pub fn denial(id: &RunId, status: Status, judgement: Option<&Judgement>) -> Option<String> {
    let judgement = judgement.filter(|judgement| judgement.is_denied())?;
    Some(match status {
        Status::Planned => judgement.denial(id),
        _ => format!("a policy denies run {id}: {}", judgement.gravest()),
    })
}
