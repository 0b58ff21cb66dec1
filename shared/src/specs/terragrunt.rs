//! A Terragrunt file as a tree of blocks and expressions. What does not parse is Terragrunt's to report.

use crate::formats::document;
use crate::formats::hcl::outline::{self, Item, Part};
use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{self, lexer};

/// A directory that has this is a unit.
pub const UNIT_FILE: &str = "terragrunt.hcl";
/// Where Terragrunt copies a unit and its module.
pub const CACHE: &str = ".terragrunt-cache";
/// Marks the root of the checkout, in a release that also holds something from above it.
pub const ROOT_MARK: &str = ".furrow-repository";
/// What is nested deeper is unknown, so that no file can overflow a stack.
pub const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Expression {
    /// A number or a keyword too. Null is empty.
    Text(String),
    Template(Vec<Self>),
    Name(String),
    /// An attribute or an element.
    Get(Box<[Self; 2]>),
    /// A function, `==`, `!=`, or `?` with its three operands.
    Call(String, Vec<Self>),
    List(Vec<Self>),
    Object(Vec<(Self, Self)>),
    /// Anything else, with the expressions that are in it.
    Other(Vec<Self>),
}

/// A block, or a whole file.
#[derive(Debug, Default)]
pub struct Block {
    pub kind: String,
    pub label: String,
    pub attributes: Vec<(String, Expression)>,
    pub blocks: Vec<Block>,
}

impl Block {
    pub fn parse(bytes: &[u8]) -> Self {
        Self::of(lexer::native(&hcl::text_of(bytes)).nodes(), 0)
    }

    fn of(body: Nodes, depth: usize) -> Self {
        let mut block = Self::default();
        for item in outline::items(body) {
            match item {
                Item::Attribute { name, value } => block.attributes.push((name.text().into(), expression(value, 0))),
                Item::Block(inner) if depth < DEEPEST => block.blocks.push(Self {
                    kind: inner.kind.text().into(),
                    label: inner.labels.into_iter().next().unwrap_or_default(),
                    ..Self::of(inner.body, depth + 1)
                }),
                _ => {}
            }
        }
        block
    }

    pub fn attribute(&self, name: &str) -> Option<&Expression> {
        self.attributes.iter().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Self> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    /// Whether it gives a literal value to a key that `is_wanted`, in its `inputs` or its `locals`.
    pub fn spells_out(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let locals = || self.all("locals").flat_map(|block| &block.attributes);
        let is_literal = |value: &Expression| match value {
            Expression::Get(pair) if let [Expression::Name(root), Expression::Text(name)] = &**pair => {
                root == "local" && locals().any(|(found, value)| found == name && value.is_literal())
            }
            value => value.is_literal(),
        };
        let mut pending = Vec::from_iter(self.attribute("inputs").into_iter().chain(locals().map(|(_, value)| value)));
        while let Some(value) = pending.pop() {
            match value {
                Expression::Call(_, arguments) => pending.extend(arguments),
                Expression::Object(entries) => {
                    let is_named = |key: &Expression| matches!(key, Expression::Text(key) if is_wanted(key));
                    if entries.iter().any(|(key, value)| is_named(key) && is_literal(value)) {
                        return true;
                    }
                }
                _ => {}
            }
        }
        locals().any(|(name, value)| is_wanted(name) && value.is_literal())
    }
}

impl Expression {
    /// What `yamldecode` or `jsondecode` makes of a text.
    pub fn decode(text: &str) -> Option<Self> {
        document::parse(text.as_bytes()).ok().map(|node| Self::of_document(node.value, 0))
    }

    fn of_document(value: document::Value, depth: usize) -> Self {
        let inner = |node: document::Node| Self::of_document(node.value, depth + 1);
        match value {
            _ if depth > DEEPEST => Self::Other(Vec::new()),
            document::Value::Null => Self::Text(String::new()),
            document::Value::Scalar { text, .. } => Self::Text(text),
            document::Value::List(items) => Self::List(items.into_iter().map(inner).collect()),
            document::Value::Map(all) => {
                Self::Object(all.into_iter().map(|(key, node)| (Self::Text(key), inner(node))).collect())
            }
        }
    }

    /// Whether any part of its value is written in it.
    fn is_literal(&self) -> bool {
        match self {
            Self::Text(text) => !text.is_empty(),
            Self::Template(items) | Self::List(items) => items.iter().any(Self::is_literal),
            Self::Object(entries) => entries.iter().any(|(_, value)| value.is_literal()),
            _ => false,
        }
    }
}

fn expression(nodes: Nodes, depth: usize) -> Expression {
    if depth > DEEPEST {
        return Expression::Other(Vec::new());
    }
    let (mut nodes, depth) = (nodes.without_newlines(), depth + 1);
    if nodes.clone().any(|node| node.is("?")) {
        let condition = nodes.until(|node| node.is("?"));
        let mut open = 1;
        let chosen = nodes.until(|node| {
            open += i64::from(node.is("?")) - i64::from(node.is(":"));
            open == 0
        });
        return Expression::Call("?".into(), [condition, chosen, nodes].map(|part| expression(part, depth)).into());
    }
    let (mut operands, mut operators) = (Vec::new(), Vec::new());
    while let Some(node) = nodes.next() {
        match node.kind() {
            NodeKind::Symbol => operators.push(node.text()),
            _ => operands.push(operand(node, &mut nodes, depth)),
        }
    }
    match (&operators[..], operands.len()) {
        ([], 1) => operands.remove(0),
        ([operator @ ("==" | "!=")], 2) => Expression::Call((*operator).into(), operands),
        _ => Expression::Other(operands),
    }
}

/// Takes from `rest` the arguments, attributes and indexes that follow `node`.
fn operand<'a>(node: Node<'a>, rest: &mut Nodes<'a>, mut depth: usize) -> Expression {
    let elements = |group| outline::elements(group).map(|each| expression(each, depth)).collect();
    let mut value = match (node.kind(), node.text()) {
        (NodeKind::Name, "null") => Expression::Text(String::new()),
        (NodeKind::Name, text @ ("true" | "false")) | (NodeKind::Number, text) => Expression::Text(text.into()),
        (NodeKind::Name, "in" | "if") => return Expression::Other(Vec::new()),
        (NodeKind::Name, name) => match rest.next_of(NodeKind::Parentheses) {
            Some(arguments) => Expression::Call(name.into(), elements(arguments)),
            None => Expression::Name(name.into()),
        },
        (NodeKind::Brackets | NodeKind::Braces, _) if outline::is_for(node) => {
            Expression::Other(vec![expression(node.children(), depth)])
        }
        (NodeKind::Brackets, _) => Expression::List(elements(node)),
        (NodeKind::Braces, _) => Expression::Object(Vec::from_iter(outline::entries(node).map(|(key, value)| {
            let name = key.only().filter(|key| key.kind() == NodeKind::Name);
            let key = name.map_or_else(|| expression(key, depth), |name| Expression::Text(name.text().into()));
            (key, expression(value, depth))
        }))),
        (NodeKind::Quoted | NodeKind::Heredoc, _) => template(node, depth),
        _ => expression(node.children(), depth),
    };
    while depth <= DEEPEST {
        let key = match rest.next_of(NodeKind::Brackets) {
            Some(index) => expression(index.children(), depth),
            None if rest.eat(".") => Expression::Text(rest.next().map_or("", Node::text).into()),
            None => break,
        };
        (value, depth) = (Expression::Get(Box::new([value, key])), depth + 1);
    }
    value
}

fn template(node: Node, depth: usize) -> Expression {
    let mut parts = Vec::from_iter(outline::parts(node).into_iter().map(|part| match part {
        Part::Text(text) => Expression::Text(text),
        Part::Code(code) if code.kind() == NodeKind::Interpolation => expression(code.children(), depth),
        Part::Code(code) => Expression::Other(vec![expression(code.children(), depth)]),
    }));
    if parts.len() == 1 { parts.remove(0) } else { Expression::Template(parts) }
}
