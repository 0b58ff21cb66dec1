use furrow_shared::Timestamp;
use furrow_shared::engine::plan::{Attribute, PlannedChange};
use furrow_shared::model::{Judgement, Order, PolicyLevel, PolicyResult, Run, RunId, Step, Workspace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn run(mode: Mode, status: Status, changes: Changes) -> RunView {
    let (workspace, at) = (Workspace::new("prod".parse().unwrap()), Timestamp::UNIX_EPOCH);
    let (id, order) = (RunId::new(&workspace.name, at, "job"), Order { at, key: String::new() });
    let run = Run::new(id, "job".parse().unwrap(), mode, order, Step { status, at, by: None });
    RunView::new(Run { changes: Some(changes), ..run }, &workspace, at, Vec::new())
}

fn change(address: &str, actions: &[&str], before: &str, after: &str) -> PlannedChange {
    let text = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let forces_replacement = actions.len() > 1;
    let attributes =
        vec![Attribute { path: "input".into(), before: text(before), after: text(after), forces_replacement }];
    let actions = actions.iter().map(ToString::to_string).collect();
    PlannedChange { address: address.into(), actions, attributes, ..PlannedChange::default() }
}

fn summary(changes: Vec<PlannedChange>) -> String {
    let count = |action| changes.iter().filter(|change| change.does(action)).count().try_into().unwrap();
    let totals =
        Changes { add: count("create"), change: count("update"), destroy: count("delete"), ..Changes::default() };
    comment(&run(Mode::Deploy, Status::Planned, totals), &ChangesAnswer { changes, ..ChangesAnswer::default() })
}

#[test]
fn destructive_changes_come_first() {
    insta::assert_snapshot!(summary(vec![
        change("t.created", &["create"], "", "new"),
        change("t.updated", &["update"], "small", "large"),
        change("t.replaced", &["delete", "create"], "first", "second"),
        change("t.destroyed", &["delete"], "old", ""),
    ]));
}

#[test]
fn a_policys_results_stand_beside_their_resources_and_fit() {
    let result = |level, address: Option<&str>, message: String| PolicyResult {
        level,
        set: "base".parse().unwrap(),
        rule: "main.rule".into(),
        message,
        address: address.map(str::to_owned),
    };
    let mut results =
        Vec::from_iter((0..900).map(|n| result(PolicyLevel::Warn, None, format!("{n} {}", "é".repeat(300)))));
    results.push(result(PolicyLevel::Deny, Some("t.a"), "no\n```\n@someone".into()));
    let policy = Some(Box::new(Judgement::new(&[], &mut results)));
    let changes = vec![change("t.a", &["create"], "", "new")];
    let run = RunView { policy, ..run(Mode::Deploy, Status::Planned, Changes::default()) };
    let text = comment(&run, &ChangesAnswer { changes, policy_results: results, ..ChangesAnswer::default() });
    assert!(
        text.contains("```diff\n@@ t.a @@\n- deny: no\\n```\\n@someone (base: main.rule)\n@@ the plan @@\n# warn: 0 ")
    );
    assert!(text.contains("+ t.a (policy: deny)") && text.contains("more results") && text.len() < 16_000);
    assert!(text.contains("furrow policy override") && !text.contains("furrow run approve"));
}

#[test]
fn a_long_value_is_cut_around_its_difference() {
    let [old, new] = ["old", "new"].map(|ending| "é".repeat(300) + ending);
    let kept = "é".repeat(30);
    assert!(
        summary(vec![change("t.a", &["update"], &old, &new)]).contains(&format!("input = …{kept}old → …{kept}new\n"))
    );
}

#[test]
fn a_long_plan_fits_and_says_what_is_left_out() {
    let created = (0..400).map(|n| change(&format!("t.a{n}_{}", "é".repeat(150)), &["create"], "", &"x".repeat(100)));
    let text = summary(created.chain([change("t.z", &["delete"], "", "")]).collect());
    assert!((60_000..65_536).contains(&text.len()) && text.contains("- t.z"));
    let left_out = 400 - text.matches("+ t.a").count();
    assert!(text.contains(&format!("**Left out for length:** {left_out} to create, the attr")));
}

#[test]
fn a_run_that_changes_no_resource_says_so() {
    let title = |status| title(&run(Mode::Preview, status, Changes::default()));
    assert_eq!(title(Status::Previewed), "Preview of `prod`: no changes");
    assert!(title(Status::Failed).starts_with("Preview of `prod`: failed"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_ends_its_span_or_its_block(text in "[`a \n\r<#]{1,20}") {
        let span = code(&text);
        let fence = &span[..span.len() - span.trim_start_matches('`').len()];
        prop_assert!(!span.contains(['\n', '\r']) && span.matches(fence).count() <= 2, "{span}");
        prop_assert!(message("Error", &text).split(['\n', '\r']).skip(2).all(|line| line.starts_with("    ")));
    }
}
