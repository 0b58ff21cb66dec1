//! What administrators decide for a workspace. A source never grants itself any of it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Unknown;
use crate::digest::sha256;
use crate::document::advice;
use crate::engine::{Capability, EngineChoice};
use crate::refusal::Refusal;
use crate::release::Runner;
use crate::secret::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub auto_approve: bool,
    pub auto_approve_destroy: bool,
    pub auto_approve_instances: bool,
    /// The unique ids or ARNs of who may approve. Empty lets anyone whom IAM allows.
    pub approvers: Vec<String>,
    pub allow_self_approval: bool,
    /// Seconds between drift runs.
    pub drift_every: Option<u64>,
    /// Seconds between instance runs that no request has caused.
    pub reconcile_every: Option<u64>,
    pub role: Option<String>,
    pub plan_role: Option<String>,
    /// Those that a source may name in place of `role`.
    pub allowed_roles: Vec<String>,
    /// Unset takes the engine that the worker has.
    pub engine: Option<EngineChoice>,
    pub provider_proxy: bool,
    /// Unset until it is chosen, or fixed by the first state.
    pub state: Option<StateHome>,
    /// Where the sources' backend block says that the state is. The first deploy fixes it.
    pub backend: Option<String>,
    pub backend_config: BTreeMap<String, String>,
    pub engine_workspace: Option<String>,
    pub publish_state: Option<String>,
    pub runner: Runner,
    pub retries: u32,
    /// Seconds before the first automatic retry. Each further one waits twice as long.
    pub retry_wait: u64,
    /// Seconds for which a plan can be applied.
    pub plan_expiry: u64,
    pub paused: bool,
    /// Seconds for which ended runs, and releases that none of the others names, are kept. Unset keeps them for ever.
    pub retention: Option<u64>,
    /// Plain values, which are not masked.
    pub env: BTreeMap<String, String>,
    pub var: BTreeMap<String, String>,
    /// Fields of a later release, which go back into the record as they came.
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateHome {
    #[default]
    Managed,
    /// The backend that the source declares.
    Own,
}

const DAY: u64 = 24 * 60 * 60;
const MAX_VALUE_BYTES: usize = 2048;
const MAX_ENTRIES: usize = 32;
/// They share one item with the waiting runs.
const MAX_BYTES: usize = 32 << 10;
const LONGEST_RETENTION: u64 = 3653 * DAY;

impl Default for Settings {
    fn default() -> Self {
        Self {
            auto_approve: false,
            auto_approve_destroy: false,
            auto_approve_instances: false,
            approvers: Vec::new(),
            allow_self_approval: true,
            drift_every: None,
            reconcile_every: None,
            role: None,
            plan_role: None,
            allowed_roles: Vec::new(),
            engine: None,
            provider_proxy: true,
            state: None,
            backend: None,
            backend_config: BTreeMap::new(),
            engine_workspace: None,
            publish_state: None,
            runner: Runner::Auto,
            retries: 2,
            retry_wait: 15,
            plan_expiry: 7 * DAY,
            paused: false,
            retention: None,
            env: BTreeMap::new(),
            var: BTreeMap::new(),
            unknown: Unknown::new(),
        }
    }
}

impl Settings {
    pub const KEYS: &[&str] = &[
        "auto_approve",
        "auto_approve_destroy",
        "auto_approve_instances",
        "approvers",
        "allow_self_approval",
        "drift_every",
        "reconcile_every",
        "role",
        "plan_role",
        "allowed_roles",
        "engine",
        "provider_proxy",
        "state",
        "backend",
        "backend_config",
        "engine_workspace",
        "publish_state",
        "runner",
        "retries",
        "retry_wait",
        "plan_expiry",
        "paused",
        "retention",
        "env",
        "var",
    ];

    pub fn state_home(&self) -> StateHome {
        self.state.unwrap_or_default()
    }

    /// Sets one key from its text. Empty text restores the default.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Refusal> {
        let (key, text, before) = (key.trim(), text.trim(), self.bytes());
        let fits = |bytes| match bytes > MAX_BYTES.max(before) {
            true => Err(format!(
                "a workspace's settings take at most {} KiB; put long values in the source",
                MAX_BYTES >> 10
            )),
            false => Ok(()),
        };
        (self.assign(key, Some(text).filter(|text| !text.is_empty())).and_then(|()| fits(self.bytes())))
            .map_err(|problem| Refusal::invalid(format!("cannot set `{key}`: {problem}")))
    }

    fn bytes(&self) -> usize {
        serde_json::json!(self).to_string().len()
    }

    /// A plan is bound to it, because the environment may choose the region or the account.
    pub fn environment_digest(&self) -> Option<String> {
        (!self.env.is_empty()).then(|| sha256(serde_json::json!(self.env).to_string().as_bytes()))
    }

    fn assign(&mut self, key: &str, text: Option<&str>) -> Result<(), String> {
        if text.is_some_and(|text| text.len() > MAX_VALUE_BYTES || text.contains(char::is_control)) {
            return Err(format!("a value is one line of at most {MAX_VALUE_BYTES} bytes"));
        }
        let default = Self::default();
        match key {
            "auto_approve" => self.auto_approve = text.map_or(Ok(false), switch)?,
            "auto_approve_destroy" => self.auto_approve_destroy = text.map_or(Ok(false), switch)?,
            "auto_approve_instances" => self.auto_approve_instances = text.map_or(Ok(false), switch)?,
            "approvers" => self.approvers = list(text, crate::principal::approver)?,
            "allow_self_approval" => self.allow_self_approval = text.map_or(Ok(default.allow_self_approval), switch)?,
            "drift_every" => self.drift_every = text.map(|text| seconds(text, 1)).transpose()?,
            "reconcile_every" => self.reconcile_every = text.map(|text| seconds(text, 1)).transpose()?,
            "paused" => self.paused = text.map_or(Ok(false), switch)?,
            "provider_proxy" => self.provider_proxy = text.map_or(Ok(default.provider_proxy), switch)?,
            "role" => self.role = text.map(role).transpose()?,
            "plan_role" => self.plan_role = text.map(role).transpose()?,
            "allowed_roles" => self.allowed_roles = list(text, role)?,
            "engine" => self.engine = text.map(engine).transpose()?,
            "state" => self.state = text.map(|text| word(text, "`managed` or `own`")).transpose()?,
            "runner" => {
                self.runner = text.map_or(Ok(default.runner), |t| word(t, "`auto`, `lambda` or `codebuild`"))?
            }
            "engine_workspace" => self.engine_workspace = text.map(str::to_owned),
            "publish_state" => self.publish_state = text.map(s3_address).transpose()?,
            "retries" => self.retries = text.map_or(Ok(default.retries), retries)?,
            "retry_wait" => self.retry_wait = text.map_or(Ok(default.retry_wait), |text| seconds(text, 0))?,
            "plan_expiry" => self.plan_expiry = text.map_or(Ok(default.plan_expiry), |text| seconds(text, 1))?,
            "backend" => self.backend = text.map(str::to_owned),
            "retention" => {
                self.retention = text.map(|text| seconds_within(text, DAY, LONGEST_RETENTION)).transpose()?
            }
            _ => return self.assign_entry(key, text),
        }
        Ok(())
    }

    fn assign_entry(&mut self, key: &str, text: Option<&str>) -> Result<(), String> {
        let (group, name) = key.split_once('.').map_or((key, None), |(group, name)| (group, Some(name)));
        let (entries, kind) = match group {
            "backend_config" => (&mut self.backend_config, None),
            "env" => (&mut self.env, Some(Kind::Env)),
            "var" => (&mut self.var, Some(Kind::Var)),
            _ => return Err(format!("there is no such setting; {}", advice(key, Self::KEYS, "settings"))),
        };
        match (name, text, kind) {
            (None, None, _) => entries.clear(),
            (None, Some(_), _) => return Err(format!("give each entry as `{group}.NAME=VALUE`")),
            (Some(name), _, None) if name.is_empty() || name.len() > 64 || name.contains('=') => {
                return Err("name an argument of the backend after the dot".to_owned());
            }
            (Some(name), _, Some(kind)) if let Some(problem) = kind.problem_with(name) => {
                return Err(problem.to_owned());
            }
            (Some(name), None, _) => drop(entries.remove(name)),
            (Some(name), Some(text), _) => drop(entries.insert(name.to_owned(), text.to_owned())),
        }
        match self.backend_config.len() > MAX_ENTRIES {
            true => Err(format!("a backend takes at most {MAX_ENTRIES} entries")),
            false => Ok(()),
        }
    }
}

fn switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err(format!("expected `true` or `false`, not {text:?}")),
    }
}

fn word<T: serde::de::DeserializeOwned>(text: &str, expected: &str) -> Result<T, String> {
    serde_json::from_value(text.to_ascii_lowercase().into()).map_err(|_| format!("expected {expected}, not {text:?}"))
}

fn engine(text: &str) -> Result<EngineChoice, String> {
    let choice: EngineChoice = text.parse()?;
    choice.require(Capability::Basics, "furrow").map_err(|refusal| refusal.message)?;
    Ok(choice)
}

fn role(text: &str) -> Result<String, String> {
    let expected = || format!("expected a role such as arn:aws:iam::123456789012:role/deploy, not {text:?}");
    crate::roles::account(text).map(|_| text.to_owned()).ok_or_else(expected)
}

fn list(text: Option<&str>, read: fn(&str) -> Result<String, String>) -> Result<Vec<String>, String> {
    text.unwrap_or_default().split([',', ' ']).filter(|item| !item.is_empty()).map(read).collect()
}

/// Splits `s3://bucket/key`.
pub fn split_s3_address(text: &str) -> Option<(&str, &str)> {
    let (bucket, key) = text.strip_prefix("s3://")?.split_once('/')?;
    let key = key.trim_start_matches('/');
    (!bucket.is_empty() && !key.is_empty()).then_some((bucket, key))
}

fn s3_address(text: &str) -> Result<String, String> {
    split_s3_address(text).map(|_| text.to_owned()).ok_or_else(|| format!("expected s3://BUCKET/KEY, not {text:?}"))
}

fn retries(text: &str) -> Result<u32, String> {
    text.parse().ok().filter(|count| *count <= 10).ok_or_else(|| format!("expected 0 to 10, not {text:?}"))
}

fn seconds(text: &str, least: u64) -> Result<u64, String> {
    seconds_within(text, least, 365 * DAY)
}

/// An age for `furrow prune`. A bare number is refused, because 30 would be meant as days.
pub fn age(text: &str) -> Result<u64, String> {
    match text.parse::<u64>() {
        Ok(1..) => Err(format!("give the time a unit, such as {text}d")),
        _ => seconds_within(text, 0, LONGEST_RETENTION),
    }
}

fn seconds_within(text: &str, least: u64, most: u64) -> Result<u64, String> {
    let duration = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    (duration.ok().map(|duration| duration.as_secs())).filter(|seconds| (least..=most).contains(seconds)).ok_or_else(
        || {
            let least = if least == DAY { "1d".to_owned() } else { format!("{least}s") };
            format!("expected a time from {least} to {}d, such as 36h or 7d, not {text:?}", most / DAY)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_becomes_typed_settings_and_empty_text_resets_them() {
        let mut settings = Settings::default();
        let pairs =
            [("auto_approve", " True"), ("plan_expiry", "1h 30m"), ("state", "own"), ("backend_config.key", "a=b")];
        for (key, text) in pairs {
            settings.set(key, text).unwrap();
        }
        assert!(settings.auto_approve && !settings.auto_approve_destroy);
        assert_eq!((settings.plan_expiry, settings.state), (5400, Some(StateHome::Own)));
        assert_eq!(settings.backend_config["key"], "a=b");
        for key in Settings::KEYS {
            settings.set(key, "").unwrap();
        }
        assert_eq!(settings, Settings::default());
    }

    #[test]
    fn a_wrong_key_or_value_says_what_would_be_right() {
        let refusal = |key, text| Settings::default().set(key, text).unwrap_err().message;
        assert!(refusal("auto_aprove", "true").contains("did you mean `auto_approve`"));
        assert!(refusal("auto_approve", "maybe").contains("`true` or `false`"));
        assert!(refusal("role", "deploy").contains("arn:aws:iam"));
        assert!(refusal("env.TF_LOG", "1").contains("furrow sets that"));
        assert!(refusal("var", "1").contains("`var.NAME=VALUE`"));
        assert!(refusal("retention", "30").contains("from 1d"));
        let mut settings = Settings::default();
        let full = (0..20).find_map(|number| settings.set(&format!("var.v{number}"), &"x".repeat(2000)).err());
        assert!(full.unwrap().message.contains("32 KiB"));
        assert!(refusal("plan_expiry", "0").contains("from 1s"));
        assert!(refusal("publish_state", "s3://bucket/").contains("s3://BUCKET/KEY"));
    }
}
