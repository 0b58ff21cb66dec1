//! What administrators decide for a workspace. A source never grants itself any of it.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::is_of_sign_in;
use super::options::MOST_PARALLELISM;
use crate::Unknown;
use crate::digest::sha256;
use crate::engine::{Capability, EngineChoice};
use crate::formats::document::advice;
use crate::model::{Folder, Pattern, Runner, SecretKind};
use crate::refusal::Refusal;

/// Each line is a key, its type, its default, and the function that reads its text.
macro_rules! settings {
    ($($(#[$note:meta])* $key:ident: $type:ty = $default:expr, $read:expr;)*) => {
        /// A workspace's settings. In the file for `furrow workspace set --file`, null restores a default.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct Settings {
            $($(#[$note])* pub $key: $type,)*
            /// Fields of a later release, which go back into the record as they came.
            #[serde(flatten)]
            #[schemars(skip)]
            pub unknown: Unknown,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($key: $default,)* unknown: Unknown::new() }
            }
        }

        impl Settings {
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];

            fn assign(&mut self, key: &str, text: Option<&str>) -> Result<(), String> {
                match key {
                    $(stringify!($key) => self.$key = text.map($read).transpose()?.map_or($default, Into::into),)*
                    _ => return self.assign_entry(key, text),
                }
                Ok(())
            }
        }
    };
}

settings! {
    /// Approve each deploy's plan.
    auto_approve: bool = false, switch;
    /// Approve each destroy's plan.
    auto_approve_destroy: bool = false, switch;
    /// Approve each instance run whose plan changes only instances.
    auto_approve_instances: bool = false, switch;
    /// Who may approve: the unique id or ARN of an IAM user or role, `@` and a forge's login, `user:ADDRESS` or `group:NAME`. Empty lets all approvers.
    approvers: Vec<String> = Vec::new(), |text| list(text, approver);
    /// Whether whoever submitted a run may approve it.
    allow_self_approval: bool = true, switch;
    /// The time between drift runs.
    #[schemars(range(min = 1, max = YEAR), extend("format" = "seconds"))]
    drift_every: Option<u64> = None, |text| seconds(text, 1, YEAR);
    /// The time between instance runs that no request has caused.
    #[schemars(range(min = 1, max = YEAR), extend("format" = "seconds"))]
    reconcile_every: Option<u64> = None, |text| seconds(text, 1, YEAR);
    /// The role that the engine works under.
    #[schemars(pattern(ROLE_PATTERN))]
    role: Option<String> = None, role;
    /// The role for plans, in the same account. Without one they get `role`, limited to reading.
    #[schemars(pattern(ROLE_PATTERN))]
    plan_role: Option<String> = None, role;
    /// The roles that a source may name in place of `role`.
    #[schemars(inner(pattern(ROLE_PATTERN)))]
    allowed_roles: Vec<String> = Vec::new(), |text| list(text, role);
    /// Unset takes the engine that the worker has.
    engine: Option<EngineChoice> = None, engine;
    /// Run providers behind furrow's proxy.
    provider_proxy: bool = true, switch;
    /// For each run that names none. Unset lets a plan find its own pace.
    #[schemars(range(min = 1, max = MOST_PARALLELISM))]
    parallelism: Option<u32> = None, |text| count(text, 1, MOST_PARALLELISM);
    /// Who keeps the state. It is unset until it is chosen, or fixed by the first state.
    state: Option<StateHome> = None, |text| word::<StateHome>(text, "`managed` or `own`");
    /// Where the sources' backend block says that the state is. The first deploy fixes it.
    backend: Option<String> = None, any_text;
    /// Arguments for the source's own backend.
    backend_config: Entries = Entries::new(), |_| by_entry("backend_config");
    /// What `terraform.workspace` reads, and the engine's workspace in the source's own backend.
    engine_workspace: Option<String> = None, any_text;
    /// `s3://BUCKET/KEY`, which gets a copy of each final state.
    #[schemars(pattern("^s3://[^/]+/+[^/]"))]
    publish_state: Option<String> = None, s3_address;
    /// Where applies run.
    runner: Runner = Runner::Auto, |text| word::<Runner>(text, "`auto`, `lambda` or `codebuild`");
    /// Automatic retries after a temporary failure.
    #[schemars(range(max = 10))]
    retries: u32 = 2, |text| count(text, 0, 10);
    /// The time before the first automatic retry. Each further one waits twice as long.
    #[schemars(range(max = YEAR), extend("format" = "seconds"))]
    retry_wait: u64 = 15, |text| seconds(text, 0, YEAR);
    /// How long a plan can be applied.
    #[schemars(range(min = 1, max = YEAR), extend("format" = "seconds"))]
    plan_expiry: u64 = 7 * DAY, |text| seconds(text, 1, YEAR);
    /// Start no run but previews and edits of the state.
    paused: bool = false, switch;
    /// Why it is paused. The end of the pause clears it.
    pause_reason: Option<String> = None, any_text;
    /// The repository whose project file lists it. The first deploy sets it, and another repository is refused.
    repository: Option<String> = None, any_text;
    /// Its directory in that repository. A source from another one is refused.
    directory: Option<String> = None, any_text;
    /// Patterns of the workspaces that may read its outputs, besides those of its own repository.
    output_readers: Vec<Pattern> = Vec::new(), |text| list(text, pattern);
    /// What a `cloud` block selects it by. Each is a word, or `KEY=VALUE`.
    tags: Vec<String> = Vec::new(), |text| list(text, any_text);
    /// Where an engine with a `cloud` block plans and applies.
    execution: Execution = Execution::Remote, |text| word::<Execution>(text, "`remote` or `local`");
    /// The configuration directory within what such an engine uploads. Unset takes `directory`.
    working_directory: Option<String> = None, relative_folder;
    /// How long ended runs, and releases that none of the others names, are kept. Unset keeps them for ever.
    #[schemars(range(min = DAY, max = LONGEST_RETENTION), extend("format" = "seconds"))]
    retention: Option<u64> = None, |text| seconds(text, DAY, LONGEST_RETENTION);
    /// Environment variables of the engine and the hooks. They are not masked.
    env: Entries = Entries::new(), |_| by_entry("env");
    /// Values of the configuration's variables. They are not masked.
    var: Entries = Entries::new(), |_| by_entry("var");
}

type Entries = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StateHome {
    #[default]
    Managed,
    /// The backend that the source declares.
    Own,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Execution {
    Remote,
    /// On the user's machine. furrow keeps the state and its lock.
    Local,
}

const DAY: u64 = 24 * 60 * 60;
const YEAR: u64 = 365 * DAY;
const ROLE_PATTERN: &str = "^arn:[^:]*:iam::[0-9]{12}:role/";
const MAX_VALUE_BYTES: usize = 2048;
const MAX_ENTRIES: usize = 32;
/// They share one item with the waiting runs.
const MAX_BYTES: usize = 32 << 10;
const LONGEST_RETENTION: u64 = 3653 * DAY;

impl Settings {
    pub fn state_home(&self) -> StateHome {
        self.state.unwrap_or_default()
    }

    /// Sets one key from its text. Empty text restores the default.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Refusal> {
        let (key, text, before) = (key.trim(), text.trim(), self.bytes());
        let refuse = |problem: String| Refusal::invalid(format!("cannot set `{key}`: {problem}"));
        if text.len() > MAX_VALUE_BYTES || text.contains(char::is_control) {
            return Err(refuse(format!("a value is one line of at most {MAX_VALUE_BYTES} bytes")));
        }
        self.assign(key, Some(text).filter(|text| !text.is_empty())).map_err(refuse)?;
        if self.bytes() > MAX_BYTES.max(before) {
            let limit = MAX_BYTES >> 10;
            return Err(refuse(format!(
                "a workspace's settings take at most {limit} KiB; put long values in the source"
            )));
        }
        Ok(())
    }

    /// The keys that differ from `old`, each with its new value unless that is free text, which could be a secret.
    pub fn changes_from(&self, old: &Self) -> Vec<(String, Option<String>)> {
        let (new, old) = (serde_json::json!(self), serde_json::json!(old));
        let mut changes = Vec::new();
        for key in Self::KEYS.iter().filter(|key| new[key] != old[key]) {
            let (new, old) = (&new[key], &old[key]);
            let Some((entries, earlier)) = new.as_object().zip(old.as_object()) else {
                changes.push((key.to_string(), Some(new.as_str().map_or_else(|| new.to_string(), str::to_owned))));
                continue;
            };
            let names = std::collections::BTreeSet::from_iter(entries.keys().chain(earlier.keys())).into_iter();
            changes.extend(names.filter(|name| new[name] != old[name]).map(|name| (format!("{key}.{name}"), None)));
        }
        changes
    }

    fn bytes(&self) -> usize {
        serde_json::json!(self).to_string().len()
    }

    /// A plan is bound to it, because the environment may choose the region or the account.
    pub fn environment_digest(&self) -> Option<String> {
        (!self.env.is_empty()).then(|| sha256(serde_json::json!(self.env).to_string().as_bytes()))
    }

    fn assign_entry(&mut self, key: &str, text: Option<&str>) -> Result<(), String> {
        let (entries, name, kind) = match key.split_once('.') {
            Some(("backend_config", name)) => (&mut self.backend_config, name, None),
            Some(("env", name)) => (&mut self.env, name, Some(SecretKind::Env)),
            Some(("var", name)) => (&mut self.var, name, Some(SecretKind::Var)),
            _ => return Err(format!("there is no such setting; {}", advice(key, Self::KEYS, "settings"))),
        };
        match (text, kind) {
            (_, None) if name.is_empty() || name.len() > 64 || name.contains('=') => {
                return Err("name an argument of the backend after the dot".to_owned());
            }
            (_, Some(kind)) if let Some(problem) = kind.problem_with(name) => return Err(problem.to_owned()),
            (None, _) => drop(entries.remove(name)),
            (Some(text), _) => drop(entries.insert(name.to_owned(), text.to_owned())),
        }
        match self.backend_config.len() > MAX_ENTRIES {
            true => Err(format!("a backend takes at most {MAX_ENTRIES} entries")),
            false => Ok(()),
        }
    }
}

fn any_text(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

fn relative_folder(text: &str) -> Result<String, String> {
    let folder = text.trim_start_matches("./").trim_end_matches('/').parse::<Folder>();
    folder.map(|it| it.to_string()).map_err(|_| format!("expected a relative path such as envs/prod, not {text:?}"))
}

fn by_entry(group: &str) -> Result<Entries, String> {
    Err(format!("give each entry as `{group}.NAME=VALUE`"))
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
    role_account(text).map(|_| text.to_owned()).ok_or_else(expected)
}

/// The account of a role's ARN, or nothing if the text is not one.
pub(crate) fn role_account(arn: &str) -> Option<&str> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, name] if account.len() == 12 && name.starts_with("role/") => Some(account),
        _ => None,
    }
}

/// One entry of the `approvers` setting.
fn approver(text: &str) -> Result<String, String> {
    let is_iam_arn = text.starts_with("arn:") && text.split(':').nth(2) == Some("iam");
    if text.contains('*') || (text.contains(':') && !is_iam_arn && !is_of_sign_in(text)) {
        return Err(format!(
            "expected a user's or role's unique id or ARN, not {text:?}; patterns are not taken, nor sessions, whose names anyone can choose"
        ));
    }
    Ok(text.to_owned())
}

fn pattern(text: &str) -> Result<Pattern, String> {
    text.parse().map_err(|refusal: Refusal| refusal.message)
}

fn list<T>(text: &str, read: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    text.split([',', ' ']).filter(|item| !item.is_empty()).map(read).collect()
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

fn count(text: &str, least: u32, most: u32) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|count| (least..=most).contains(count))
        .ok_or_else(|| format!("expected {least} to {most}, not {text:?}"))
}

/// An age for `furrow prune`. A bare number is refused, because 30 would be meant as days.
pub fn parse_age(text: &str) -> Result<u64, String> {
    match text.parse::<u64>() {
        Ok(1..) => Err(format!("give the time a unit, such as {text}d")),
        _ => seconds(text, 0, LONGEST_RETENTION),
    }
}

fn seconds(text: &str, least: u64, most: u64) -> Result<u64, String> {
    let duration = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    let seconds = duration.ok().map(|duration| duration.as_secs());
    seconds.filter(|seconds| (least..=most).contains(seconds)).ok_or_else(|| {
        let least = if least == DAY { "1d".to_owned() } else { format!("{least}s") };
        format!("expected a time from {least} to {}d, such as 36h or 7d, not {text:?}", most / DAY)
    })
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
