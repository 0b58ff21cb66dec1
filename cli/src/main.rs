//! The `furrow` command. Against a stack it is a client of the API; embedded, it calls the same functions itself.

mod args;
mod colour;
mod commands;
mod follow;
mod global;
mod home;
mod interrupts;
mod judgement;
mod members;
mod options;
mod progress;
mod project;
mod rollout;
mod selection;
mod source;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use furrow_shared::refusal::Refusal;
use serde_json::json;

use crate::args::Args;
use crate::terminal::note;

/// An end that is no success, and about which everything has been printed as data already.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unsuccessful {
    pub status: u8,
    pub message: String,
}

pub fn unsuccessful(message: impl Into<String>) -> anyhow::Error {
    Unsuccessful { status: 1, message: message.into() }.into()
}

pub fn exit_on_changes(detailed_exitcode: bool, has_changes: bool) -> anyhow::Result<()> {
    if detailed_exitcode && has_changes {
        return Err(Unsuccessful { status: 2, message: String::new() }.into());
    }
    Ok(())
}

fn main() -> ExitCode {
    furrow_engine::serve_if_asked();
    furrow_policy::serve_if_asked();
    let args = match Args::try_parse_from(options::with_long_flags(std::env::args_os())) {
        Ok(args) => args,
        // clap would exit 2, which here means that a plan has changes.
        Err(mut usage) => {
            // clap's own tip is to make an operand of it.
            if usage.kind() == ErrorKind::UnknownArgument {
                let tip =
                    "furrow takes only the options that `--help` lists, and never needs a prompt or a lock turned off";
                usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            if usage.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
                let _ = terminal::print_json(&json!({"error": {"code": "invalid", "message": usage.to_string()}}));
            }
            return if usage.print().is_ok() && !usage.use_stderr() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        }
    };
    let as_json = args.global.json;
    let result =
        tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(args::run(args)));
    result.map_or_else(|error| report(&error, as_json), |()| ExitCode::SUCCESS)
}

fn report(error: &anyhow::Error, as_json: bool) -> ExitCode {
    if let Some(Unsuccessful { status, message }) = error.downcast_ref() {
        if !message.is_empty() {
            note(format!("error: {message}"));
        }
        return ExitCode::from(*status);
    }
    note(format!("error: {error:#}"));
    if as_json {
        let code = error.downcast_ref::<Refusal>().map_or(json!("failed"), |refusal| json!(refusal.code));
        let _ = terminal::print_json(&json!({"error": {"code": code, "message": format!("{error:#}")}}));
    }
    ExitCode::FAILURE
}
