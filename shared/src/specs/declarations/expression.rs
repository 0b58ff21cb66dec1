//! Expressions as owned trees, as far as they are of use in naming a state. The rest is `Unknown`.

use super::body::Value;
use crate::formats::hcl::outline::{self, Part};
use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{json, lexer};

/// Of nesting, and of the length of a chain, so that no tree can overflow a stack.
const LEVELS: usize = 32;

#[derive(Clone, Debug)]
pub enum Expression {
    Unknown,
    /// A number too, since a backend takes either as text.
    Text(String),
    Name(String),
    Template(Vec<Self>),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
    /// A value, and the attributes and indexes that are taken of it in turn.
    Path(Box<Self>, Vec<Self>),
    /// A function or an operator.
    Call(String, Vec<Self>),
}

impl Expression {
    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::Native(nodes) => native(nodes.clone(), LEVELS),
            Value::Json(node) => of_json(*node, LEVELS),
        }
    }
}

fn of_json(node: Node, levels: usize) -> Expression {
    let Some(levels) = levels.checked_sub(1) else { return Expression::Unknown };
    match (node.kind(), json::text(node)) {
        (_, Some(text)) => template(outline::parts_of(lexer::template(&text).nodes(), false, 0), levels),
        (NodeKind::Brackets, _) => Expression::List(node.children().map(|item| of_json(item, levels)).collect()),
        (NodeKind::Braces, _) => Expression::Map(
            json::pairs(node).map(|(key, item)| (of_json(key, levels), of_json(item, levels))).collect(),
        ),
        _ if matches!(node.text(), "true" | "false" | "null") => Expression::Name(node.text().to_owned()),
        _ => Expression::Text(node.text().to_owned()),
    }
}

fn native(nodes: Nodes, levels: usize) -> Expression {
    let nodes = Vec::from_iter(nodes.without_newlines());
    operation(&nodes, levels).unwrap_or(Expression::Unknown)
}

fn operation(nodes: &[Node], levels: usize) -> Option<Expression> {
    let levels = levels.checked_sub(1)?;
    let call = |name: &str, parts: &[&[Node]]| {
        let arguments = parts.iter().map(|part| operation(part, levels).unwrap_or(Expression::Unknown));
        Some(Expression::Call(name.to_owned(), arguments.collect()))
    };
    if let Some(ask) = nodes.iter().position(|node| node.is("?")) {
        let (rest, mut open) = (&nodes[ask + 1..], 1);
        let colon = rest.iter().position(|node| {
            open += i64::from(node.is("?")) - i64::from(node.is(":"));
            open == 0
        })?;
        return call("?", &[&nodes[..ask], &rest[..colon], &rest[colon + 1..]]);
    }
    for signs in [&["||"][..], &["&&"], &["==", "!="]] {
        if let Some(at) = nodes.iter().rposition(|node| signs.iter().any(|sign| node.is(sign))) {
            return call(nodes[at].text(), &[&nodes[..at], &nodes[at + 1..]]);
        }
    }
    match nodes {
        [not, rest @ ..] if not.is("!") => call("!", &[rest]),
        _ => path(nodes, levels),
    }
}

fn path(nodes: &[Node], levels: usize) -> Option<Expression> {
    let list = |group| Vec::from_iter(outline::elements(group).map(|item| native(item, levels)));
    let (first, mut rest) = nodes.split_first()?;
    let start = match (first.kind(), rest) {
        (NodeKind::Name, [arguments, more @ ..]) if arguments.kind() == NodeKind::Parentheses => {
            rest = more;
            Expression::Call(first.text().to_owned(), list(*arguments))
        }
        (NodeKind::Name, _) => Expression::Name(first.text().to_owned()),
        (NodeKind::Number, _) => Expression::Text(first.text().to_owned()),
        (NodeKind::Quoted | NodeKind::Heredoc, _) => template(outline::parts(*first), levels),
        (NodeKind::Parentheses, _) => native(first.children(), levels),
        (NodeKind::Brackets | NodeKind::Braces, _) if outline::is_for(*first) => return None,
        (NodeKind::Brackets, _) => Expression::List(list(*first)),
        (NodeKind::Braces, _) => {
            let key = |key: Nodes| match key.only().filter(|name| name.kind() == NodeKind::Name) {
                Some(name) => Expression::Text(name.text().to_owned()),
                None => native(key, levels),
            };
            Expression::Map(outline::entries(*first).map(|(name, item)| (key(name), native(item, levels))).collect())
        }
        _ => return None,
    };
    let mut steps = Vec::new();
    loop {
        rest = match rest {
            [] if steps.is_empty() => return Some(start),
            [] => return Some(Expression::Path(Box::new(start), steps)),
            [dot, name, more @ ..] if dot.is(".") && matches!(name.kind(), NodeKind::Name | NodeKind::Number) => {
                steps.push(Expression::Text(name.text().to_owned()));
                more
            }
            [index, more @ ..] if index.kind() == NodeKind::Brackets => {
                steps.push(native(index.children(), levels));
                more
            }
            _ => return None,
        };
    }
}

fn template(parts: Vec<Part>, levels: usize) -> Expression {
    let part = |part| match part {
        Part::Text(text) => Expression::Text(text),
        // A `~` would trim the text beside it.
        Part::Code(node)
            if node.kind() == NodeKind::Interpolation
                && !node.text().starts_with("${~")
                && !node.text().ends_with("~}") =>
        {
            native(node.children(), levels)
        }
        Part::Code(_) => Expression::Unknown,
    };
    match <[_; 1]>::try_from(Vec::from_iter(parts.into_iter().map(part))) {
        Ok([only]) => only,
        Err(parts) => Expression::Template(parts),
    }
}
