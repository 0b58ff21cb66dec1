//! Evaluates a set's rules on one plan.

use std::cmp::Reverse;

use aho_corasick::AhoCorasick;
use furrow_shared::model::RunFacts;
use furrow_shared::text::shorten;
use regorus::{Engine, Value};
use serde_json::json;

use crate::builtins::members;
use crate::set::{self, Read, Unit};
use crate::{Finding, PolicyError, Result, Source, shape};

const MOST_FINDINGS: usize = 10_000;
const MESSAGE_BYTES: usize = 1000;

/// The gravest first.
pub fn judge(source: &Source, facts: &RunFacts, plan: &str) -> Result<Vec<Finding>> {
    let plan =
        Value::from_json_str(plan).map_err(|error| PolicyError(format!("the plan's JSON is unreadable: {error}")))?;
    let input = shape::input(source.input, plan.clone(), facts)?;
    let mut findings = Vec::new();
    for Unit { mut engine, rules } in set::compile(source)?.0 {
        engine.add_data(shape::convert(&json!({"furrow": facts}))?)?;
        engine.set_input(input.clone());
        for rule in rules {
            if !is_excepted(&mut engine, &rule)? {
                collect(&evaluate(&mut engine, &rule.path)?, &rule, &mut findings);
            }
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.level));
    findings.truncate(MOST_FINDINGS);
    locate(&mut findings, &plan)?;
    Ok(findings)
}

fn evaluate(engine: &mut Engine, path: &[String]) -> Result<Value> {
    let query = String::from_iter(path[1..].iter().map(|name| format!("[{}]", json!(name))));
    let answer = engine.eval_query(format!("data{query}"), false)?.result.into_iter().next();
    Ok(answer.and_then(|answer| answer.expressions.into_iter().next()).map_or(Value::Undefined, |it| it.value))
}

fn is_excepted(engine: &mut Engine, rule: &Read) -> Result<bool> {
    let Some(name) = rule.exception.as_deref().map(Value::from) else { return Ok(false) };
    let exceptions = evaluate(engine, &[&rule.path[..rule.path.len() - 1], &["exception".to_owned()]].concat())?;
    Ok(members(&exceptions).into_iter().flatten().filter_map(members).any(|names| names.contains(&&name)))
}

fn text(value: &Value) -> Option<&str> {
    value.as_string().ok().map(AsRef::as_ref)
}

/// conftest ignores all but a set of texts and of objects with a `msg`. Here whatever holds counts, so that no slip of
/// the pen lets a plan pass.
fn collect(value: &Value, rule: &Read, findings: &mut Vec<Finding>) {
    match value {
        Value::Undefined | Value::Null | Value::Bool(false) => {}
        _ if let Some(results) = members(value) => findings.extend(results.iter().map(|it| finding(it, rule))),
        // In Rego v1 `deny[msg] if` makes an object, with the messages as its keys.
        Value::Object(entries) if text(&value["msg"]).is_none() => {
            for (key, value) in entries.iter() {
                match value {
                    Value::Bool(true) => findings.push(finding(key, rule)),
                    _ => collect(value, rule, findings),
                }
            }
        }
        _ => findings.push(finding(value, rule)),
    }
}

fn finding(result: &Value, rule: &Read) -> Finding {
    let message = match text(result).or(text(&result["msg"])) {
        Some(message) if !message.trim().is_empty() => message.to_owned(),
        None if *result != true.into() => result.to_json_str_compact().unwrap_or_default(),
        _ => "the rule holds, and gives no message".to_owned(),
    };
    let named =
        [result, &result["details"]].into_iter().flat_map(|it| [&it["address"], &it["resource"]]).find_map(text);
    Finding {
        level: rule.level,
        rule: shorten(&rule.label, MESSAGE_BYTES / 4),
        message: shorten(&message, MESSAGE_BYTES),
        address: named.map(str::to_owned),
    }
}

/// Gives each finding the first resource of the plan that it names, by its whole address.
fn locate(findings: &mut [Finding], plan: &Value) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let changes = members(&plan["resource_changes"]).unwrap_or_default();
    let addresses =
        changes.into_iter().filter_map(|change| text(&change["address"])).filter(|it| it.len() <= MESSAGE_BYTES);
    let search = AhoCorasick::new(addresses).map_err(|error| PolicyError(error.to_string()))?;
    let find = |text: &str| {
        let is_in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
        let whole = search.find_overlapping_iter(text).filter(|found| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            !before.ends_with(|last| is_in_name(last) || last == '.') && !after.starts_with(is_in_name)
        });
        whole.min_by_key(|found| (found.start(), Reverse(found.end()))).map(|found| text[found.range()].to_owned())
    };
    for finding in findings {
        finding.address = finding.address.as_deref().and_then(find).or_else(|| find(&finding.message));
    }
    Ok(())
}
