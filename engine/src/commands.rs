//! The engine's commands, as furrow gives them: never asking, never coloured.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use furrow_shared::focus::Focus;
use furrow_shared::log::{Kind, Line};
use tokio::sync::watch;

use crate::environment::Environment;
use crate::process::{Pipe, Process};
use crate::{Binary, Directory, Exit, Leash, Result, events, is_unanswered_call};

/// This warning is about the run's own copy of the lock file, which nobody commits.
const ABOUT_THE_RUNS_LOCK_FILE: &str = "Warning: Incomplete lock file information";
const KEPT_ERRORS: usize = 50;
const KEPT_STDERR_BYTES: usize = 1 << 16;

/// An engine, set up in one directory.
pub struct Engine {
    pub binary: Binary,
    pub directory: Directory,
    pub environment: Environment,
    /// Named to each command that takes variables, weakest first.
    pub variable_files: Vec<PathBuf>,
    /// Kept by `link_providers`.
    pub is_proxied: AtomicBool,
    pub leash: watch::Receiver<Leash>,
    pub on_line: Arc<dyn Fn(Line) + Send + Sync>,
}

/// Where an `init` gets providers.
pub struct ProviderSource<'a> {
    /// If set, it replaces the registries and mirrors that the engine is set up with.
    pub mirror: Option<&'a Path>,
    /// What it has is taken without a download or a check. A plugin cache of the user's is never read or written.
    pub plugin_cache: &'a Path,
}

pub struct PlanOptions<'a> {
    pub destroy: bool,
    pub focus: &'a Focus,
}

/// How one command went. Its text is not masked.
#[derive(Debug)]
pub struct Report {
    pub exit: Exit,
    pub errors: Vec<String>,
    /// Only of commands that print data.
    pub stdout: Vec<u8>,
    /// Whether the engine began to work on any resource.
    pub touched_resources: bool,
    untold: Vec<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Events,
    /// Events of a command that may be tried again, whose errors are held back.
    Attempt,
    Text,
    Data,
}

#[derive(Default)]
struct Heard {
    errors: Vec<String>,
    untold: Vec<Line>,
    stderr: String,
    /// Some errors come as text on stdout, even under `-json`.
    plain_error: String,
    touched_resources: bool,
}

fn words<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.map(OsString::from).to_vec()
}

fn flag(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut flag = OsString::from(format!("-{name}="));
    flag.push(value);
    flag
}

impl ProviderSource<'_> {
    pub(crate) fn name_cache_in(&self, environment: &mut Environment) {
        environment.insert("TF_PLUGIN_CACHE_DIR".into(), self.plugin_cache.into());
        environment.insert("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE".into(), "1".into());
    }
}

impl Engine {
    /// Its errors reach the log only through `tell_errors`.
    pub async fn init(&self, backend_config: &BTreeMap<String, String>, source: ProviderSource<'_>) -> Result<Report> {
        let (mut arguments, mut environment) = (words(["init", "-input=false", "-no-color"]), self.environment.clone());
        arguments.extend(backend_config.iter().map(|(key, value)| flag("backend-config", format!("{key}={value}"))));
        arguments.extend(self.early_variable_files());
        arguments.extend(source.mirror.map(|mirror| flag("plugin-dir", mirror)));
        source.name_cache_in(&mut environment);
        let output = if self.binary.has_json_init() { Output::Attempt } else { Output::Text };
        arguments.extend((output == Output::Attempt).then(|| "-json".into()));
        self.run_in(&environment, &self.binary.path, arguments, output).await
    }

    /// Logs the errors of an `init` or a plan, once it is clear that no other attempt will follow.
    pub fn tell_errors(&self, report: &Report) {
        report.untold.iter().for_each(|line| (self.on_line)(line.clone()));
    }

    /// Exits 0 with no changes and 2 with some. A plan file alone proves nothing: a failed plan may leave one.
    /// Its errors reach the log only through `tell_errors`.
    pub async fn plan(&self, options: &PlanOptions<'_>) -> Result<Report> {
        let mut arguments = words(["plan", "-json", "-input=false", "-no-color", "-detailed-exitcode"]);
        arguments.push(flag("out", self.directory.plan_file()));
        arguments.extend(options.destroy.then(|| "-destroy".into()));
        arguments.extend(options.focus.target.iter().map(|address| flag("target", address)));
        arguments.extend(options.focus.replace.iter().map(|address| flag("replace", address)));
        arguments.extend(self.variable_files());
        self.run(arguments, Output::Attempt).await
    }

    fn variable_files(&self) -> Vec<OsString> {
        self.variable_files.iter().map(|file| flag("var-file", file)).collect()
    }

    /// OpenTofu reads variables in module sources, backends and encryption, so each of its commands needs them.
    fn early_variable_files(&self) -> Vec<OsString> {
        let identity = &self.binary.identity;
        if identity.name == "opentofu" && identity.numbers() >= [1, 8, 0] { self.variable_files() } else { Vec::new() }
    }

    pub async fn show_text(&self) -> Result<Report> {
        self.show(["show", "-no-color"]).await
    }

    /// Holds every secret in clear.
    pub async fn show_json(&self) -> Result<Report> {
        self.show(["show", "-no-color", "-json"]).await
    }

    pub async fn apply(&self) -> Result<Report> {
        let arguments = [words(["apply", "-json", "-input=false", "-no-color"]), self.variable_files()].concat();
        self.run([arguments, vec![self.directory.plan_file().into()]].concat(), Output::Events).await
    }

    async fn show<const N: usize>(&self, command: [&str; N]) -> Result<Report> {
        self.run(
            [words(command), self.early_variable_files(), vec![self.directory.plan_file().into()]].concat(),
            Output::Data,
        )
        .await
    }

    pub async fn import(&self, address: &str, id: &str) -> Result<Report> {
        let arguments =
            [words(["import", "-input=false", "-no-color"]), self.variable_files(), words(["--", address, id])];
        self.run(arguments.concat(), Output::Text).await
    }

    pub async fn pull_state(&self) -> Result<Report> {
        self.run([words(["state", "pull", "-no-color"]), self.early_variable_files()].concat(), Output::Data).await
    }

    pub async fn push_state(&self, file: &Path, force: bool) -> Result<Report> {
        let arguments = [
            words(["state", "push", "-no-color"]),
            self.early_variable_files(),
            vec![flag("force", force.to_string()), file.into()],
        ];
        self.run(arguments.concat(), Output::Text).await
    }

    /// A command such as `state mv`, whose operands can never be taken for flags.
    pub async fn edit_state(&self, command: &[&str], operands: &[&str]) -> Result<Report> {
        let flags = self.early_variable_files().into_iter().chain(words(["-no-color", "--"]));
        self.run(
            command.iter().map(OsString::from).chain(flags).chain(operands.iter().map(OsString::from)).collect(),
            Output::Text,
        )
        .await
    }

    /// Prints the value of a template of the root module, quoted, on the last line. Null is empty text.
    pub async fn evaluate(&self, template: &str) -> Result<Report> {
        const ASK: &str = r#"echo 'try(nonsensitive(sensitive(join("", [local.furrow_question]))), "")' | "$0" "$@""#;
        let file = self.directory.configuration().join("furrow_question.tf.json");
        fs_err::write(&file, serde_json::json!({"locals": {"furrow_question": template}}).to_string())?;
        let arguments = [
            words(["-c", ASK]),
            vec![self.binary.path.clone().into()],
            words(["console", "-no-color"]),
            self.variable_files(),
        ];
        let report = self.run_program("/bin/sh".as_ref(), arguments.concat(), Output::Data).await;
        fs_err::remove_file(file)?;
        report
    }

    /// A script of the configuration directory. The shell runs one that names no interpreter itself.
    pub async fn run_script(&self, name: &str) -> Result<Report> {
        self.run_program("/bin/sh".as_ref(), words(["-c", r#""./$0""#, name]), Output::Text).await
    }

    async fn run(&self, arguments: Vec<OsString>, output: Output) -> Result<Report> {
        self.run_program(&self.binary.path, arguments, output).await
    }

    async fn run_program(&self, program: &Path, arguments: Vec<OsString>, output: Output) -> Result<Report> {
        let mut environment = self.environment.clone();
        let (name, value) = furrow_proxy::ENGINE_VARIABLE;
        environment.extend(self.is_proxied.load(Ordering::Relaxed).then(|| (name.into(), value.into())));
        self.run_in(&environment, program, arguments, output).await
    }

    async fn run_in(
        &self,
        environment: &Environment,
        program: &Path,
        arguments: Vec<OsString>,
        output: Output,
    ) -> Result<Report> {
        let heard = Mutex::new(Heard::default());
        let on_line = |pipe, text: &str| {
            let line = match (pipe, output) {
                (Pipe::Out, Output::Events | Output::Attempt) => events::read(text),
                _ => Line::new(Kind::Info, text),
            };
            let mut heard = heard.lock().unwrap_or_else(PoisonError::into_inner);
            heard.note(pipe, &line);
            if output == Output::Attempt && line.kind == Kind::Error {
                heard.untold.push(line);
            } else if !line.message.trim().is_empty() && !line.message.starts_with(ABOUT_THE_RUNS_LOCK_FILE) {
                (self.on_line)(line);
            }
        };
        let directory = &self.directory.configuration();
        let process = Process { program, arguments, directory, environment, capture: output == Output::Data };
        let (exit, stdout) = process.run(&self.leash, &on_line).await?;
        let Heard { mut errors, untold, stderr, plain_error, touched_resources } =
            heard.into_inner().unwrap_or_else(PoisonError::into_inner);
        if errors.is_empty() {
            errors.extend(
                [stderr.trim(), plain_error.trim()].into_iter().find(|text| !text.is_empty()).map(str::to_owned),
            );
        }
        Ok(Report { exit, errors, stdout, touched_resources, untold })
    }
}

impl Heard {
    fn note(&mut self, pipe: Pipe, line: &Line) {
        // A data source is read with the same events.
        self.touched_resources |=
            line.kind == Kind::ApplyStart && line.resource.as_ref().is_none_or(|subject| subject.action != "read");
        if pipe == Pipe::Out
            && line.kind == Kind::Info
            && (line.message.starts_with("Error") || !self.plain_error.is_empty())
            && self.plain_error.len() < KEPT_STDERR_BYTES
        {
            self.plain_error.extend([&line.message, "\n"]);
        }
        // However many errors come first, the caller must learn of a provider's death.
        let is_first_death =
            || is_unanswered_call(&line.message) && !self.errors.iter().any(|error| is_unanswered_call(error));
        if line.kind == Kind::Error && (self.errors.len() < KEPT_ERRORS || is_first_death()) {
            self.errors.push(line.message.clone());
        }
        if pipe == Pipe::Err && self.stderr.len() < KEPT_STDERR_BYTES {
            self.stderr.extend([&line.message, "\n"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_providers_death_is_kept_in_each_wording_however_late_it_comes() {
        let call = "plugin6.(*GRPCProvider).ApplyResourceChange";
        for (error, is_death) in [
            (format!("Error: Plugin did not respond\nIt failed to respond to the {call} call."), true),
            (format!("Error: Request cancelled\nThe {call} request was cancelled."), true),
            (format!("Error: Plugin error\nThe plugin returned an unexpected error from {call}: EOF"), true),
            (format!("Error: Unsupported plugin method\nThe {call} method is not supported."), false),
            ("Error: creating a bucket: Request cancelled".to_owned(), false),
        ] {
            let mut heard = Heard::default();
            for text in std::iter::repeat_n("Error: denied", KEPT_ERRORS).chain([error.as_str()]) {
                heard.note(Pipe::Out, &Line::new(Kind::Error, text));
            }
            assert_eq!(heard.errors.iter().any(|error| is_unanswered_call(error)), is_death, "{error}");
        }
    }
}
