//! Converges files, packages and services, on this machine or through cloud-init.

mod accounts;
mod cloud_config;
mod download;
mod file;
mod machine;
mod package;
mod program;
mod replace;
mod root;
mod service;
mod task;

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::mask::Masker;
use furrow_shared::model::Material;
use furrow_shared::specs::task_file::{self, Entry, MACHINE_KINDS, TaskError};

use crate::cloud_config::CloudConfig;
use crate::machine::Machine;
pub use crate::machine::Outcome;
pub use crate::root::Root;
use crate::task::{Step, Task};

/// The text of each secret and part of a keypair that [`Tasks::wanted`] names.
pub type Materials = BTreeMap<Material, String>;

/// A valid task file, in the order in which its tasks run.
pub struct Tasks(Vec<Step>);

impl Tasks {
    /// `file` is only for messages.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, TaskError> {
        let step = |entry: Entry| {
            let task: Box<dyn Task> = match entry.origin.kind.as_str() {
                "package" => Box::new(package::Package::read(&entry)?),
                "service" => Box::new(service::Service::read(&entry)?),
                _ => Box::new(file::File::read(&entry)?),
            };
            Ok(Step { origin: entry.origin, task })
        };
        let steps = task_file::read(file, bytes, &MACHINE_KINDS)?.into_iter().map(step).collect::<Result<_, _>>()?;
        task::in_order(steps).map(Self)
    }

    pub fn wanted(&self) -> Vec<Material> {
        BTreeSet::from_iter(self.0.iter().filter_map(|step| step.task.material().cloned())).into_iter().collect()
    }

    /// Reports what [`Self::apply`] would do, and changes nothing. It blocks.
    pub fn dry_run(&self, root: &Root, materials: &Materials, report: impl FnMut(Outcome)) -> Result<(), TaskError> {
        self.converge(Machine::new(root.clone(), materials, true), report)
    }

    /// Reports each task as it ends, and stops at the first that fails. What a dry run would refuse is refused before
    /// anything changes. It blocks.
    pub fn apply(&self, root: &Root, materials: &Materials, report: impl FnMut(Outcome)) -> Result<(), TaskError> {
        self.dry_run(root, materials, drop)?;
        self.converge(Machine::new(root.clone(), materials, false), report)
    }

    fn converge(&self, mut machine: Machine, mut report: impl FnMut(Outcome)) -> Result<(), TaskError> {
        // A command's output, or the old contents of another file, may repeat a secret.
        let secrets = machine.materials.iter().filter(|(material, _)| material.is_secret());
        let masker = Masker::new(secrets.map(|(_, text)| text.clone()));
        for Step { origin, task } in &self.0 {
            let result = task.converge(&mut machine);
            let outcome = std::mem::take(&mut machine.outcome);
            let diff = outcome.diff.filter(|diff| !diff.is_empty()).map(|diff| masker.mask(&diff));
            if result.is_ok() || !outcome.changes.is_empty() {
                report(Outcome { kind: origin.kind.clone(), name: origin.name.clone(), diff, ..outcome });
            }
            result.map_err(|failure| origin.error(masker.mask(&failure.to_string())))?;
        }
        Ok(())
    }

    pub fn cloud_init(&self, materials: &Materials) -> Result<String, TaskError> {
        let mut document = CloudConfig::default();
        for Step { origin, task } in &self.0 {
            task.add_to(&mut document, materials).map_err(|failure| origin.error(failure))?;
        }
        Ok(document.to_string())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}{hint}", hint = io_hint(.0))]
    Io(#[from] std::io::Error),
    #[error("cannot run `{program}`: {cause}; check that it is installed and on PATH")]
    Spawn { program: String, cause: std::io::Error },
    #[error("`{command}` failed ({status}){}{output}", if .output.is_empty() { "" } else { ":\n" })]
    Command { command: String, status: std::process::ExitStatus, output: String },
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error("{0}")]
    Refused(String),
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

fn io_hint(error: &std::io::Error) -> &'static str {
    if error.kind() == std::io::ErrorKind::PermissionDenied { "; run furrow as root" } else { "" }
}
