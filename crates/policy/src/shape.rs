//! The `input` that each product gives its policies. A rule that reads another shape matches nothing, and so passes.

use std::collections::BTreeMap;

use furrow_shared::model::{Mode, PolicyInput, RunFacts};
use serde_json::{Value, json};

use crate::module::{Module, Use};
use crate::{PolicyError, Result};

const SHAPES: [(PolicyInput, &str); 3] = [
    (
        PolicyInput::Conftest,
        "resource_changes planned_values configuration prior_state output_changes variables resource_drift checks \
         terraform_version format_version relevant_attributes action_invocations deferred_changes timestamp errored",
    ),
    (PolicyInput::Hcp, "plan run"),
    (PolicyInput::Scalr, "tfplan tfrun"),
];

/// The keys of the plan and of the run, and as much of that product's run as furrow knows.
fn wrapping(input: PolicyInput, facts: &RunFacts) -> Option<(&'static str, &'static str, Value)> {
    let workspace = json!({"name": facts.workspace, "working_directory": facts.directory});
    let (created_by, is_preview) = (json!({"username": facts.submitted_by}), facts.mode == Mode::Preview);
    let or_null = |addresses: &[String]| json!(Some(addresses).filter(|it| !it.is_empty()));
    match input {
        PolicyInput::Conftest => None,
        PolicyInput::Hcp => Some((
            "plan",
            "run",
            json!({
                "id": facts.run, "created_at": facts.submitted_at, "created_by": created_by, "message": facts.subject,
                "commit_sha": facts.commit, "is_destroy": facts.is_destroy, "refresh": facts.refresh,
                "refresh_only": facts.refresh_only, "replace_addrs": or_null(&facts.replace),
                "target_addrs": or_null(&facts.target), "speculative": is_preview, "workspace": workspace,
            }),
        )),
        PolicyInput::Scalr => Some((
            "tfplan",
            "tfrun",
            json!({
                "created_by": created_by, "message": facts.subject, "is_destroy": facts.is_destroy, "is_dry": is_preview,
                "vcs": {"branch": facts.branch, "path": facts.directory, "commit": {"sha": facts.commit, "message": facts.subject}},
                "workspace": workspace,
            }),
        )),
    }
}

pub fn convert(value: &Value) -> Result<regorus::Value> {
    Ok(regorus::Value::from_json_str(&value.to_string())?)
}

pub fn input(input: PolicyInput, plan: regorus::Value, facts: &RunFacts) -> Result<regorus::Value> {
    let Some((plan_key, run_key, run)) = wrapping(input, facts) else { return Ok(plan) };
    Ok(BTreeMap::from([(regorus::Value::from(plan_key), plan), (run_key.into(), convert(&run)?)]).into())
}

fn shape_of(read: &Use) -> Option<PolicyInput> {
    let key = read.path.get(1).filter(|_| read.path[0] == "input")?;
    SHAPES.iter().find(|(_, keys)| keys.split(' ').any(|known| known == key)).map(|(shape, _)| *shape)
}

/// Refuses a set that reads what no run would ever give it.
pub fn check(input: PolicyInput, modules: &[&Module]) -> Result<()> {
    let fits = |read: &Use| read.path == ["input"] || shape_of(read) == Some(input);
    let facts = RunFacts::default();
    let run = wrapping(input, &facts).map(|(_, key, run)| json!({key: run}));
    let given = json!({"data": {"furrow": facts}, "input": run});
    for module in modules {
        let other = module.reads.iter().find_map(|read| Some((read, shape_of(read)?)));
        if let Some((read, shape)) = other.filter(|_| !module.reads.iter().any(fits)) {
            let cause =
                format!("`input.{}` is never there with `--input {input}`; give `--input {shape}`", read.path[1]);
            return Err(PolicyError::at(module.file, read.line, cause));
        }
        module.reads.iter().try_for_each(|read| require_fact(module, read, &given))?;
    }
    let reads = || modules.iter().flat_map(|module| module.reads.iter().map(|read| (module.file, read)));
    let sees_the_run = reads().any(|(_, read)| fits(read) || read.path.get(1).is_some_and(|name| name == "furrow"));
    match reads().find(|(_, read)| read.path[0] == "input").filter(|_| !sees_the_run) {
        Some((file, Use { path, line, .. })) => Err(PolicyError::at(
            file,
            line,
            format!(
                "a plan has no `{}`, so this set would pass everything; read `input.resource_changes`, or choose another `--input`",
                path[..2].join(".")
            ),
        )),
        None => Ok(()),
    }
}

fn require_fact(module: &Module, Use { path, line, .. }: &Use, given: &Value) -> Result<()> {
    let mut known = path.get(1).map_or(&Value::Null, |name| &given[&path[0]][name]);
    for (depth, name) in path.iter().enumerate().skip(2) {
        let Some(fields) = known.as_object() else { break };
        known = fields.get(name).ok_or_else(|| {
            let names = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
            let (wanted, parent) = (path[..=depth].join("."), path[..depth].join("."));
            PolicyError::at(module.file, line, format!("furrow gives no `{wanted}`; `{parent}` has {names}"))
        })?;
    }
    Ok(())
}
