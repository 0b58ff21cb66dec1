//! Runs one program under a guardian, draining both of its pipes until it ends.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use furrow_shared::clock::Clock;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::sync::watch;

use crate::environment::Environment;
use crate::guardian::{self, Ending, Order};
use crate::pipe::{Drain, read_lines, read_whole};
use crate::{EngineError, Result};

/// A child that left the process group may hold the pipes open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(5);

/// What the worker allows the engine at this moment.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    pub clock: Clock,
    pub live_until: SystemTime,
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// One SIGINT, on which the engine saves its state. A second would make it give that up.
    Interrupt,
    /// Providers that are behind the proxy hear of the interrupt too, and abandon their calls.
    Abandon,
    Kill,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    /// By a signal, or never started because the worker had already asked for a stop.
    #[default]
    Killed,
}

pub(crate) struct Process<'a> {
    pub program: &'a Path,
    pub arguments: Vec<OsString>,
    pub directory: &'a Path,
    pub environment: &'a Environment,
    pub stdout: Reading<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    Whole,
    Lines,
    LinesAtOnce(&'a Drain),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pipe {
    Out,
    Err,
}

impl Process<'_> {
    pub async fn run(
        self,
        permit: &watch::Receiver<Permit>,
        on_line: &(impl Fn(Pipe, &str) + Sync),
    ) -> Result<(Exit, Vec<u8>)> {
        if permit.borrow().stop.is_some() {
            return Ok((Exit::Killed, Vec::new()));
        }
        let not_started = |cause: String| EngineError::Start { program: self.program.display().to_string(), cause };
        let (socket, guardian_end) = std::os::unix::net::UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let mut child = (tokio::process::Command::new(own_binary()?).arg0("furrow").arg(guardian::ARGUMENT))
            .arg(self.program)
            .args(&self.arguments)
            .current_dir(self.directory)
            .env_clear()
            .envs(self.environment)
            .stdin(OwnedFd::from(guardian_end))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| not_started(error.to_string()))?;
        let (Some(stdout), Some(stderr)) = (child.stdout.take(), child.stderr.take()) else {
            return Err(not_started("it has no pipes".into()));
        };
        let (stdout, stderr) = (stdout.into_owned_fd()?, stderr.into_owned_fd()?);

        let mut captured = Vec::new();
        let drain_stdout = async {
            match self.stdout {
                Reading::Whole => read_whole(stdout, &mut captured).await,
                Reading::Lines => read_lines(stdout, |line| on_line(Pipe::Out, line)).await,
                Reading::LinesAtOnce(drain) => drain.read_lines(stdout, |line| on_line(Pipe::Out, line)).await,
            }
        };
        let (ending, drained) = {
            let mut drain = std::pin::pin!(futures::future::maybe_done(async {
                tokio::try_join!(drain_stdout, read_lines(stderr, |line| on_line(Pipe::Err, line)))
            }));
            let ending = tokio::select! {
                ending = supervise(UnixStream::from_std(socket)?, permit.clone()) => ending,
                () = async { drain.as_mut().await; std::future::pending().await } => None,
            };
            // The guardian does this too, unless it was itself killed. It is not reaped yet, so its id is still its own.
            if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                let _ = kill_process_group(group, Signal::KILL);
            }
            child.wait().await?;
            let _ = tokio::time::timeout(DRAIN_TIME, drain.as_mut()).await;
            (ending, drain.take_output())
        };
        drained.transpose()?;
        match ending {
            Some(Ending::Code(code)) => Ok((Exit::Code(code), captured)),
            Some(Ending::NotStarted(cause)) => Err(not_started(cause)),
            Some(Ending::Killed) | None => Ok((Exit::Killed, captured)),
        }
    }
}

/// The running image, even if its file has been replaced by an upgrade since.
pub(crate) fn own_binary() -> io::Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}

/// Passes the permit on to the guardian until it reports. Returning early closes the socket, which kills the engine.
async fn supervise(mut socket: UnixStream, mut permit: watch::Receiver<Permit>) -> Option<Ending> {
    let (mut reader, mut writer) = socket.split();
    let pass_on = async {
        let mut interrupted = false;
        loop {
            let Permit { clock, live_until, stop } = *permit.borrow_and_update();
            let mut orders = vec![Order::LiveUntil(clock, live_until)];
            match stop {
                Some(Stop::Kill) => return,
                Some(_) if !std::mem::replace(&mut interrupted, true) => orders.push(Order::Interrupt),
                _ => {}
            }
            for order in orders {
                // A guardian that has gone has left its report to be read.
                let _ = writer.write_all(format!("{}\n", serde_json::json!(order)).as_bytes()).await;
            }
            if permit.changed().await.is_err() {
                return;
            }
        }
    };
    let mut report = Vec::new();
    tokio::select! {
        biased;
        // The socket is reset if the guardian dies with an order unread, but only after its report has been delivered.
        _ = reader.read_to_end(&mut report) => {}
        () = pass_on => {}
    }
    serde_json::from_slice(&report).ok()
}
