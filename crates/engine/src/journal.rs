//! What the write-ahead journal needs from the engine and from its directory.

use std::io;
use std::path::{Path, PathBuf};

use furrow_journal::{Event, Modules, Planned, Record, Repair};
use furrow_shared::engine::{Capability, EngineChoice};

use crate::directory::configuration_files_in;
use crate::{Directory, Drain, Result};

/// Takes an address, the engine's word for the action, and what has happened.
type Listener<'a> = &'a (dyn Fn(&str, &str, Event) + Sync);

/// The journal's part in an apply.
#[derive(Clone, Copy)]
pub struct Tap<'a> {
    /// Where the proxies find the worker.
    pub socket: &'a Path,
    pub drain: &'a Drain,
    pub on_event: Listener<'a>,
}

impl Directory {
    /// It is in the snapshot.
    fn planned_calls_file(&self) -> PathBuf {
        self.path().join("planned-calls.json")
    }

    /// `json` is the saved plan, as `show -json` prints it.
    pub fn store_planned_calls(&self, json: &[u8]) -> Result<()> {
        Ok(fs_err::write(self.planned_calls_file(), Planned::extract(json).map_err(unreadable)?)?)
    }

    /// Nothing for a plan that was not made for the journal, calls no provider, or is nested too deeply to read.
    pub fn planned_calls(&self) -> Result<Option<Planned>> {
        let file = self.planned_calls_file();
        if !file.exists() {
            return Ok(None);
        }
        match Planned::read(&fs_err::read(&file)?) {
            // furrow wrote this JSON itself, so only its depth can be at fault.
            Err(error) if error.is_syntax() => Ok(None),
            read => Ok(Some(read.map_err(unreadable)?).filter(Planned::has_calls)),
        }
    }

    pub fn repair(&self, records: &[Record], engine: &EngineChoice) -> Result<Repair> {
        let mut modules = Modules::default();
        for (key, folder) in self.modules() {
            let files = configuration_files_in(&folder);
            for file in files.iter().filter(|file| is_read_by(engine, file, &files)) {
                modules.add(&key, &file.to_string_lossy(), &fs_err::read(file)?);
            }
        }
        let (planned, has_marks) =
            (self.planned_calls()?.unwrap_or_default(), engine.can(Capability::SchemaMarksInState));
        Ok(Repair::new(&self.planned_state()?, &planned, &modules, records, has_marks).map_err(unreadable)?)
    }
}

/// OpenTofu reads a `.tofu` file in place of its `.tf` namesake.
fn is_read_by(engine: &EngineChoice, file: &Path, all: &[PathBuf]) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    match name.rsplit_once(".tf").filter(|(_, rest)| matches!(*rest, "" | ".json")) {
        Some((stem, rest)) => {
            !(engine.can(Capability::TofuFiles) && all.contains(&file.with_file_name(format!("{stem}.tofu{rest}"))))
        }
        None => engine.can(Capability::TofuFiles),
    }
}

/// The parser's own message is dropped, because it quotes values.
fn unreadable(error: serde_json::Error) -> io::Error {
    io::Error::other(format!("the engine's plan cannot be read at column {}", error.column()))
}
