//! Holds what `terragrunt render` says of a unit against what furrow can do with it.

use furrow_shared::engine::tfstate::Outputs;
use serde_json::{Map, Value};

use super::arguments;
use crate::{JobError, Result};

pub(super) const ABOUT_ROLES: &str = "furrow does not honour Terragrunt's `iam_role`, because the apply would not \
    get its keys; remove it, and name the role with `furrow workspace set role=ARN`";

/// Null for a unit that has nothing to ask about.
#[derive(Default)]
pub(super) struct Settings(pub Value);

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flat_map(Map::iter)
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn names_any(list: &Value, commands: &[&str]) -> bool {
    texts(list).any(|command| commands.contains(&command))
}

impl Settings {
    /// Refuses what no run can do with. `writers` are the commands that would carry this run's plan out.
    pub(super) fn require_plannable(&self, writers: &[&str]) -> Result<()> {
        let Self(all) = self;
        let actions = [writers, &["all", "all_except_output", "plan"]].concat();
        if all["skip"] == true || (all["exclude"]["if"] == true && names_any(&all["exclude"]["actions"], &actions)) {
            return Err(JobError::failed("the unit's `exclude` block leaves it out; change that, or do not run it"));
        }
        if all["iam_role"].as_str().is_some_and(|role| !role.is_empty()) {
            return Err(JobError::failed(ABOUT_ROLES));
        }
        if all["engine"].is_object() {
            return Err(JobError::failed("furrow runs its own engine; remove the unit's `engine` block"));
        }
        Ok(())
    }

    fn hooks<'a>(&'a self, kind: &'a str, commands: &'a [&str]) -> impl Iterator<Item = String> + 'a {
        let hooks = entries(&self.0["terraform"][kind]);
        let due = hooks.filter(move |(_, hook)| hook["if"] != false && names_any(&hook["commands"], commands));
        due.map(move |(name, _)| format!("{kind} `{name}`"))
    }

    /// Why furrow's apply would not be Terragrunt's.
    pub(super) fn objections(&self, writers: &[&str]) -> Vec<String> {
        let hooks = ["before_hook", "after_hook", "error_hook"].into_iter().flat_map(|kind| self.hooks(kind, writers));
        let mut all = Vec::from_iter(hooks.map(|hook| {
            format!("furrow would not run the unit's {hook} when it applies; move its work to prerun.sh or postrun.sh")
        }));
        for (name, block) in entries(&self.0["terraform"]["extra_arguments"]) {
            let sets_environment = entries(&block["env_vars"]).next().is_some();
            let has_files =
                ["required_var_files", "optional_var_files"].iter().any(|key| texts(&block[key]).count() > 0);
            let has_arguments = !arguments::sort(texts(&block["arguments"])).is_ok_and(|it| it.variables.is_empty());
            let differs = match (names_any(&block["commands"], &["plan"]), names_any(&block["commands"], writers)) {
                (true, false) => sets_environment,
                (false, true) => sets_environment || has_files || has_arguments,
                _ => false,
            };
            all.extend(differs.then(|| {
                format!(
                    "extra_arguments `{name}` is for only one of `plan` and `apply`, and furrow applies just what it \
                     planned; list both in its `commands`"
                )
            }));
        }
        all
    }

    /// Where the run goes otherwise than Terragrunt's, to the same result.
    pub(super) fn warnings(&self) -> Vec<String> {
        let after = self.hooks("after_hook", &["init", "plan"]);
        let after = after.map(|hook| format!("the unit's {hook} runs before furrow's `init` and `plan`, not after"));
        let on_error = self.hooks("error_hook", &["init", "plan"]);
        let errors = entries(&self.0["errors"]).any(|(_, rules)| !rules.is_null()).then(|| "`errors` block".to_owned());
        let unused = on_error.chain(errors).map(|what| format!("the unit's {what} does not see the engine's errors"));
        after.chain(unused).collect()
    }

    /// The dependencies that get mocks though they have outputs, or without being asked for any.
    pub(super) fn mocked<'a>(&self, outputs_at: impl Fn(&str) -> Option<&'a Outputs>) -> Vec<String> {
        let is_mocked = |dependency: &Value| {
            let mut mocks = entries(&dependency["mock_outputs"]);
            let strategy = dependency["mock_outputs_merge_strategy_with_state"].as_str();
            let strategy = strategy.or((dependency["mock_outputs_merge_with_state"] == true).then_some("shallow"));
            let is_read = dependency["skip"] != true && dependency["enabled"] != false;
            match (dependency["config_path"].as_str().and_then(&outputs_at).filter(|_| is_read), strategy) {
                (None, _) => mocks.next().is_some(),
                // With no outputs at all, the stand-in's calls tell of it.
                (Some(real), _) if real.is_empty() => false,
                (Some(_), None | Some("no_merge")) => false,
                (Some(real), Some(strategy)) => mocks.any(|(name, mock)| {
                    real.get(name).is_none_or(|real| strategy != "shallow" && adds_to(mock, &real.value))
                }),
            }
        };
        entries(&self.0["dependency"]).filter(|(_, it)| is_mocked(it)).map(|(name, _)| name.clone()).collect()
    }
}

/// Whether a deep merge takes anything from `mock`. It also fills in what is empty.
fn adds_to(mock: &Value, real: &Value) -> bool {
    match (mock, real) {
        (Value::Object(mock), Value::Object(real)) => {
            mock.iter().any(|(key, mock)| real.get(key).is_none_or(|real| adds_to(mock, real)))
        }
        (_, Value::Null) => !mock.is_null(),
        _ => false,
    }
}
