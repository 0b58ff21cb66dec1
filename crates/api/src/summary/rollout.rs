//! A whole rollout as one comment.

use furrow_shared::model::Status;
use furrow_shared::text::plural;

use super::{CLOSING_BYTES, COMMENT_BYTES, block, code, diff, policy};
use crate::answers::ChangesAnswer;
use crate::views::{RolloutView, StepView};

/// `plans` has the changes of each step.
pub fn comment(rollout: &RolloutView, plans: &[ChangesAnswer]) -> String {
    let RolloutView { id, mode, status, steps, .. } = rollout;
    let facts = rollout.provenance.iter().flat_map(|from| from.shown());
    let facts = facts.map(|(name, value)| format!(" · {name} {}", code(&value)));
    let opening = vec![
        format!("<!-- furrow rollout -->\n### Rollout ({mode}) of {}: {status}", plural(steps.len(), "workspace")),
        format!("`{id}` by {}{}", code(&rollout.by.to_string()), String::from_iter(facts)),
    ];
    let closing =
        (*status == Status::Planned).then(|| format!("To apply these plans in order: `furrow rollout approve {id}`"));
    between(opening, rollout, plans, Vec::from_iter(closing))
}

/// Puts as much of the plans between two lists of blocks as a comment has room for.
pub fn between(
    mut blocks: Vec<String>,
    rollout: &RolloutView,
    plans: &[ChangesAnswer],
    closing: Vec<String>,
) -> String {
    let RolloutView { id, steps, .. } = rollout;
    let destroyed = |step: &StepView| step.changes.map_or(0, |changes| changes.destroy);
    if let count @ 1.. = steps.iter().map(destroyed).sum::<u64>() {
        blocks.push(format!("> [!CAUTION]\n> These plans destroy {}.", plural(count, "resource")));
    }
    let row = |step: &StepView| {
        let objection = step.objection().map(|words| format!(", and **{words}**")).unwrap_or_default();
        format!("\n| `{}` | {}{objection} | {} |", step.workspace, step.progress, step.changes_in_words())
    };
    blocks.push(format!("| Workspace | Status | Changes |\n|---|---|---|{}", String::from_iter(steps.iter().map(row))));

    // The room goes first to the plans that destroy.
    let mut room = COMMENT_BYTES
        .saturating_sub(blocks.iter().chain(&closing).map(|block| block.len() + 2).sum::<usize>() + CLOSING_BYTES);
    let mut order = Vec::from_iter(steps.iter().zip(plans).enumerate());
    order.retain(|(_, (step, _))| step.has_report() || step.remark.is_some());
    order.sort_by_key(|(_, (step, _))| destroyed(step) == 0);
    let (mut sections, mut is_cut) = (Vec::new(), false);
    for (done, (position, (step, plan))) in order.iter().enumerate() {
        let mut section = vec![format!("### `{}`", step.workspace)];
        section.extend(step.remark.as_deref().map(|text| if text.contains('\n') { block(text) } else { code(text) }));
        let share = room / (order.len() - done).min(4);
        section.extend(policy::results(
            &plan.policy_results,
            plan.policy_results.len(),
            policy::MOST_BYTES.min(share / 3),
        ));
        let listing = diff::list(&policy::remarked(plan), share.saturating_sub(section.concat().len() + 8));
        section.extend(listing.sections);
        let section = section.join("\n\n");
        is_cut |= !listing.left_out.is_empty() || section.len() + 2 > room;
        if let Some(rest) = room.checked_sub(section.len() + 2) {
            room = rest;
            sections.push((*position, section));
        }
    }
    sections.sort();
    blocks.extend(sections.into_iter().map(|(_, section)| section));
    if is_cut {
        blocks.push(format!("**Some changes are left out for length.** `furrow rollout show {id}` has them all."));
    }
    blocks.extend(closing);
    blocks.join("\n\n")
}
