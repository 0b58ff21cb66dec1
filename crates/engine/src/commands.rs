//! The engine's commands, as furrow gives them: never asking, never coloured.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use furrow_proxy::change::JOURNAL_VARIABLE;
use furrow_proxy::pace::{PACE_VARIABLE, PARALLELISM, Pace};
use furrow_shared::engine::Capability;
use furrow_shared::engine::phrases::ABOUT_THE_RUNS_LOCK_FILE;
use furrow_shared::model::{Line, LineKind, Options};
use tokio::sync::watch;

use crate::environment::Environment;
use crate::process::{Pipe, Process, Reading};
use crate::report::Heard;
use crate::{Binary, Directory, Permit, Preparation, Report, Result, Tap, events};

const SCRIPT_GRACE: Duration = Duration::from_secs(5);

/// An engine, set up in one directory.
pub struct Engine {
    pub binary: Binary,
    pub directory: Directory,
    pub environment: Environment,
    /// Named to each command that takes variables, weakest first.
    pub variable_files: Vec<PathBuf>,
    /// Kept by `link_providers`.
    pub is_proxied: AtomicBool,
    pub permit: watch::Receiver<Permit>,
    pub on_line: Arc<dyn Fn(Line) + Send + Sync>,
}

/// Where an `init` gets providers.
pub struct ProviderSource<'a> {
    /// If set, it replaces the registries and mirrors that the engine is set up with.
    pub mirror: Option<&'a Path>,
    /// What it has is taken without a download or a check. A plugin cache of the user's is never read or written.
    pub plugin_cache: &'a Path,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Events,
    /// Events of a command that may be tried again, whose errors are held back.
    Attempt,
    Text,
    Data,
    /// The same of a command that may be tried again.
    TriedData,
}

fn words<const N: usize>(words: [&str; N]) -> Vec<OsString> {
    words.map(OsString::from).to_vec()
}

fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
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
        arguments.extend(self.directory.preparation().iter().flat_map(|unit| &unit.backend).map(OsString::from));
        arguments.extend(backend_config.iter().map(|(key, value)| flag("backend-config", format!("{key}={value}"))));
        arguments.extend(self.variable_flags());
        arguments.extend(source.mirror.map(|mirror| flag("plugin-dir", mirror)));
        source.name_cache_in(&mut environment);
        let output = if self.binary.can(Capability::JsonInit) { Output::Attempt } else { Output::Text };
        arguments.extend((output == Output::Attempt).then(|| "-json".into()));
        self.run_in(&environment, &self.binary.path, arguments, output, None).await
    }

    /// Logs the errors that a command held back, once it is clear that no other attempt will follow.
    pub fn tell_errors(&self, report: &Report) {
        report.untold.iter().for_each(|line| (self.on_line)(line.clone()));
    }

    /// A plan file alone proves nothing: a failed plan may leave one. Its errors reach the log only through `tell_errors`.
    pub async fn plan(&self, options: &Options, takes_lock: bool, pace: &Pace) -> Result<Report> {
        let mut arguments = words(["plan", "-json", "-input=false", "-no-color", "-detailed-exitcode"]);
        arguments.push(flag("out", self.directory.plan_file()));
        let switches = [
            ("-destroy", options.destroy),
            ("-refresh-only", options.refresh_only),
            ("-refresh=false", !options.refresh),
            ("-lock=false", !takes_lock),
        ];
        arguments.extend(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(switch, _)| switch.into()));
        let lists = [("target", &options.target), ("replace", &options.replace), ("exclude", &options.exclude)];
        for (name, addresses) in lists {
            arguments.extend(addresses.iter().map(|address| flag(name, address)));
        }
        arguments.extend(options.generate_config_out.iter().map(|name| flag("generate-config-out", name)));
        let (mut environment, is_paced) = (self.planning_environment(), self.is_proxied() && pace.learnt.is_some());
        let own = is_paced.then(|| flag("parallelism", PARALLELISM.to_string()));
        arguments.extend(self.parallelism(options).or(own).into_iter().chain(self.variable_flags()));
        pace.announce()?;
        environment.extend(self.is_proxied().then(|| (PACE_VARIABLE.into(), pace.folder.clone().into())));
        self.run_in(&environment, &self.binary.path, arguments, Output::Attempt, None).await
    }

    /// The flag for one that the user has given.
    pub fn parallelism(&self, options: &Options) -> Option<OsString> {
        let units = || self.directory.preparation()?.parallelism.clone();
        options.parallelism.map(|count| count.to_string()).or_else(units).map(|count| flag("parallelism", count))
    }

    fn variable_flags(&self) -> Vec<OsString> {
        let units = self.directory.preparation().into_iter().flat_map(|unit| &unit.variables).map(OsString::from);
        units.chain(self.variable_files.iter().map(|file| flag("var-file", file))).collect()
    }

    /// A plan as JSON, which holds every secret in clear, and perhaps as text. Their errors reach the log
    /// only through `tell_errors`.
    pub async fn show(&self, plan_file: &Path, with_text: bool) -> Result<(Report, Option<Report>)> {
        let _links = self.link_variable_files()?;
        let environment = self.planning_environment();
        let show = |flags: Vec<OsString>| {
            self.run_in(
                &environment,
                &self.binary.path,
                [flags, vec![plan_file.into()]].concat(),
                Output::TriedData,
                None,
            )
        };
        let text = async { if with_text { show(words(["show", "-no-color"])).await.map(Some) } else { Ok(None) } };
        let json = show(words(["show", "-no-color", "-json"]));
        // Without the proxy each would start its own providers, in twice the memory.
        if self.is_proxied() { tokio::try_join!(json, text) } else { Ok((json.await?, text.await?)) }
    }

    pub async fn apply(&self, options: &Options, tap: Option<Tap<'_>>) -> Result<Report> {
        let mut flags = words(["apply", "-json", "-input=false", "-no-color"]);
        flags.extend(self.parallelism(options));
        let plan = vec![self.directory.plan_file().into()];
        if self.binary.can(Capability::VariablesAtApply) {
            flags.extend(self.variable_flags());
        } else if self.uses_encryption()? {
            // The plan holds the variables, but one may be the key to the plan itself.
            return self.run_with_variables([flags, plan].concat(), Output::Events).await;
        }
        let mut environment = self.proxied_environment();
        environment.extend(tap.map(|tap| (JOURNAL_VARIABLE.into(), tap.socket.into())));
        self.run_in(&environment, &self.binary.path, [flags, plan].concat(), Output::Events, tap).await
    }

    pub async fn import(&self, address: &str, id: &str) -> Result<Report> {
        let arguments =
            [words(["import", "-input=false", "-no-color"]), self.variable_flags(), words(["--", address, id])];
        self.run(arguments.concat(), Output::Text).await
    }

    pub async fn pull_state(&self) -> Result<Report> {
        self.run_with_variables(words(["state", "pull", "-no-color"]), Output::Data).await
    }

    pub async fn push_state(&self, file: &Path, force: bool) -> Result<Report> {
        let arguments = [words(["state", "push", "-no-color"]), vec![flag("force", force.to_string()), file.into()]];
        self.run_with_variables(arguments.concat(), Output::Text).await
    }

    pub async fn show_object(&self, address: &str) -> Result<Report> {
        self.run_with_variables(words(["state", "show", "-no-color", "--", address]), Output::Data).await
    }

    /// A command such as `state mv`, whose operands can never be taken for flags.
    pub async fn edit_state(&self, command: &[&str], operands: &[&str]) -> Result<Report> {
        let all = command.iter().chain(&["-no-color", "--"]).chain(operands);
        self.run_with_variables(all.map(OsString::from).collect(), Output::Text).await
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
            self.variable_flags(),
        ];
        let report = self.run_program("/bin/sh".as_ref(), arguments.concat(), Output::Data).await;
        fs_err::remove_file(file)?;
        report
    }

    /// A script of the configuration directory. The shell runs one that names no interpreter itself.
    pub async fn run_script(&self, name: &str) -> Result<Report> {
        let mut permit = self.permit.clone();
        // A shell sits out an interrupt until its command ends, and has no state to save.
        let patience = async {
            let _ = permit.wait_for(|permit| permit.stop.is_some()).await.is_ok();
            tokio::time::sleep(SCRIPT_GRACE).await;
        };
        tokio::select! {
            report = self.run_program("/bin/sh".as_ref(), words(["-c", r#""./$0""#, name]), Output::Text) => report,
            () = patience => Ok(Report::default()),
        }
    }

    async fn run_with_variables(&self, arguments: Vec<OsString>, output: Output) -> Result<Report> {
        let _links = self.link_variable_files()?;
        self.run(arguments, output).await
    }

    /// For a command that may read variables and need not take `-var-file`. While it runs, the files stand in the
    /// directory as the last that the engine loads by itself, so they have the same rank as in a plan.
    fn link_variable_files(&self) -> Result<Vec<tempfile::TempPath>> {
        let units = self.directory.preparation().into_iter().flat_map(Preparation::variable_files).map(PathBuf::from);
        let files = Vec::from_iter(units.chain(self.variable_files.iter().cloned()));
        let files = if self.binary.can(Capability::EarlyVariables) { &files[..] } else { &[] };
        self.directory.link_last_variable_files(files)
    }

    async fn run(&self, arguments: Vec<OsString>, output: Output) -> Result<Report> {
        self.run_program(&self.binary.path, arguments, output).await
    }

    async fn run_program(&self, program: &Path, arguments: Vec<OsString>, output: Output) -> Result<Report> {
        self.run_in(&self.proxied_environment(), program, arguments, output, None).await
    }

    /// Behind the proxy the engine's heap is small, and Go's default would spend much of a plan on collecting it.
    fn planning_environment(&self) -> Environment {
        let mut environment = self.proxied_environment();
        if self.is_proxied() {
            environment.entry("GOGC".into()).or_insert("200".into());
        }
        environment
    }

    fn proxied_environment(&self) -> Environment {
        let mut environment = self.environment.clone();
        let (name, value) = furrow_proxy::ENGINE_VARIABLE;
        environment.extend(self.is_proxied().then(|| (name.into(), value.into())));
        environment
    }

    async fn run_in(
        &self,
        environment: &Environment,
        program: &Path,
        arguments: Vec<OsString>,
        output: Output,
        tap: Option<Tap<'_>>,
    ) -> Result<Report> {
        let heard = Mutex::new(Heard::default());
        let on_line = |pipe, text: &str| {
            let (line, sign) = match (pipe, output) {
                (Pipe::Out, Output::Events | Output::Attempt) => events::read(text),
                _ => (Line::new(LineKind::Info, text), None),
            };
            if let (Some(tap), Some((address, action, event))) = (tap, events::of_object(&line, sign.as_ref())) {
                (tap.on_event)(address, action, event);
            }
            let mut heard = heard.lock().unwrap_or_else(PoisonError::into_inner);
            heard.note(pipe, &line, sign);
            if line.message.trim().is_empty() || line.message.starts_with(ABOUT_THE_RUNS_LOCK_FILE) {
                return;
            }
            match (output, line.kind) {
                (Output::Attempt, LineKind::Error) | (Output::TriedData, _) => heard.report.untold.push(line),
                _ => (self.on_line)(line),
            }
        };
        let stdout = match output {
            Output::Data | Output::TriedData => Reading::Whole,
            _ => tap.map_or(Reading::Lines, |tap| Reading::LinesAtOnce(tap.drain)),
        };
        let process = Process { program, arguments, directory: &self.directory.configuration(), environment, stdout };
        let (exit, stdout) = process.run(&self.permit, &on_line).await?;
        let heard = heard.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(heard.conclude(exit, stdout, program == self.binary.path))
    }
}
