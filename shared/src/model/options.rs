//! The engine's own options for one run.

use std::ops::Not;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::{Capability, EngineChoice};
use crate::model::{Mode, is_file_name};
use crate::refusal::Refusal;
use crate::text::shorten;

/// Each waiting run is held in its workspace's item, which must stay small.
const ADDRESS_BYTES: usize = 4096;
/// Lambda allows 1,024 threads and descriptors in all.
pub const MOST_PARALLELISM: u32 = 1000;
const ADDRESS_PATTERN: &str = r"^[A-Za-z_\u00aa-\uffff].*\.";

// A default is left out of the JSON, so that every spelling of one job has one digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// Plan only these addresses and what they depend on.
    #[schemars(inner(pattern(ADDRESS_PATTERN)))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<String>,
    /// Replace these objects even if they have not changed.
    #[schemars(inner(pattern(ADDRESS_PATTERN)))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    /// Plan all but these addresses and what depends on them. It needs OpenTofu 1.9.
    #[schemars(inner(pattern(ADDRESS_PATTERN)))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Makes a preview one of a destroy.
    #[serde(skip_serializing_if = "Not::not")]
    pub destroy: bool,
    /// Only record in the state what has changed from outside.
    #[serde(skip_serializing_if = "Not::not")]
    pub refresh_only: bool,
    /// Look for changes from outside. The default is true.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub refresh: bool,
    /// The most objects that the plan and its apply work on at once.
    #[schemars(range(min = 1, max = MOST_PARALLELISM))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parallelism: Option<u32>,
    /// The name of the file that the engine writes configuration to, for `import` blocks that lack it.
    #[schemars(pattern("^[^/]{1,255}$"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate_config_out: Option<String>,
    /// Keep the engine's debug log, which only administrators can read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_level: Option<LogLevel>,
}

/// The values of `TF_LOG`, in either case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", try_from = "String")]
#[schemars(!try_from)]
pub enum LogLevel {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

impl FromStr for LogLevel {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let all = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error];
        let found = all.into_iter().find(|level| level.to_string().eq_ignore_ascii_case(text));
        found.ok_or("a log level is trace, debug, info, warn or error")
    }
}

impl TryFrom<String> for LogLevel {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        text.parse()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Vec::new(),
            replace: Vec::new(),
            exclude: Vec::new(),
            destroy: false,
            refresh_only: false,
            refresh: true,
            parallelism: None,
            generate_config_out: None,
            log_level: None,
        }
    }
}

impl Options {
    pub const KEYS: [&str; 9] = [
        "target",
        "replace",
        "exclude",
        "destroy",
        "refresh_only",
        "refresh",
        "parallelism",
        "generate_config_out",
        "log_level",
    ];

    /// Whether the plan leaves part of the configuration out.
    pub fn is_partial(&self) -> bool {
        !self.target.is_empty() || !self.exclude.is_empty()
    }

    /// Whether it uses any that format 1 lacks.
    pub fn is_of_format_2(&self) -> bool {
        *self != Self { target: self.target.clone(), replace: self.replace.clone(), ..Self::default() }
    }

    pub fn destroys(&self, mode: Mode) -> bool {
        self.destroy || mode == Mode::Destroy
    }

    pub fn check(&self, mode: Mode) -> Result<(), Refusal> {
        let addresses = || self.target.iter().chain(&self.replace).chain(&self.exclude);
        let (destroys, replaces) = (self.destroys(mode), !self.replace.is_empty());
        let harmless = Self { parallelism: self.parallelism, log_level: self.log_level, ..Self::default() };
        let problem = match &self.generate_config_out {
            _ if mode == Mode::Drift && *self != harmless => {
                "a drift run looks at everything; remove every option but `parallelism` and `log_level`"
            }
            _ if self.destroy && mode == Mode::Deploy => {
                "`destroy` is for a preview; to destroy, use the mode `destroy`"
            }
            _ if destroys && replaces => "a destroy replaces nothing; remove `replace`",
            _ if self.refresh_only && (destroys || replaces || !self.refresh) => {
                "`refresh_only` changes no resource and must refresh; remove `destroy`, `replace` and `refresh`"
            }
            _ if !self.target.is_empty() && !self.exclude.is_empty() => {
                "the engine takes `target` or `exclude`, and not both; remove one"
            }
            // The release would lack the configuration, so the next plan would destroy what this one imported.
            Some(_) if mode != Mode::Preview => "`generate_config_out` is for a preview; use the mode `preview`",
            Some(name) if !is_file_name(name) => "`generate_config_out` takes a file's name, such as generated.tf",
            _ if self.parallelism.is_some_and(|count| !(1..=MOST_PARALLELISM).contains(&count)) => {
                &format!("`parallelism` is a number from 1 to {MOST_PARALLELISM}")
            }
            _ if addresses().map(|address| address.len() + 3).sum::<usize>() > ADDRESS_BYTES => &format!(
                "`target`, `replace` and `exclude` pass the limit of {ADDRESS_BYTES} bytes; name whole modules"
            ),
            _ => match addresses().find(|address| !is_address(address)) {
                Some(wrong) => {
                    &format!("{:?} is not an address, such as `aws_instance.web` or `module.db`", shorten(wrong, 200))
                }
                None => return Ok(()),
            },
        };
        Err(Refusal::invalid(problem))
    }

    pub fn check_for(&self, engine: &EngineChoice) -> Result<(), Refusal> {
        if self.exclude.is_empty() { Ok(()) } else { engine.require(Capability::Exclude, "`exclude`") }
    }

    /// Each that is not at its default, by its key, as an approver is shown it.
    pub fn shown(&self) -> Vec<(&'static str, String)> {
        let all = serde_json::json!(self);
        let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let shown = |key| {
            let value = all.get(key)?;
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            Some((key, Vec::from_iter(items.iter().map(text)).join(", ")))
        };
        Self::KEYS.into_iter().filter_map(shown).collect()
    }
}

/// Only the rough shape. The engine knows the rest.
pub(crate) fn is_address(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && text.contains('.')
        && !text.contains(char::is_control)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn options(value: serde_json::Value) -> Options {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn options_that_contradict_each_other_or_their_mode_are_refused() {
        for (mode, given, reason) in [
            (Mode::Drift, json!({"refresh": false}), "looks at everything"),
            (Mode::Deploy, json!({"destroy": true}), "the mode `destroy`"),
            (Mode::Preview, json!({"destroy": true, "replace": ["a.b"]}), "replaces nothing"),
            (Mode::Destroy, json!({"refresh_only": true}), "changes no resource"),
            (Mode::Deploy, json!({"refresh_only": true, "refresh": false}), "must refresh"),
            (Mode::Deploy, json!({"target": ["a.b"], "exclude": ["a.c"]}), "not both"),
            (Mode::Deploy, json!({"generate_config_out": "a.tf"}), "for a preview"),
            (Mode::Preview, json!({"generate_config_out": "../a.tf"}), "file's name"),
            (Mode::Deploy, json!({"parallelism": 0}), "from 1"),
            (Mode::Deploy, json!({"exclude": ["-lock=false"]}), "not an address"),
        ] {
            let refusal = options(given).check(mode).unwrap_err();
            assert!(refusal.message.contains(reason), "{refusal}");
        }
        assert_eq!(options(json!({"parallelism": 2, "log_level": "DEBUG"})).check(Mode::Drift), Ok(()));
    }

    #[test]
    fn every_option_is_shown_and_no_default() {
        let all = options(json!({
            "target": ["a.b", "a.c"], "replace": ["a.b"], "exclude": ["a.d"], "destroy": true, "refresh_only": true,
            "refresh": false, "parallelism": 3, "generate_config_out": "a.tf", "log_level": "trace",
        }));
        let values = ["a.b, a.c", "a.b", "a.d", "true", "true", "false", "3", "a.tf", "trace"].map(String::from);
        assert_eq!(all.shown(), Vec::from_iter(Options::KEYS.into_iter().zip(values)));
        assert_eq!(json!(all).as_object().unwrap().len(), Options::KEYS.len());
        assert_eq!(Options::default().shown(), []);
    }
}
