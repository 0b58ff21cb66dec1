//! Ends the processes that a job started and that have left its process groups, as a daemon does.
//!
//! They are known by a mark in their environment, or by descent. This finds none where there is no `/proc`.

use std::ffi::OsString;

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::environment::Environment;

const VARIABLE: &str = "FURROW_JOB_MARK";
/// A process may start another before it dies.
const ROUNDS: usize = 5;

/// Dropping it kills them.
pub struct Relatives {
    mark: OsString,
}

impl Relatives {
    pub fn mark(environment: &mut Environment) -> Self {
        let mark = OsString::from(uuid::Uuid::new_v4().simple().to_string());
        environment.insert(VARIABLE.into(), mark.clone());
        Self { mark }
    }

    pub(crate) fn of_guardian() -> Option<Self> {
        std::env::var_os(VARIABLE).map(|mark| Self { mark })
    }

    fn find(&self) -> Vec<Pid> {
        let entry = [VARIABLE.as_bytes(), b"=", self.mark.as_encoded_bytes()].concat();
        let is_marked = |pid: &Pid| {
            std::fs::read(format!("/proc/{pid}/environ"))
                .is_ok_and(|all| all.split(|byte| *byte == 0).any(|each| each == entry))
        };
        let mut found = Vec::from_iter(processes().filter(is_marked));
        let parents =
            if found.is_empty() { Vec::new() } else { Vec::from_iter(processes().map(|pid| (pid, parent(pid)))) };
        let mut at = 0;
        while let Some(known) = found.get(at).copied() {
            let children = parents.iter().filter(|(pid, parent)| *parent == Some(known) && !found.contains(pid));
            found.extend(Vec::from_iter(children.map(|(pid, _)| *pid)));
            at += 1;
        }
        found.retain(|pid| *pid != getpid());
        found
    }
}

impl Drop for Relatives {
    fn drop(&mut self) {
        for found in std::iter::repeat_with(|| self.find()).take(ROUNDS).take_while(|found| !found.is_empty()) {
            found.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
        }
    }
}

fn processes() -> impl Iterator<Item = Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

fn parent(pid: Pid) -> Option<Pid> {
    let status = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name before these fields may hold anything.
    let fields = std::str::from_utf8(status.rsplit(|byte| *byte == b')').next()?).ok()?;
    Pid::from_raw(fields.split_whitespace().nth(1)?.parse().ok()?)
}

pub(crate) fn children(of: Pid) -> Vec<Pid> {
    processes().filter(|pid| parent(*pid) == Some(of)).collect()
}
