//! Evaluates in a child process, a mode of this same binary, that has little memory, no variables and no way to open a
//! file or a socket.

use std::io::{self, BufRead, Read, Write};
use std::process::{Output, Stdio};
use std::time::Duration;

use async_trait::async_trait;
use furrow_shared::limits::MIB;
use furrow_shared::model::RunFacts;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use crate::{Checked, Files, Finding, PolicyError, Result, Source, TestResult, judge, set, testing};

const ARGUMENT: &str = "__policy";
/// The API must answer within 29 seconds.
const SECONDS: u32 = 20;
/// Two at once fit in a function of 2 GB.
const MEMORY: u64 = 768 * MIB;
/// It is sent in one call of the API, as JSON inside JSON.
const SET_BYTES: u64 = 2 * MIB;
const STACK: usize = 64 << 20;
const TIME_FOR_TESTS: Duration = Duration::from_secs(10 * 60);

#[async_trait]
pub trait Evaluator: Send + Sync {
    /// How long all the sets of one plan may take together.
    fn time(&self) -> Duration;

    async fn judge(&self, source: &Source, facts: &RunFacts, plan: &[u8], until: Instant) -> Result<Vec<Finding>>;
}

pub struct Sandbox;

/// The first line of the child's input. A plan follows it.
#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Task {
    Check(Source),
    Test(Files),
    Judge(Source, RunFacts),
}

#[async_trait]
impl Evaluator for Sandbox {
    fn time(&self) -> Duration {
        let chosen = std::env::var("FURROW_POLICY_SECONDS").ok().and_then(|text| text.parse().ok());
        Duration::from_secs(chosen.unwrap_or(SECONDS).into())
    }

    async fn judge(&self, source: &Source, facts: &RunFacts, plan: &[u8], until: Instant) -> Result<Vec<Finding>> {
        ask(&Task::Judge(source.clone(), facts.clone()), plan, until, self.time()).await
    }
}

impl Sandbox {
    /// Returns the set with only the files that judging a plan needs.
    pub async fn check(&self, mut source: Source) -> Result<(Source, Checked)> {
        let time = self.time().max(Duration::from_secs(SECONDS.into()));
        let checked: Checked = ask(&Task::Check(source.clone()), b"", Instant::now() + time, time).await?;
        source.files.retain(|file, _| checked.used.contains(file));
        if json!(source.files).to_string().len() as u64 > SET_BYTES {
            let why =
                format!("its policies and the data that they read are over {} MiB; split the set", SET_BYTES / MIB);
            return Err(PolicyError(why));
        }
        Ok((source, checked))
    }

    pub async fn test(&self, files: Files) -> Result<Vec<TestResult>> {
        ask(&Task::Test(files), b"", Instant::now() + TIME_FOR_TESTS, TIME_FOR_TESTS).await
    }
}

async fn ask<T: DeserializeOwned>(task: &Task, plan: &[u8], until: Instant, time: Duration) -> Result<T> {
    let late = || {
        PolicyError(format!(
            "it did not finish within the limit of {} s; look for a rule that loops over too much",
            time.as_secs()
        ))
    };
    let output = tokio::time::timeout_at(until, run(task, plan, time)).await.map_err(|_| late())?;
    let Output { status, stdout, stderr } =
        output.map_err(|error| PolicyError(format!("its process did not start: {error}")))?;
    serde_json::from_slice(&stdout).unwrap_or_else(|_| {
        let said = String::from_utf8_lossy(&stderr);
        Err(PolicyError(match () {
            () if said.contains("memory allocation of") || said.contains("capacity overflow") => {
                format!(
                    "it needs more than the limit of {} MiB of memory; look for a rule that builds too much",
                    MEMORY / MIB
                )
            }
            () if said.contains("overflowed its stack") => {
                "it recursed too deeply; look for a rule that uses itself".to_owned()
            }
            () => format!("its process ended with {status}: {}", furrow_shared::text::shorten(said.trim(), 300)),
        }))
    })
}

async fn run(task: &Task, plan: &[u8], time: Duration) -> io::Result<Output> {
    // The running image, even if an upgrade has replaced its file.
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.args([ARGUMENT, &time.as_secs().to_string()]).env_clear().kill_on_drop(true);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdin, line) = (child.stdin.take(), format!("{}\n", json!(task)));
    // If the child ends early, how it ended says why.
    let send = async move {
        let mut stdin = stdin?;
        stdin.write_all(line.as_bytes()).await.ok()?;
        stdin.write_all(plan).await.ok()
    };
    tokio::join!(send, child.wait_with_output()).1
}

/// Call it first in the `main` of each program that judges plans. It does not return in the child.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    let seconds = arguments.next().and_then(|text| text.to_str()?.parse().ok()).unwrap_or(u64::from(SECONDS));
    let served = confine(seconds).and_then(|()| std::thread::Builder::new().stack_size(STACK).spawn(serve));
    if let Ok(Err(error)) | Err(error) = served.map(|thread| thread.join().unwrap_or(Ok(()))) {
        eprintln!("{error}");
    }
    std::process::exit(0);
}

/// The limit of CPU ends a child whose parent has died.
fn confine(seconds: u64) -> io::Result<()> {
    for (resource, most) in
        [(Resource::Data, MEMORY), (Resource::Cpu, seconds + 5), (Resource::Core, 0), (Resource::Nofile, 0)]
    {
        let most = Some(rustix::process::getrlimit(resource).maximum.map_or(most, |allowed| allowed.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    Ok(())
}

fn serve() -> io::Result<()> {
    let (mut stdin, mut line, mut plan) = (io::stdin().lock(), String::new(), String::new());
    stdin.read_line(&mut line)?;
    stdin.read_to_string(&mut plan)?;
    let answer = match serde_json::from_str(&line)? {
        Task::Check(source) => serde_json::to_vec(&set::check(&source)),
        Task::Test(files) => serde_json::to_vec(&testing::test(&files)),
        Task::Judge(source, facts) => serde_json::to_vec(&judge::judge(&source, &facts, &plan)),
    };
    io::stdout().write_all(&answer?)?;
    io::stdout().flush()
}
