//! Points a module's `terraform_remote_state` blocks at files, by an override that leaves the source as it is.
//!
//! The engine itself works out which state each instance names, so `for_each`, variables and modules that are called
//! twice need no guess. An instance that names none of the given places reads what it did before.

use std::collections::BTreeMap;

use super::body::Value;
use super::{is_override, with_body};
use crate::engine::place::Place;
use crate::formats::hcl::tree::{Node, NodeKind};
use crate::formats::hcl::{json, lexer, string};

/// It sorts after the source's own override files, so it wins.
pub const FILE: &str = "~furrow_override.tf";
/// No backend's arguments nest nearly as deep.
const LEVELS: usize = 32;

/// The code of the arguments of each such block in one folder, by the block's name.
pub struct RemoteStates(BTreeMap<String, BTreeMap<String, String>>);

impl RemoteStates {
    pub fn read(files: &[(String, Vec<u8>)]) -> Self {
        let (mut files, mut found) = (Vec::from_iter(files), BTreeMap::<_, BTreeMap<_, _>>::new());
        files.sort_by_key(|(name, _)| (is_override(name), name));
        for (name, bytes) in files {
            with_body(name, bytes, |file, _| {
                for ([_, name], body) in
                    file.blocks("data").into_iter().filter(|it| it.0[0] == "terraform_remote_state")
                {
                    let arguments = body.attributes().into_iter().map(|(name, value)| (name, code(&value)));
                    found.entry(name).or_default().extend(arguments);
                }
            });
        }
        Self(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text of [`FILE`].
    pub fn pointed_at(&self, files: &BTreeMap<Place, String>) -> String {
        let entries = files.iter().map(|(place, path)| format!("{} = {}", string(&place.to_string()), string(path)));
        let table = Vec::from_iter(entries).join(", ");
        let block = |(name, arguments): (&String, &BTreeMap<String, String>)| {
            let [backend, config, workspace] =
                ["backend", "config", "workspace"].map(|name| arguments.get(name).map_or("(null)", String::as_str));
            let path = format!(r#"lookup({{ {table} }}, {}, "")"#, Place::expression(backend, config, workspace));
            // A tuple, because the two sides of a condition would have to be of one type.
            let choose = |own: &str, other: &str| format!(r#"[{own}, {other}][{path} == "" ? 0 : 1]"#);
            format!(
                "data \"terraform_remote_state\" {} {{\n  backend = {}\n  config = {}\n  workspace = {}\n}}\n",
                string(name),
                choose(backend, r#""local""#),
                choose(config, &format!("{{ path = {path} }}")),
                choose(workspace, "null"),
            )
        };
        self.0.iter().map(block).collect()
    }
}

fn code(value: &Value) -> String {
    match value {
        Value::Native(nodes) => format!("(\n{}\n)", nodes.text()),
        Value::Json(node) => format!("({})", native(*node, LEVELS)),
    }
}

/// The same expression in the native syntax.
fn native(node: Node, levels: usize) -> String {
    let join = |items: &mut dyn Iterator<Item = String>| Vec::from_iter(items).join(", ");
    let inner = |node| native(node, levels - 1);
    match (json::text(node), node.kind()) {
        _ if levels == 0 => "null".to_owned(),
        (Some(text), _) => {
            let template = lexer::template(&text);
            let part = |part: Node| match part.kind() {
                NodeKind::Text => part.text().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"),
                _ => part.text().to_owned(),
            };
            format!("\"{}\"", String::from_iter(template.nodes().map(part)))
        }
        (_, NodeKind::Brackets) => format!("[{}]", join(&mut node.children().map(inner))),
        (_, NodeKind::Braces) => {
            let mut entries = json::pairs(node).map(|(key, value)| format!("{} = {}", inner(key), inner(value)));
            format!("{{ {} }}", join(&mut entries))
        }
        _ => node.text().to_owned(),
    }
}
