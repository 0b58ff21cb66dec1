//! What policies have found, as Markdown.

use std::collections::BTreeMap;

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Judgement, PolicyLevel, PolicyResult};
use furrow_shared::text::plural;

use super::code;
use super::diff::one_line;
use crate::ChangesAnswer;

const LINE_BYTES: usize = 500;
pub const MOST_BYTES: usize = 12_000;

pub fn heading(judgement: &Judgement) -> String {
    let overridden = judgement
        .r#override
        .as_ref()
        .map(|it| format!(", and overridden by {}: {}", code(&it.by.to_string()), code(&it.reason)));
    format!(
        "#### Policies: {}\n\nJudged by {}{}",
        judgement.headline(),
        code(&judgement.versions()),
        overridden.unwrap_or_default()
    )
}

/// Each under its resource, the gravest first, in about so many bytes. Every line of the block starts with a sign.
pub fn results(results: &[PolicyResult], total: usize, bytes: usize) -> Option<String> {
    let line = |result: &PolicyResult| {
        let sign = match result.level {
            PolicyLevel::Warn => '#',
            PolicyLevel::Review => '!',
            PolicyLevel::Deny | PolicyLevel::Error => '-',
        };
        format!(
            "{sign} {}: {} ({})\n",
            result.level,
            one_line(&result.message, LINE_BYTES),
            one_line(&result.origin(), LINE_BYTES)
        )
    };
    let place = |address: Option<&str>| format!("@@ {} @@\n", one_line(address.unwrap_or("the plan"), LINE_BYTES));
    let mut used = 0;
    let fitting = results.iter().take_while(|result| {
        used += line(result).len() + place(result.address.as_deref()).len();
        used <= bytes
    });
    let shown = &results[..fitting.count()];
    let group = |(address, results): (_, Vec<_>)| place(address) + &String::from_iter(results.into_iter().map(line));
    let mut block = String::from_iter(PolicyResult::by_address(shown).into_iter().map(group));
    if total > shown.len() {
        block += &format!("# and {}\n", plural(total - shown.len(), "more result"));
    }
    (total > 0).then(|| format!("```diff\n{block}```"))
}

/// All that the plan names, each with a remark if a policy names it.
pub fn remarked(plan: &ChangesAnswer) -> Vec<PlannedChange> {
    let gravest =
        BTreeMap::from_iter(plan.policy_results.iter().rev().filter_map(|it| Some((it.address.as_ref()?, it.level))));
    let remark = |change: &PlannedChange| {
        let verdict = gravest.get(&change.address).map(|level| format!("policy: {level}"));
        let reasons = Vec::from_iter(change.reason.clone().into_iter().chain(verdict));
        PlannedChange { reason: Some(reasons.join("; ")).filter(|it| !it.is_empty()), ..change.clone() }
    };
    plan.changes.iter().chain(&plan.others).map(remark).collect()
}
