//! What ties a module to states: its backend, the remote states that it reads, and all that their names are made of.

use std::collections::{BTreeMap, BTreeSet};

use super::body::Body;
pub use super::expression::Expression;
use super::{is_override, with_body};
use crate::formats::hcl::reads_workspace;

pub type Arguments = BTreeMap<String, Expression>;

#[derive(Debug, Default)]
pub struct Wiring {
    /// Its type, or `cloud`. A `workspaces` block is among the arguments.
    pub backend: Option<(String, Arguments)>,
    /// Each variable's block.
    pub variables: BTreeMap<String, Arguments>,
    pub locals: Arguments,
    pub calls: BTreeMap<String, Arguments>,
    /// Each `terraform_remote_state`.
    pub readers: BTreeMap<String, Arguments>,
    pub outputs: BTreeSet<String>,
    pub reads_workspace: bool,
    /// A file is too broken to tell all that it declares.
    pub is_partial: bool,
}

impl Wiring {
    /// `files` are the configuration files of one folder.
    pub fn read(files: &[(String, Vec<u8>)]) -> Self {
        let (mut wiring, mut files) = (Self::default(), Vec::from_iter(files));
        files.sort_by_key(|(name, _)| is_override(name));
        for (name, bytes) in files {
            let is_whole = with_body(name, bytes, |file, is_whole| {
                wiring.add(file);
                is_whole
            });
            wiring.is_partial |= !is_whole;
            wiring.reads_workspace |= reads_workspace(name, bytes);
        }
        wiring
    }

    pub fn is_secret(&self, variable: &str) -> bool {
        let is_set =
            |flag: &Expression| !matches!(flag, Expression::Name(word) | Expression::Text(word) if word == "false");
        let block = self.variables.get(variable);
        ["sensitive", "ephemeral"].into_iter().filter_map(|flag| block?.get(flag)).any(is_set)
    }

    fn add(&mut self, file: &Body) {
        for ([], settings) in file.blocks("terraform") {
            let clouds = settings.blocks("cloud").into_iter().map(|([], body)| (["cloud".to_owned()], body));
            for ([kind], body) in settings.blocks("backend").into_iter().chain(clouds) {
                let mut all = arguments(&body);
                for ([], inner) in body.blocks("workspaces") {
                    let entries = arguments(&inner).into_iter().map(|(name, value)| (Expression::Text(name), value));
                    all.insert("workspaces".to_owned(), Expression::Map(entries.collect()));
                }
                self.backend = Some((kind, all));
            }
        }
        for (kind, all) in [("variable", &mut self.variables), ("module", &mut self.calls)] {
            for ([name], body) in file.blocks(kind) {
                all.entry(name).or_default().extend(arguments(&body));
            }
        }
        for ([kind, name], body) in file.blocks("data") {
            if kind == "terraform_remote_state" {
                self.readers.entry(name).or_default().extend(arguments(&body));
            }
        }
        self.locals.extend(file.blocks("locals").iter().flat_map(|([], body)| arguments(body)));
        self.outputs.extend(file.blocks("output").into_iter().map(|([name], _)| name));
    }
}

fn arguments(body: &Body) -> Arguments {
    body.attributes().into_iter().map(|(name, value)| (name, Expression::of(&value))).collect()
}

/// The assignments of a variable file or of a backend's settings file, in the native syntax.
pub fn assignments(text: &str) -> Arguments {
    with_body("", text.as_bytes(), |file, _| arguments(file))
}
