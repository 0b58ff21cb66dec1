//! The engine in a folder of its own, with no workspace and no state: for trying a configuration out, never applying it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use furrow_shared::clock::Clock;
use serde::Deserialize;
use tokio::sync::watch;

use crate::environment::Environment;
use crate::process::{Pipe, Process, Reading};
use crate::{Binary, EngineError, Exit, Permit, ProviderSource, Result, Scratch};

/// No lease limits a trial. Its engine still dies with this process.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const KEPT_STDERR_LINES: usize = 60;
const PLAN_FILE: &str = "trial.tfplan";

pub struct Trial<'a> {
    pub binary: Binary,
    pub folder: Scratch,
    pub environment: Environment,
    /// Hears each line of the engine's stderr, which is where its logs go.
    pub on_log: &'a (dyn Fn(&str) + Sync),
}

/// An error of a plan. It leaves out the engine's quotation of the source, which may be a secret.
#[derive(Debug, Deserialize)]
pub struct Objection {
    severity: String,
    pub summary: String,
    #[serde(default)]
    pub detail: String,
    pub address: Option<String>,
    range: Option<Range>,
}

#[derive(Debug, Deserialize)]
struct Range {
    filename: PathBuf,
}

#[derive(Deserialize)]
struct Event {
    diagnostic: Objection,
}

struct Ending {
    exit: Exit,
    stdout: Vec<u8>,
    stderr: Vec<String>,
}

impl Objection {
    pub fn file(&self) -> Option<&Path> {
        self.range.as_ref().map(|range| range.filename.as_path())
    }
}

impl Trial<'_> {
    pub async fn init(&mut self, source: ProviderSource<'_>) -> Result<()> {
        if source.mirror.is_none() {
            fs_err::create_dir_all(source.plugin_cache)?;
            source.name_cache_in(&mut self.environment);
        }
        let mirror = source.mirror.map(|mirror| format!("-plugin-dir={}", mirror.display()));
        let arguments = ["init", "-input=false", "-no-color"].into_iter().chain(mirror.as_deref());
        self.output_of(&Vec::from_iter(arguments)).await.map(drop)
    }

    /// The JSON of `version`, which also names the providers that `init` chose.
    pub async fn versions(&self) -> Result<Vec<u8>> {
        self.output_of(&["version", "-json"]).await
    }

    pub async fn schemas(&self) -> Result<Vec<u8>> {
        self.output_of(&["providers", "schema", "-json"]).await
    }

    /// Formats the files in the folder `path` in place.
    pub async fn format(&self, path: &str) -> Result<()> {
        self.output_of(&["fmt", "-no-color", "-list=false", path]).await.map(drop)
    }

    /// The plan as JSON, with every secret in clear, or else the errors that prevented it.
    pub async fn plan(&self) -> Result<std::result::Result<Vec<u8>, Vec<Objection>>> {
        let ending = self.run(&["plan", "-json", "-input=false", "-lock=false", &format!("-out={PLAN_FILE}")]).await?;
        if ending.exit == Exit::Code(0) {
            return self.output_of(&["show", "-json", PLAN_FILE]).await.map(Ok);
        }
        let events = ending.stdout.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Event>);
        let errors = Vec::from_iter(events.map(|event| event.diagnostic).filter(|found| found.severity == "error"));
        if errors.is_empty() { Err(ending.failure("plan")) } else { Ok(Err(errors)) }
    }

    async fn output_of(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let ending = self.run(arguments).await?;
        if ending.exit == Exit::Code(0) { Ok(ending.stdout) } else { Err(ending.failure(arguments[0])) }
    }

    async fn run(&self, arguments: &[&str]) -> Result<Ending> {
        let (_holder, permit) =
            watch::channel(Permit { clock: Clock::Steady, live_until: Clock::Steady.now() + LIFETIME, stop: None });
        let stderr = Mutex::new(Vec::new());
        let on_line = |_: Pipe, line: &str| {
            (self.on_log)(line);
            let mut kept = stderr.lock().unwrap_or_else(PoisonError::into_inner);
            if kept.len() == KEPT_STDERR_LINES {
                kept.remove(0);
            }
            kept.push(line.to_owned());
        };
        let process = Process {
            program: &self.binary.path,
            arguments: arguments.iter().map(OsString::from).collect(),
            directory: self.folder.path(),
            environment: &self.environment,
            stdout: Reading::Whole,
        };
        let (exit, stdout) = process.run(&permit, &on_line).await?;
        Ok(Ending { exit, stdout, stderr: stderr.into_inner().unwrap_or_else(PoisonError::into_inner) })
    }
}

impl Ending {
    fn failure(&self, command: &str) -> EngineError {
        let cause = if self.exit == Exit::Killed { "it was killed".into() } else { self.stderr.join("\n") };
        EngineError::Failed { command: command.to_owned(), cause: cause.trim().to_owned() }
    }
}
