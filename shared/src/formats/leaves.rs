//! The strings and numbers in a value. An object's keys are not among them.

use serde_json::Value;

use crate::formats::hcl::json;
use crate::formats::hcl::outline::{self, Part};
use crate::formats::hcl::tree::{Node, NodeKind, Nodes};

pub(crate) fn of_hcl(expression: Nodes) -> Vec<String> {
    let (mut texts, mut pending) = (Vec::new(), vec![expression]);
    while let Some(nodes) = pending.pop() {
        for node in nodes {
            match node.kind() {
                NodeKind::Quoted | NodeKind::Heredoc => {
                    for part in outline::parts(node) {
                        match part {
                            Part::Text(text) => texts.push(text),
                            Part::Code(code) => pending.push(code.children()),
                        }
                    }
                }
                NodeKind::Number => texts.push(node.text().to_owned()),
                NodeKind::Braces if !outline::is_for(node) => {
                    pending.extend(outline::entries(node).map(|(_, value)| value));
                }
                NodeKind::Braces | NodeKind::Brackets | NodeKind::Parentheses => pending.push(node.children()),
                _ => {}
            }
        }
    }
    texts
}

pub(crate) fn of_json_syntax(value: Node) -> Vec<String> {
    let (mut texts, mut pending) = (Vec::new(), vec![value]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            NodeKind::Braces => pending.extend(json::pairs(node).map(|(_, value)| value)),
            NodeKind::Brackets => pending.extend(node.children()),
            NodeKind::Number => texts.push(node.text().to_owned()),
            _ => texts.extend(json::text(node)),
        }
    }
    texts
}

pub(crate) fn of_json(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(of_json).collect(),
        Value::Object(entries) => entries.values().flat_map(of_json).collect(),
        _ => Vec::new(),
    }
}
