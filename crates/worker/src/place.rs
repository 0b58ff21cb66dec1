//! Where a run's directory lies.
//!
//! A workspace has one path, which `abspath` and `path.cwd` can bring into its state. On a disk that other runs share, a
//! speculative run must work elsewhere. It is then shown the state with its own path in it, and its plan is read with
//! the usual one, so that the move is no change.

use std::path::PathBuf;

use crate::Session;

/// The workspace's path and the run's, each with a final `/`.
#[derive(Clone)]
pub struct Move {
    usual: String,
    own: String,
}

fn replace(bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let text = str::from_utf8(&bytes).ok().filter(|text| old != new && text.contains(old));
    text.map(|text| text.replace(old, new).into_bytes()).unwrap_or(bytes)
}

impl Move {
    pub fn there(&self, state: Vec<u8>) -> Vec<u8> {
        replace(state, &self.usual, &self.own)
    }

    pub fn back(&self, plan: Vec<u8>) -> Vec<u8> {
        replace(plan, &self.own, &self.usual)
    }

    pub(crate) fn shows_in(&self, state: &[u8]) -> bool {
        self.usual != self.own && String::from_utf8_lossy(state).contains(&self.usual)
    }
}

impl Session<'_> {
    fn usual_path(&self) -> PathBuf {
        self.host.work_root.join(self.lease.workspace.name.as_str())
    }

    /// The path at which this worker would put the run's directory.
    pub fn directory_path(&self) -> PathBuf {
        let run = &self.lease.run;
        match run.speculation.is_some() && self.host.shares_disk {
            true => self.usual_path().with_added_extension(run.id.serial()),
            false => self.usual_path(),
        }
    }

    pub fn moved(&self) -> Move {
        let [usual, own] = [self.usual_path(), self.directory_path()].map(|path| format!("{}/", path.display()));
        Move { usual, own }
    }
}
