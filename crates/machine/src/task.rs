//! What every kind of task can do, and the order in which tasks run.

use std::collections::BTreeMap;
use std::path::Path;

use furrow_shared::model::Material;
use furrow_shared::specs::task_file::{self, Origin};

use crate::cloud_config::CloudConfig;
use crate::{Machine, Materials, Result};

pub trait Task: Send + Sync {
    fn stage(&self) -> Stage;

    /// The path that it writes, which no other task may.
    fn claim(&self) -> Option<Claim<'_>> {
        None
    }

    fn material(&self) -> Option<&Material> {
        None
    }

    /// Finds what is there, and changes what differs.
    fn converge(&self, machine: &mut Machine) -> Result<()>;

    /// Says the same for a machine that cannot be looked at, in steps that are safe to repeat.
    fn add_to(&self, document: &mut CloudConfig, materials: &Materials) -> Result<()>;
}

/// Packages come before most files, because they bring the users that own them and would overwrite them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    PackageSources,
    Packages,
    Files,
    Services,
}

pub struct Claim<'a> {
    pub path: &'a Path,
    pub is_directory: bool,
}

pub struct Step {
    pub origin: Origin,
    pub task: Box<dyn Task>,
}

/// Whether `text` starts with a letter or digit, and has only those and `punctuation`.
pub fn is_word(text: &str, punctuation: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// By stage and then as written, except that a directory comes before what it holds.
pub fn in_order(mut steps: Vec<Step>) -> task_file::Result<Vec<Step>> {
    steps.sort_by_key(|step| step.task.stage());
    let mut claims = BTreeMap::new();
    for (at, step) in steps.iter().enumerate() {
        let Some(Claim { path, is_directory }) = step.task.claim() else { continue };
        if let Some((other, _)) = claims.insert(path, (at, is_directory)) {
            let (path, line) = (path.display(), steps[other].origin.line);
            return Err(step.origin.error(format!("the task on line {line} also writes {path}; remove one")));
        }
    }
    let mut order = Vec::new();
    for (at, step) in steps.iter().enumerate() {
        let above = Vec::from_iter(step.task.claim().into_iter().flat_map(|claim| claim.path.ancestors().skip(1)));
        for (path, (holder, is_directory)) in above.iter().rev().filter_map(|path| claims.get_key_value(path)) {
            if !is_directory {
                let (path, line) = (path.display(), steps[*holder].origin.line);
                let cause = format!("line {line} makes {path} a file or link; give a path through real directories");
                return Err(step.origin.error(cause));
            }
            order.push(*holder);
        }
        order.push(at);
    }
    let mut waiting = Vec::from_iter(steps.into_iter().map(Some));
    Ok(order.into_iter().filter_map(|at| waiting[at].take()).collect())
}
