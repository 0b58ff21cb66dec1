//! `furrow graph`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use furrow_repository::Project;
use furrow_shared::model::WorkspaceName;
use serde_json::{Value, json};

use crate::global::Global;
use crate::terminal::{or_dash, print, print_json, print_table, warn};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
    Dot,
    Json,
}

pub fn project_here() -> Result<Project> {
    Project::find(Path::new("."))?
        .context("no furrow.yaml here or above lists `workspaces`; run `furrow init` at the top of the repository")
}

pub fn run(global: &Global, options: Options) -> Result<()> {
    let project = &project_here()?;
    warn_of_untraced(project);
    let members = project.ordered();
    let edges = members.iter().flat_map(|member| member.upstreams.iter().map(|it| (&it.workspace, &member.name)));
    // A name such as `end` is a word of Mermaid's own, so nodes go by numbers.
    let names = project.members.keys().chain(edges.clone().map(|(from, _)| from));
    let mut nodes = BTreeMap::from_iter(names.map(|name| (name, 0)));
    nodes.values_mut().enumerate().for_each(|(number, slot)| *slot = number);
    match if global.json { Format::Json } else { options.format } {
        Format::Text => print_text(project),
        Format::Json => print_json(&json!({"workspaces": data(project)})),
        Format::Mermaid => {
            let boxes = nodes.iter().map(|(name, number)| format!("\n  w{number}[\"{}\"]", label(project, name)));
            let arrows = edges.map(|(from, to)| format!("\n  w{} --> w{}", nodes[from], nodes[to]));
            print(format!("flowchart LR{}", String::from_iter(boxes.chain(arrows))))
        }
        Format::Dot => {
            let boxes = nodes.keys().map(|name| format!("  \"{name}\" [label=\"{}\"];\n", label(project, name)));
            let arrows = edges.map(|(from, to)| format!("  \"{from}\" -> \"{to}\";\n"));
            print(format!("digraph furrow {{\n  rankdir=LR;\n{}}}", String::from_iter(boxes.chain(arrows))))
        }
    }
}

fn label(project: &Project, name: &WorkspaceName) -> String {
    if project.members.contains_key(name) { name.to_string() } else { format!("{name} (not in this project)") }
}

pub fn print_text(project: &Project) -> Result<()> {
    let rows = project.ordered().into_iter().map(|member| {
        let upstreams = Vec::from_iter(member.upstreams.iter().map(|upstream| label(project, &upstream.workspace)));
        [
            member.name.to_string(),
            member.directory.clone(),
            or_dash((!upstreams.is_empty()).then(|| upstreams.join(", "))),
        ]
    });
    print_table(["WORKSPACE", "DIRECTORY", "AFTER"], rows)
}

pub fn data(project: &Project) -> Value {
    Value::from_iter(project.ordered().into_iter().map(|member| {
        let upstreams = Value::from_iter(member.upstreams.iter().map(|it| {
            json!({"name": it.workspace, "inputs": it.inputs, "external": !project.members.contains_key(&it.workspace)})
        }));
        json!({"name": member.name, "directory": member.directory, "upstreams": upstreams, "untraced": member.untraced})
    }))
}

pub fn warn_of_untraced(project: &Project) {
    for member in project.members.values().filter(|member| !member.untraced.is_empty()) {
        let (name, addresses) = (&member.name, member.untraced.join(", "));
        warn(format!("`{name}`: furrow cannot tell whose state {addresses} reads; name that workspace in `after`"));
    }
}
