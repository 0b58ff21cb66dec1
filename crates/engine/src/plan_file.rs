//! A saved plan is a zip. furrow never decodes its changes, but knows that two of its entries are ordinary states.

use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::directory::open_zip;
use crate::{Directory, Result};

const STATES: [&str; 2] = ["tfstate", "tfstate-prev"];

impl Directory {
    pub fn plan_file(&self) -> PathBuf {
        self.path().join("saved.tfplan")
    }

    /// The state as the plan found it: refreshed, and with its moves and imports.
    pub fn planned_state(&self) -> Result<Vec<u8>> {
        let (mut plan, mut state) = (open_zip(&self.plan_file())?, Vec::new());
        plan.by_name(STATES[0])?.read_to_end(&mut state)?;
        Ok(state)
    }

    /// Writes a copy of the plan for `show -json` alone, with the same changes and no earlier resources.
    ///
    /// That command prints the whole earlier state too, and fails on an object that an older provider wrote and that a
    /// targeted plan did not upgrade.
    pub fn copy_plan_without_state(&self, to: &Path) -> Result<()> {
        let mut plan = open_zip(&self.plan_file())?;
        let mut copy = ZipWriter::new(fs_err::File::create(to)?);
        for index in 0..plan.len() {
            let entry = plan.by_index(index)?;
            let Some(name) = STATES.into_iter().find(|name| entry.name_raw() == name.as_bytes()) else {
                copy.raw_copy_file(entry)?;
                continue;
            };
            let mut state: Value = serde_json::from_reader(BufReader::new(entry)).map_err(std::io::Error::from)?;
            state.as_object_mut().map(|state| state.insert("resources".into(), json!([])));
            copy.start_file(name, SimpleFileOptions::default())?;
            copy.write_all(state.to_string().as_bytes())?;
        }
        Ok(copy.finish().map(drop)?)
    }
}
