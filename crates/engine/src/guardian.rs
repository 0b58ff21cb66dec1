//! A small process between the worker and the engine, which makes sure that the engine never outlives its lease.
//!
//! It leads the engine's process group and kills that group when the worker's socket closes (the worker died), when
//! the time that the worker last promised has passed (it froze), and when the engine exits (children were left).
//! `PR_SET_PDEATHSIG` would reach only the engine itself, and Lambda forbids it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use furrow_shared::clock::Clock;
use rustix::process::{Pid, Signal, kill_current_process_group, kill_process, setsid};
use serde::{Deserialize, Serialize};

use crate::relatives::{Relatives, children};

pub(crate) const ARGUMENT: &str = "__guardian";

/// The clock is read this often, because timers stand still while a machine sleeps.
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    LiveUntil(Clock, SystemTime),
    Interrupt,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ending {
    Code(i32),
    Killed,
    NotStarted(String),
}

enum Event {
    Order(Order),
    WorkerGone,
    Ended(Ending),
}

/// Does not return in a guardian.
pub(crate) fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != ARGUMENT) {
        return;
    }
    // A session of its own also keeps the terminal's Ctrl-C and prompts away from the engine.
    if setsid().is_ok() {
        let _ = guard(arguments.collect());
        let _ = kill_current_process_group(Signal::KILL);
    }
    std::process::exit(1);
}

fn guard(command: Vec<OsString>) -> io::Result<()> {
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let lines = BufReader::new(socket.try_clone()?).lines();
    let mut orders = lines.map_while(|line| serde_json::from_str::<Order>(&line.ok()?).ok());
    let (Some(Order::LiveUntil(clock, mut until)), [program, arguments @ ..]) = (orders.next(), &command[..]) else {
        return Ok(());
    };
    if clock.now() >= until {
        return Ok(());
    }
    let mut report = |ending| socket.write_all(&serde_json::to_vec(&ending)?);
    let mut child = match Command::new(program).args(arguments).stdin(Stdio::null()).spawn() {
        Ok(child) => child,
        Err(error) => return report(Ending::NotStarted(error.to_string())),
    };
    let engine = Pid::from_child(&child);

    let (events, inbox) = mpsc::channel();
    let from_worker = events.clone();
    std::thread::Builder::new().spawn(move || {
        orders.map(Event::Order).chain([Event::WorkerGone]).try_for_each(|event| from_worker.send(event))
    })?;
    std::thread::Builder::new().spawn(move || {
        let code = child.wait().ok().and_then(|status| status.code());
        events.send(Event::Ended(code.map_or(Ending::Killed, Ending::Code)))
    })?;

    while clock.now() < until {
        match inbox.recv_timeout(GLANCE) {
            Ok(Event::Order(Order::LiveUntil(_, later))) => until = later,
            // To the engine alone, which then stops its providers in good order.
            Ok(Event::Order(Order::Interrupt)) => drop(kill_process(behind_wrappers(engine, arguments), Signal::INT)),
            Ok(Event::Ended(ending)) => return report(ending),
            Ok(Event::WorkerGone) => break,
            Err(_) => {}
        }
    }
    drop(Relatives::of_guardian());
    Ok(())
}

/// The process that a wrapper has handed its arguments to. Most wrappers would ignore an interrupt, or die of it.
fn behind_wrappers(process: Pid, arguments: &[OsString]) -> Pid {
    let wanted = Vec::from_iter(arguments.iter().map(|argument| argument.as_encoded_bytes()));
    let has_arguments = |child: &Pid| {
        let line = std::fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default();
        let given = Vec::from_iter(line.split(|byte| *byte == 0));
        !wanted.is_empty() && wanted.iter().all(|argument| given.contains(argument))
    };
    children(process).into_iter().find(has_arguments).map_or(process, |inner| behind_wrappers(inner, arguments))
}
