//! `furrow init`.

use std::path::Path;

use anyhow::Result;
use furrow_repository::init::{Written, init};
use furrow_shared::text::plural;
use serde_json::json;

use super::graph;
use crate::global::Global;
use crate::terminal::{note, print_json};

pub fn run(global: &Global) -> Result<()> {
    let Written { file, project, notes } = init(Path::new("."))?;
    match global.json {
        true => print_json(&json!({"file": file, "workspaces": graph::data(&project), "notes": notes}))?,
        false => graph::print_text(&project)?,
    }
    notes.iter().for_each(|text| note(format!("note: {text}")));
    graph::warn_of_untraced(&project);
    note(format!(
        "Wrote {}, with {}. Check it, and then:\n  furrow state migrate --to managed --all\n  furrow plan --all",
        file.display(),
        plural(project.members.len(), "workspace")
    ));
    Ok(())
}
