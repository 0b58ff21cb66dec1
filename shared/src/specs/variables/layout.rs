//! Spells a value of HCL or JSON again, with its collections on one line. No depth makes it recurse.

use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{json, outline, string};

pub(super) fn of_hcl(value: Nodes) -> String {
    lay_out(value, shape_of_hcl)
}

/// JSON says for itself what is text.
pub(super) fn of_json(value: Node) -> String {
    lay_out(value.alone(), |nodes| match nodes.only() {
        Some(node) if node.kind() == NodeKind::Brackets => Shape::List(node.children().map(Node::alone).collect()),
        Some(node) if node.kind() == NodeKind::Braces => {
            Shape::Object(json::pairs(node).map(|(key, value)| (Step::Value(key.alone()), value.alone())).collect())
        }
        node => Shape::Other(node.and_then(json::text).map_or_else(|| nodes.text().to_owned(), |text| string(&text))),
    })
}

enum Shape<'a> {
    List(Vec<Nodes<'a>>),
    Object(Vec<(Step<'a>, Nodes<'a>)>),
    Other(String),
}

enum Step<'a> {
    Mark(&'static str),
    Name(&'a str),
    Value(Nodes<'a>),
}

/// Numbers and operations keep their text, and so their digits.
fn shape_of_hcl<'a>(nodes: &Nodes<'a>) -> Shape<'a> {
    let key = |key: Nodes<'a>| match key.only() {
        Some(name) if name.kind() == NodeKind::Name && !matches!(name.text(), "true" | "false" | "null") => {
            Step::Name(name.text())
        }
        _ => Step::Value(key),
    };
    match nodes.only().filter(|node| !outline::is_for(*node)).map(|node| (node.kind(), node)) {
        Some((NodeKind::Brackets, node)) => Shape::List(outline::elements(node).collect()),
        Some((NodeKind::Braces, node)) => {
            Shape::Object(outline::entries(node).map(|(name, value)| (key(name), value)).collect())
        }
        Some((NodeKind::Quoted, node)) if let Some(text) = outline::plain_text(node) => Shape::Other(string(&text)),
        // Only brackets let an operation span lines, and a heredoc's last line must end.
        _ if nodes.text().contains('\n') => Shape::Other(format!("({}\n)", nodes.text())),
        _ => Shape::Other(nodes.text().to_owned()),
    }
}

fn lay_out<'a>(value: Nodes<'a>, shape: impl Fn(&Nodes<'a>) -> Shape<'a>) -> String {
    let (mut text, mut pending) = (String::new(), vec![Step::Value(value)]);
    while let Some(step) = pending.pop() {
        let (opening, closing, items) = match step {
            Step::Mark(mark) => (mark.to_owned(), "", Vec::new()),
            Step::Name(name) => (string(name), "", Vec::new()),
            Step::Value(nodes) => match shape(&nodes) {
                Shape::Other(text) => (text, "", Vec::new()),
                Shape::List(items) => ("[".to_owned(), "]", items.into_iter().map(|item| (None, item)).collect()),
                Shape::Object(entries) if entries.is_empty() => ("{}".to_owned(), "", Vec::new()),
                Shape::Object(entries) => {
                    ("{ ".to_owned(), " }", entries.into_iter().map(|(key, value)| (Some(key), value)).collect())
                }
            },
        };
        text.push_str(&opening);
        pending.extend((!closing.is_empty()).then_some(Step::Mark(closing)));
        for (index, (key, value)) in items.into_iter().enumerate().rev() {
            pending.push(Step::Value(value));
            pending.extend(key.into_iter().flat_map(|key| [Step::Mark(" = "), key]));
            pending.extend((index > 0).then_some(Step::Mark(", ")));
        }
    }
    text
}
