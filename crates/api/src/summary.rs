//! A run as a comment for a pull request. Text from a configuration or a cloud appears only as code.

mod diff;
mod policy;
pub mod rollout;

use furrow_shared::engine::phrases::is_failed_check;
use furrow_shared::engine::plan::Changes;
use furrow_shared::model::{Mode, Status};
use furrow_shared::text::{harmless, plural, shorten};

use self::diff::one_line;
use crate::{ChangesAnswer, RunView};

/// GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for a line of the caller's own.
const COMMENT_BYTES: usize = 64_000;
const CLOSING_BYTES: usize = 1000;
const MESSAGE_BYTES: usize = 3000;
const FACT_BYTES: usize = 400;

pub fn comment(run: &RunView, plan: &ChangesAnswer) -> String {
    let (id, name) = (&run.id, &run.workspace);
    // The marker lets a workflow find its earlier comment, and replace it.
    let mut blocks = vec![format!("<!-- furrow workspace={name} -->\n### {}", title(run)), facts(run)];
    blocks.extend(caution(run));
    blocks.extend(run.error.iter().map(|error| message("Error", error)));
    blocks.extend(run.warning.iter().map(|warning| message("Warning", warning)));
    if let Some(judgement) = &run.policy {
        blocks.push(policy::heading(judgement));
        blocks.extend(policy::results(&plan.policy_results, judgement.count(), policy::MOST_BYTES));
    }
    let (checks, warnings): (Vec<_>, Vec<_>) = plan.warnings.iter().partition(|warning| is_failed_check(warning));
    for (texts, noun) in [(checks, "failed check"), (warnings, "warning")].iter().filter(|(texts, _)| !texts.is_empty())
    {
        let all = Vec::from_iter(texts.iter().map(|text| text.trim_start_matches("Warning: "))).join("\n\n");
        blocks.push(message(&plural(texts.len(), noun), &all));
    }
    if !run.unrecorded.is_empty() {
        let objects = plural(run.unrecorded.len(), "object");
        blocks.push(format!("The state may have missed {objects}. `furrow recover -w {name}` settles that."));
    }

    let used: usize = blocks.iter().map(|block| block.len() + 2).sum();
    let listing = diff::list(&policy::remarked(plan), COMMENT_BYTES.saturating_sub(used + CLOSING_BYTES));
    blocks.extend(listing.sections);
    if !listing.left_out.is_empty() {
        let left_out = listing.left_out.join(", ");
        blocks.push(format!("**Left out for length:** {left_out}. `furrow run show {id}` has the whole plan."));
    }
    if run.status == Status::Planned {
        blocks.push(match run.is_denied() {
            true => format!(
                "It cannot be applied, unless an administrator runs `furrow policy override {id} --reason TEXT`"
            ),
            false => format!("To apply exactly this plan: `furrow run approve {id}`"),
        });
    }
    blocks.join("\n\n")
}

fn title(run: &RunView) -> String {
    let mode = run.mode.to_string();
    let subject = match run.mode {
        Mode::Drift => "Drift check".to_owned(),
        Mode::Instances => "Instance run".to_owned(),
        Mode::State => "State edit".to_owned(),
        Mode::Preview if run.options.destroy => "Preview of a destroy".to_owned(),
        Mode::Deploy if run.options.refresh_only => "Refresh".to_owned(),
        _ => mode[..1].to_uppercase() + &mode[1..],
    };
    let outcome = match (run.status, run.changes) {
        (Status::Planned | Status::Previewed, Some(changes)) if changes != Changes::default() => changes.to_string(),
        (Status::Planned | Status::Previewed, _) if run.changes_only_outputs() => "only outputs change".to_owned(),
        (Status::Previewed | Status::NoChanges, _) => "no changes".to_owned(),
        (status, Some(changes)) => format!("{status} ({changes})"),
        (status, None) => status.to_string(),
    };
    format!("{subject} of `{}`: {outcome}{}", run.workspace, if run.is_denied() { ", denied by policy" } else { "" })
}

fn facts(run: &RunView) -> String {
    let options = run.options.shown().into_iter().map(|(key, value)| match key {
        "target" => ("targeting only", value),
        "replace" => ("replacing", value),
        "exclude" => ("excluding", value),
        _ => (key, value),
    });
    let facts = [
        ("Run", Some(run.id.to_string())),
        ("release", run.release.as_ref().map(ToString::to_string)),
        ("engine", run.plan.as_ref().map(|plan| plan.engine.to_string())),
        ("approved by", run.approval().and_then(|step| step.by.clone()).map(String::from)),
        ("wrote", (!run.files.is_empty()).then(|| run.files.join(", "))),
        ("followed by", run.follow_up.as_ref().map(ToString::to_string)),
    ];
    let facts =
        facts.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(run.source_facts()).chain(options);
    facts.map(|(name, value)| format!("{name} {}", code(&value))).collect::<Vec<_>>().join(" · ")
}

fn caution(run: &RunView) -> Option<String> {
    let destroyed = run.changes.map(|changes| changes.destroy).filter(|count| *count > 0)?;
    Some(format!("> [!CAUTION]\n> This plan destroys {}.", plural(destroyed, "resource")))
}

pub fn message(heading: &str, text: &str) -> String {
    format!("#### {heading}\n\n{}", block(text))
}

/// An indented block, which no text inside it can end.
fn block(text: &str) -> String {
    format!("    {}", shorten(&harmless(text), MESSAGE_BYTES).trim().replace('\n', "\n    "))
}

/// A span that is closed by more backticks than the text has.
pub fn code(text: &str) -> String {
    let text = one_line(text, FACT_BYTES);
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{text}{padding}{fence}")
}

#[cfg(test)]
mod tests;
