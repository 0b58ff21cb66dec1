//! Cloud tasks. Each is found, checked, and lowered to Terraform JSON, so that it shares a run's plan and approval.
//!
//! Secrets and keypairs are tasks too: a plan only orders them, and the apply makes them.

mod block;
mod certificate;
mod fields;
mod kinds;
mod lookup;
mod lower;
mod need;
mod profile;
mod recorded;
mod survey;
mod task;

use std::collections::{BTreeMap, BTreeSet};

use furrow_shared::engine::plan::PlannedChange;
use furrow_shared::specs::task_file::{self, CLOUD_KINDS, Origin, TaskError};
use furrow_store::StoreError;

use crate::fields::Entries;
use crate::kinds::{Cloud, KINDS, TaskKind};
pub use crate::lookup::Lookup;
pub use crate::lower::{Lowered, forgetting};
pub use crate::need::{Need, material_files};
pub use crate::recorded::Recorded;
pub use crate::task::Ground;
use crate::task::Task;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] TaskError),
    #[error(transparent)]
    Lookup(StoreError),
    #[error("cannot make {task}: {cause}")]
    Making { task: String, cause: String },
}

/// The tasks of one configuration directory, each after those that it refers to.
#[derive(Default)]
pub struct Tasks(Vec<Declared>);

struct Declared {
    origin: Origin,
    kind: &'static TaskKind,
    /// The task's name as HCL can spell it.
    label: String,
    shared: bool,
    task: Box<dyn Task>,
}

impl Declared {
    fn key(&self) -> String {
        fields::key(&self.origin.kind, &self.origin.name)
    }

    /// The resource that it becomes. A shared task has none, nor has one that is part of another.
    fn address(&self) -> Option<String> {
        self.kind.resource.filter(|_| !self.shared).map(|resource| match self.kind.cloud {
            Cloud::None => format!("{resource}.{}_{}", self.kind.name, self.label),
            _ => format!("{resource}.{}", self.label),
        })
    }

    /// The kind comes last, because the engine would take `…_override.tf.json` for an override.
    fn file(&self) -> String {
        format!("task.{}.{}.tf.json", self.label, self.kind.name)
    }
}

impl Tasks {
    /// `taken` are the addresses that the HCL beside the files declares.
    pub fn read(files: &[(String, Vec<u8>)], taken: &BTreeSet<String>) -> Result<Self, TaskError> {
        let read = files.iter().map(|(name, bytes)| task_file::read(name, bytes, &CLOUD_KINDS));
        let entries = read.collect::<Result<Vec<_>, _>>()?.concat();
        task_file::require_unique(entries.iter().map(|entry| &entry.origin))?;
        let (all, mut tasks, mut locals) = (Entries(&entries), Vec::new(), BTreeMap::new());
        for kind in KINDS {
            for entry in entries.iter().filter(|entry| entry.origin.kind == kind.name) {
                entry.allow(kind.fields)?;
                let (origin, shared) = (entry.origin.clone(), fields::is_shared(entry)?);
                let label = fields::label(&origin.name);
                let task = Declared { origin, kind, label, shared, task: (kind.read)(entry, &all)? };
                // Its file is named alike, and some file systems ignore case.
                let local = fields::local(kind.name, &entry.origin.name).to_lowercase();
                if let Some(other) = locals.insert(local, &entry.origin.name) {
                    return Err(task.origin.error(format!("its name is too like `{other}` for HCL; rename one")));
                }
                if let Some(address) = task.address().filter(|address| taken.contains(address)) {
                    return Err(task.origin.error(format!("the HCL declares {address} too; remove or rename one")));
                }
                tasks.push(task);
            }
        }
        Ok(Self(tasks))
    }

    pub fn use_aws(&self) -> bool {
        self.0.iter().any(|task| task.kind.cloud == Cloud::Aws)
    }

    pub fn use_google(&self) -> bool {
        self.0.iter().any(|task| task.kind.cloud == Cloud::Google)
    }

    pub fn addresses(&self) -> BTreeSet<String> {
        self.0.iter().filter_map(Declared::address).collect()
    }

    /// A task never deletes. This catches the fixed fields that only the engine can compare, such as one from HCL.
    pub fn refuse_replacements(&self, planned: &[PlannedChange], allowed: &[String]) -> Result<(), TaskError> {
        for change in planned.iter().filter(|change| change.does("delete") && !allowed.contains(&change.address)) {
            if let Some(task) = self.0.iter().find(|task| task.address().as_ref() == Some(&change.address)) {
                let fields = change.attributes.iter().filter(|attribute| attribute.forces_replacement);
                let fields = Vec::from_iter(fields.map(|attribute| attribute.path.as_str())).join(", ");
                return Err(task.origin.error(format!(
                    "Field cannot be changed: {fields}. Set it back, or first destroy the object with `furrow destroy --target {}`",
                    change.address
                )));
            }
        }
        Ok(())
    }

    /// Says which tasks an error of the engine is about, since nobody has seen the generated files that it names.
    pub fn explain(&self, error: &str) -> Vec<String> {
        let is_part = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let words = BTreeSet::from_iter(error.split(|c| !is_part(c)).map(|word| word.trim_end_matches('.')));
        let explain = |task: &Declared| {
            let name = task.address().into_iter().chain([task.file()]).find(|name| words.contains(name.as_str()))?;
            Some(task.origin.error(format!("this is the task behind {name}")).to_string())
        };
        self.0.iter().filter_map(explain).collect()
    }
}
