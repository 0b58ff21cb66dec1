//! What each object of a module refers to, which is what the engine orders them by.

use super::body::{Body, Value};
use super::with_body;
use crate::formats::hcl::grammar::{self, Reference, Role};
use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{json, lexer};

/// The first names of a reference, such as `["module", "vpc", "id"]`. Indexes are left out.
pub type Names = Vec<String>;

#[derive(Debug, Default, PartialEq)]
pub struct Symbol {
    /// `TYPE.NAME`, `data.TYPE.NAME`, `local.NAME`, `output.NAME`, or `module.NAME.ARGUMENT`.
    pub name: String,
    pub references: Vec<Names>,
    /// It has a provisioner that runs when it is made.
    pub is_provisioned: bool,
    pub creates_before_destroying: bool,
}

pub fn symbols(file_name: &str, bytes: &[u8]) -> Vec<Symbol> {
    with_body(file_name, bytes, |file, _| {
        let symbol = |name, references| Symbol { name, references, ..Symbol::default() };
        let mut found = Vec::new();
        for (mode, prefix) in [("resource", ""), ("data", "data."), ("ephemeral", "ephemeral.")] {
            for ([kind, name], body) in file.blocks(mode) {
                let says = |body: &Body, name, word| body.attribute(name).is_some_and(|value| value.code() == word);
                let (provisioners, lifecycles) = (body.blocks::<1>("provisioner"), body.blocks::<0>("lifecycle"));
                found.push(Symbol {
                    is_provisioned: provisioners.iter().any(|(_, inner)| !says(inner, "when", "destroy")),
                    creates_before_destroying: (lifecycles.iter())
                        .any(|(_, inner)| says(inner, "create_before_destroy", "true")),
                    ..symbol(format!("{prefix}{kind}.{name}"), in_body(&body))
                });
            }
        }
        found.extend(
            file.blocks("output").into_iter().map(|([name], body)| symbol(format!("output.{name}"), in_body(&body))),
        );
        let locals = file.blocks("locals").into_iter().map(|([], body)| ("local".to_owned(), body));
        let calls = file.blocks("module").into_iter().map(|([name], body)| (format!("module.{name}"), body));
        for (prefix, body) in locals.chain(calls) {
            found.extend(body.attributes().iter().map(|(name, value)| {
                let references = match value {
                    Value::Native(nodes) => in_code(nodes.clone(), Role::Expression),
                    Value::Json(node) => in_json(*node, name == "depends_on"),
                };
                symbol(format!("{prefix}.{name}"), references)
            }));
        }
        found
    })
}

fn in_body(body: &Body) -> Vec<Names> {
    match body {
        Body::Native(nodes) => in_code(nodes.clone(), Role::Body),
        Body::Json(node) => in_json(*node, false),
    }
}

fn in_code(nodes: Nodes, role: Role) -> Vec<Names> {
    let names = |Reference { name, mut rest, .. }| {
        let mut names = vec![name.text().to_owned()];
        loop {
            while rest.next_of(NodeKind::Brackets).is_some() {}
            match rest.eat(".").then(|| rest.next()).flatten().filter(|_| names.len() < 3) {
                Some(step) if step.kind() == NodeKind::Name => names.push(step.text().to_owned()),
                Some(_) => {}
                None => return names,
            }
        }
    };
    grammar::analyse(nodes, role).variables.into_iter().filter(|reference| !reference.is_key).map(names).collect()
}

/// `are_addresses` is for a list whose strings are references as they stand.
fn in_json(root: Node, are_addresses: bool) -> Vec<Names> {
    let (mut found, mut pending) = (Vec::new(), vec![(root, are_addresses)]);
    while let Some((node, are_addresses)) = pending.pop() {
        match (json::text(node), node.kind()) {
            (Some(text), _) if are_addresses => found.extend(in_code(lexer::native(&text).nodes(), Role::Expression)),
            (Some(text), _) => found.extend(in_code(lexer::template(&text).nodes(), Role::Template)),
            (None, NodeKind::Brackets) => pending.extend(node.children().map(|item| (item, are_addresses))),
            (None, _) => pending.extend(
                json::properties(node)
                    .map(|(name, value)| (value, matches!(&*name, "depends_on" | "replace_triggered_by"))),
            ),
        }
    }
    found
}
