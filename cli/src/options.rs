//! The engine's own options on furrow's command line, and the engine's variables that furrow does not pass on.

use std::ffi::OsString;

use clap::ArgAction;
use furrow_shared::model::{LogLevel, MOST_PARALLELISM, Options};

use crate::terminal::warn;

/// Those that every plan takes.
#[derive(clap::Args)]
pub struct Pace {
    /// Work on at most this many objects at once, in the plan and in its apply
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_PARALLELISM)))]
    parallelism: Option<u32>,
    /// Keep the engine's and providers' debug log for administrators: trace, debug, info, warn or error
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<LogLevel>,
}

/// Those that a destroy takes too.
#[derive(clap::Args)]
pub struct Scope {
    /// Plan only this address and what it needs
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Plan all but this address and what needs it
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
    /// With =false, trust the state, and do not look for changes from outside
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value = "true")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    refresh: bool,
    #[command(flatten)]
    pace: Pace,
}

impl From<Pace> for Options {
    fn from(Pace { parallelism, log_level }: Pace) -> Self {
        Self { parallelism, log_level, ..Self::default() }
    }
}

impl From<Scope> for Options {
    fn from(Scope { target, exclude, refresh, pace }: Scope) -> Self {
        Self { target, exclude, refresh, ..pace.into() }
    }
}

/// Each would have steered the bare engine.
pub fn warn_of_ignored_variables() {
    for (name, _) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_string_lossy();
        let instead = match &*name {
            "TF_WORKSPACE" => "the `engine_workspace` setting",
            "TF_LOG" => "--log-level",
            _ if name.starts_with("TF_CLI_ARGS") => "furrow's own options",
            _ => continue,
        };
        warn(format!("the engine does not get your {name}; use {instead}"));
    }
}

/// Turns the engine's spellings, such as `-var-file=x`, into long flags.
pub fn with_long_flags(arguments: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    // The last line is of those that furrow lacks, so that it refuses each by its whole name.
    const NAMES: &str = "var var-file auto-approve detailed-exitcode json raw force
        target replace exclude destroy refresh refresh-only parallelism generate-config-out
        chdir compact-warnings exclude-file input invoke lock lock-timeout no-color out state target-file upgrade";
    let mut are_operands = false;
    arguments.map(move |argument| {
        are_operands |= argument == "--";
        let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
        if are_operands || !name.is_some_and(|name| NAMES.split_whitespace().any(|known| known == name)) {
            return argument;
        }
        let argument = if argument == "-auto-approve=true" { "-auto-approve".into() } else { argument };
        OsString::from_iter(["-".into(), argument])
    })
}
