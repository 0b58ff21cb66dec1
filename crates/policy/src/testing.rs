//! Runs a set's own `test_` rules, as `conftest verify` and `opa test` do.

use regorus::Value;
use serde::{Deserialize, Serialize};

use crate::module::rule_name;
use crate::{Files, PolicyError, Result, set};

#[derive(Debug, Serialize, Deserialize)]
pub struct TestResult {
    /// Such as `main.test_denies_a_public_bucket`.
    pub name: String,
    pub file: String,
    pub line: u32,
    pub outcome: TestOutcome,
    /// What it printed, and why it could not be evaluated.
    pub output: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    Passed,
    Failed,
    Skipped,
}

/// A test with cases is an object of those that hold, which does not tell whether another has failed.
fn outcome(value: &Value) -> (TestOutcome, Option<String>) {
    match value {
        Value::Bool(true) => (TestOutcome::Passed, None),
        Value::Object(cases) if !cases.is_empty() => {
            (TestOutcome::Skipped, Some("furrow cannot run a test with cases; use `every`".to_owned()))
        }
        _ => (TestOutcome::Failed, None),
    }
}

pub fn test(files: &Files) -> Result<Vec<TestResult>> {
    let modules = set::parse(files)?;
    let mut engine = set::link(files, &Vec::from_iter(&modules), &mut Default::default())?;
    engine.eval_query("true".to_owned(), false)?;
    let mut results = Vec::new();
    for (module, tree) in modules.iter().zip(engine.get_modules().clone()) {
        // Each definition by itself, or one that holds would hide a namesake that fails.
        let rules = tree.policy.iter().filter_map(|rule| Some((rule_name(rule)?, rule)));
        for (name, rule) in rules.filter(|(name, _)| name.trim_start_matches("todo_").starts_with("test_")) {
            let path = [&module.package[1..], std::slice::from_ref(&name)].concat();
            // A copy, because an error would leave the test's `with` in force.
            let mut engine = engine.clone();
            let (outcome, error) = match name {
                _ if name.starts_with("todo_") => (TestOutcome::Skipped, None),
                _ => match engine.eval_rule_in_module(&tree, rule, false) {
                    Ok(data) => outcome(path.iter().fold(&data, |value, name| &value[name.as_str()])),
                    Err(error) => (TestOutcome::Failed, Some(PolicyError::from(error).0)),
                },
            };
            let (file, line) = (module.file.to_owned(), rule.span().line);
            let output = engine.take_prints()?.into_iter().chain(error).collect();
            results.push(TestResult { name: path.join("."), file, line, outcome, output });
        }
    }
    Ok(results)
}
