//! What furrow says on a forge. Text from a source, a branch's name or a cloud appears only as code.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::summary::{code, message, rollout::between};
use furrow_api::{ChangesAnswer, RolloutView};
use furrow_forge::{CommitStatus, State};
use furrow_shared::digest::sha256;
use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::model::{Attempt, Commit, PolicyStatus, PullDeploy, Rollout, Status, WorkspaceName};
use furrow_shared::text::plural;

const MOST_DIFFERENCES: usize = 10;

type Rest = Option<(RolloutView, Vec<ChangesAnswer>)>;

/// Equal for as long as there is nothing new to say of it.
pub fn state_of(rollout: &Rollout) -> String {
    match rollout.status().is_at_rest() {
        true => sha256(serde_json::json!(RolloutView::from(rollout.clone())).to_string().as_bytes()),
        false => "working".to_owned(),
    }
}

fn totals(view: &RolloutView) -> String {
    let all = || view.steps.iter().filter_map(|step| step.changes);
    let [add, change, destroy] =
        [all().map(|it| it.add).sum::<u64>(), all().map(|it| it.change).sum(), all().map(|it| it.destroy).sum()];
    format!("{add} to add, {change} to change, {destroy} to destroy")
}

/// It holds no text of a user's, because a status is plain in some forges and not in others.
pub fn status(rollout: Option<&Rollout>, has_problem: bool) -> CommitStatus {
    let unplanned = "Not all could be planned. For the default branch, `furrow repo list` says why";
    let Some(view) = rollout.cloned().map(RolloutView::from) else {
        let (state, text) =
            if has_problem { (State::Failure, unplanned) } else { (State::Success, "No workspace is affected") };
        return CommitStatus { state, description: text.to_owned() };
    };
    let (id, count) = (&view.id, plural(view.steps.len(), "workspace"));
    let is_denied = view.steps.iter().any(|step| step.policy == Some(PolicyStatus::Denied));
    let (state, description) = match view.status {
        status if !status.is_at_rest() => (State::Pending, format!("Working on {count} ({id})")),
        Status::Superseded => (State::Success, format!("A later deploy has taken the place of {id}")),
        status if !status.is_success() => {
            let first =
                view.steps.iter().find(|step| step.progress.is_stopped()).map_or("", |step| step.workspace.as_str());
            (State::Failure, format!("{first}: {status} ({id})"))
        }
        _ if has_problem => (State::Failure, unplanned.to_owned()),
        Status::Planned | Status::Previewed if is_denied => (State::Failure, format!("A policy denies a plan of {id}")),
        Status::Planned => (State::Pending, format!("{id} waits for approval")),
        Status::Previewed => (State::Success, format!("{}, in {count}", totals(&view))),
        Status::Applied => (State::Success, format!("Applied {id}")),
        _ => (State::Success, format!("No changes in {count}")),
    };
    CommitStatus { state, description }
}

fn compose(mut blocks: Vec<String>, attempt: &Attempt, rest: Rest, closing: Option<String>) -> String {
    blocks.extend(attempt.problem.iter().map(|problem| message("Not planned", problem)));
    blocks.extend((!attempt.notes.is_empty()).then(|| message("Notes", &attempt.notes.join("\n"))));
    match rest {
        Some((view, plans)) => between(blocks, &view, &plans, Vec::from_iter(closing)),
        None => blocks.join("\n\n"),
    }
}

fn title(noun: &str, attempt: &Attempt, rest: &Rest) -> String {
    let outcome = match rest.as_ref().map(|(view, _)| (view.status, view)) {
        Some((Status::Previewed, view)) => totals(view),
        Some((Status::Planned, _)) => "waits for approval".to_owned(),
        Some((status, _)) => status.to_string().replace('_', " "),
        None if attempt.rollout.is_some() => "under way".to_owned(),
        None if attempt.problem.is_some() => return format!("### {noun}: failed"),
        None => return format!("### {noun}: no workspace is affected"),
    };
    format!("### {noun} of {}: {outcome}", plural(attempt.workspaces.len(), "workspace"))
}

/// `page` is its rollout's, in the shared dashboard.
fn facts(attempt: &Attempt, page: Option<String>, more: &str) -> String {
    let named = |id| page.map_or_else(|| format!(" · `{id}`"), |page| format!(" · [`{id}`]({page})"));
    let rollout = attempt.rollout.as_ref().map(named).unwrap_or_default();
    format!("Commit `{}`{more}{rollout}", attempt.commit.short())
}

pub fn caveat(is_retargeted: bool, was_altered: bool) -> Option<&'static str> {
    let retargeted = "**This pull request is aimed at another branch now, so its merge deploys nothing.**";
    let altered = "**Someone edited this comment, and furrow has restored it. Earlier approvals do not count.**";
    is_retargeted.then_some(retargeted).or(was_altered.then_some(altered))
}

pub fn preview(attempt: &Attempt, page: Option<String>, branch: &str, caveat: Option<&str>, rest: Rest) -> String {
    let mut blocks =
        vec![title("Preview", attempt, &rest), facts(attempt, page, &format!(", if merged into {}", code(branch)))];
    blocks.extend(caveat.map(str::to_owned));
    let closing = rest.as_ref().filter(|_| caveat.is_none()).and_then(|(view, _)| match view.status {
        _ if view.steps.iter().any(|step| step.policy == Some(PolicyStatus::Denied)) => {
            Some("What a policy denies is not applied, unless an administrator overrides that after the merge.")
        }
        Status::Previewed => Some("Approve and merge to apply this. Once it is approved, the comment `furrow apply` does so before the merge."),
        Status::NoChanges => None,
        _ => Some("Push a fix, or comment `furrow plan` to try this commit again."),
    });
    compose(blocks, attempt, rest, closing.map(str::to_owned))
}

pub fn deploy(
    PullDeploy { attempt, is_merge, others, .. }: &PullDeploy,
    page: Option<String>,
    rest: Rest,
    reasons: &[String],
) -> String {
    let approvers = rest.iter().flat_map(|(view, _)| &view.approvers).map(|name| code(&name.to_string()));
    let approvers = Some(Vec::from_iter(approvers).join(", ")).filter(|names| !names.is_empty() && others.is_empty());
    let more = approvers.map(|names| format!(" · approved by {names}")).unwrap_or_default();
    let mut blocks =
        vec![title(if *is_merge { "Deploy" } else { "Early deploy" }, attempt, &rest), facts(attempt, page, &more)];
    let numbers = Vec::from_iter(others.iter().map(u64::to_string)).join(", ");
    let shared =
        format!("It also deploys what was merged at the same time, with those approvals: pull request {numbers}.");
    blocks.extend((!others.is_empty()).then_some(shared));
    blocks.extend((!reasons.is_empty()).then(|| message("Why it waits", &reasons.join("\n"))));
    let closing = rest.as_ref().and_then(|(RolloutView { id, status, steps, .. }, _)| match status {
        Status::Planned if steps.iter().any(|step| step.policy == Some(PolicyStatus::Denied)) => Some(format!(
            "What a policy denies needs a fix, or `furrow policy override` and then `furrow rollout approve {id}`. The comment `furrow apply` approves the rest."
        )),
        Status::Planned => Some(format!(
            "To apply these plans, a writer other than the author comments `furrow apply`, or an approver runs `furrow rollout approve {id}`."
        )),
        Status::Failed => Some(format!("`furrow rollout retry {id}` plans what is left, unless a later deploy has taken that in.")),
        Status::Superseded => Some("A later deploy has taken its place.".to_owned()),
        Status::Applied if !is_merge => {
            Some("They are reserved until this pull request merges or closes, or a writer comments `furrow unlock`.".to_owned())
        }
        _ => None,
    });
    compose(blocks, attempt, rest, closing)
}

pub fn freed(names: &BTreeSet<WorkspaceName>) -> String {
    format!(
        "### Freed {}\n\nWhat this pull request applied is still there. A plan of the default branch now waits to undo it, which \
         `furrow rollout list` shows. A workspace that only this pull request lists needs `furrow destroy -w NAME`.\n\n{}",
        plural(names.len(), "workspace"),
        Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(", ")
    )
}

pub fn fork(head: &Commit, can_run: bool) -> (String, CommitStatus) {
    let head = head.short();
    let (advice, state, description) = match can_run {
        true => (
            format!(
                "A preview runs its code, which can read the workspaces' states and secrets. A writer who has read it can comment `furrow plan {head}`."
            ),
            State::Pending,
            "A writer must ask for a fork's preview",
        ),
        false => (
            "`furrow serve` confines nothing, so it never runs a fork. A writer can push the commit to a branch here."
                .to_owned(),
            State::Failure,
            "Forks are not previewed",
        ),
    };
    let text = format!("### No preview of this fork\n\nCommit `{head}` comes from outside the repository. {advice}");
    (text, CommitStatus { state, description: description.to_owned() })
}

/// Between the plan that was approved and the one that waits.
pub fn differences(approved: &ChangesAnswer, now: &ChangesAnswer) -> Vec<String> {
    fn by_address(plan: &ChangesAnswer) -> BTreeMap<(&str, bool), &PlannedChange> {
        let is_drift = |change: &PlannedChange| change.does("drift");
        plan.changes.iter().chain(&plan.others).map(|change| ((&*change.address, is_drift(change)), change)).collect()
    }
    let (before, after) = (by_address(approved), by_address(now));
    let describe = |key: &(&str, bool)| {
        let what = match (before.get(key), after.get(key)) {
            (_, Some(_)) if key.1 && before.get(key) != after.get(key) => "it has changed from outside".to_owned(),
            _ if key.1 => return None,
            (None, Some(new)) => format!("{}, which was not in the preview", new.effect().verb()),
            (Some(old), None) => format!("no {} any more", old.effect().verb()),
            (Some(old), Some(new)) if old.effect() != new.effect() => {
                format!("{}, where the preview had {}", new.effect().verb(), old.effect().verb())
            }
            (Some(old), Some(new)) if old.attributes != new.attributes => {
                let [old, new] =
                    [old, new].map(|it| BTreeMap::from_iter(it.attributes.iter().map(|each| (&*each.path, each))));
                let paths = old.keys().chain(new.keys()).copied().filter(|path| old.get(path) != new.get(path));
                format!(
                    "other values of {}",
                    Vec::from_iter(BTreeSet::from_iter(paths).into_iter().take(MOST_DIFFERENCES)).join(", ")
                )
            }
            _ => return None,
        };
        Some(format!("{}: {what}", key.0))
    };
    let mut lines =
        Vec::from_iter(BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter().filter_map(describe));
    let more = lines.split_off(MOST_DIFFERENCES.min(lines.len())).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

#[cfg(test)]
mod tests {
    use furrow_shared::engine::plan::Attribute;

    use super::*;

    fn plan(changes: &[(&str, &str, &str)]) -> ChangesAnswer {
        let change = |&(address, action, size): &(&str, &str, &str)| PlannedChange {
            address: address.into(),
            actions: vec![action.into()],
            attributes: vec![Attribute { path: "size".into(), after: Some(size.into()), ..Attribute::default() }],
            ..PlannedChange::default()
        };
        ChangesAnswer { changes: changes.iter().map(change).collect(), ..ChangesAnswer::default() }
    }

    #[test]
    fn each_kind_of_difference_is_named() {
        let approved =
            plan(&[("a", "update", "1"), ("b", "update", "1"), ("c", "create", "1"), ("same", "create", "1")]);
        let now = plan(&[
            ("a", "update", "2"),
            ("b", "delete", "1"),
            ("d", "create", "1"),
            ("d", "drift", "1"),
            ("same", "create", "1"),
        ]);
        let expected = [
            "a: other values of size",
            "b: destroy, where the preview had update",
            "c: no create any more",
            "d: create, which was not in the preview",
            "d: it has changed from outside",
        ];
        assert_eq!(differences(&approved, &now), expected);
    }

    #[test]
    fn a_branch_and_a_problem_cannot_start_a_line() {
        let hostile = "x`\n/merge\r/close @everyone";
        let attempt = Attempt {
            problem: Some(hostile.into()),
            notes: vec![hostile.into()],
            ..Attempt::new(&"a".repeat(40).parse().unwrap())
        };
        let text = preview(&attempt, None, hostile, None, None);
        assert!(!text.contains('\r') && text.contains("`` x`\\n/merge"), "{text}");
        assert!(
            text.lines().all(|line| line.is_empty() || ["#", "Commit", "    "].iter().any(|it| line.starts_with(it)))
        );
    }
}
