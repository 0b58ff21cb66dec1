//! Runs another program, never through a shell.

use std::process::{Command, Output};

use furrow_shared::text::shorten;

use crate::{Failure, Result};

const LONGEST_OUTPUT: usize = 64 << 10;

/// One whose output furrow reads, so it must not be translated, and which must ask no questions.
pub fn system_tool(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("LC_ALL", "C").env("DEBIAN_FRONTEND", "noninteractive");
    command
}

/// What it printed, whatever its exit status.
pub fn ask(command: &mut Command) -> Result<Output> {
    command.output().map_err(|cause| Failure::Spawn { program: command.get_program().display().to_string(), cause })
}

/// Its standard output, if it succeeds.
pub fn run(command: &mut Command) -> Result<String> {
    let output = ask(command)?;
    if output.status.success() { Ok(stdout(&output)) } else { Err(failed(command, &output)) }
}

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn failed(command: &Command, Output { status, stdout, stderr }: &Output) -> Failure {
    let output = shorten(String::from_utf8_lossy(&[&stdout[..], stderr].concat()).trim(), LONGEST_OUTPUT);
    Failure::Command { command: spelling(command), status: *status, output }
}

/// As a person would type it.
pub fn spelling(command: &Command) -> String {
    let words =
        Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()).map(|w| w.to_string_lossy()));
    shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_else(|_| words.join(" "))
}
