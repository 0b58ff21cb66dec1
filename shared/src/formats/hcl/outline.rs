//! The attributes and blocks of a body, and the parts of collections and templates.

use super::lexer::escape;
use super::tree::{Node, NodeKind, Nodes};

pub(crate) enum Item<'a> {
    Attribute {
        name: Node<'a>,
        value: Nodes<'a>,
    },
    Block(Block<'a>),
    /// A line that is neither, by its first token.
    Broken(Node<'a>),
}

pub(crate) struct Block<'a> {
    pub kind: Node<'a>,
    pub labels: Vec<String>,
    pub body: Nodes<'a>,
}

pub(crate) fn items(body: Nodes<'_>) -> impl Iterator<Item = Item<'_>> {
    body.split(|node| node.kind() == NodeKind::Newline).filter_map(|line| {
        let first = line.peek()?;
        Some(item(line).unwrap_or(Item::Broken(first)))
    })
}

fn item(mut line: Nodes<'_>) -> Option<Item<'_>> {
    let name = line.next_of(NodeKind::Name)?;
    if line.eat("=") {
        return Some(Item::Attribute { name, value: line });
    }
    let mut labels = Vec::new();
    while let Some(label) = line.next_if(|node| node.kind() != NodeKind::Braces) {
        labels.push(if label.kind() == NodeKind::Name { label.text().to_owned() } else { plain_text(label)? });
    }
    Some(Item::Block(Block { kind: name, labels, body: line.only()?.children() }))
}

pub(crate) fn attributes(body: Nodes<'_>) -> impl Iterator<Item = (&str, Nodes<'_>)> {
    items(body).filter_map(|item| match item {
        Item::Attribute { name, value } => Some((name.text(), value)),
        _ => None,
    })
}

pub(crate) fn blocks(body: Nodes<'_>) -> impl Iterator<Item = Block<'_>> {
    items(body).filter_map(|item| if let Item::Block(block) = item { Some(block) } else { None })
}

/// Whether brackets or braces hold a `for` expression, and no list of items.
pub(crate) fn is_for(group: Node) -> bool {
    group.children().without_newlines().eat("for")
}

/// The items of a tuple, or the arguments of a call.
pub(crate) fn elements(group: Node<'_>) -> impl Iterator<Item = Nodes<'_>> {
    group.children().split(|node| node.is(","))
}

/// The keys and values of an object.
pub(crate) fn entries(braces: Node<'_>) -> impl Iterator<Item = (Nodes<'_>, Nodes<'_>)> {
    braces.children().split(|node| node.is(",") || node.kind() == NodeKind::Newline).map(|mut entry| {
        // A colon ends the key, unless it belongs to a `?` there.
        let mut choices = 0;
        let key = entry.until(|node| {
            choices += i64::from(node.is("?")) - i64::from(node.is(":"));
            node.is("=") || choices < 0
        });
        (key, entry)
    })
}

/// The one token that an expression consists of, inside any parentheses.
pub(crate) fn single<'a>(expression: &Nodes<'a>) -> Option<Node<'a>> {
    let mut node = expression.only()?;
    while node.kind() == NodeKind::Parentheses {
        node = node.children().only()?;
    }
    Some(node)
}

pub(crate) enum Part<'a> {
    Text(String),
    /// An interpolation or a directive.
    Code(Node<'a>),
}

/// The text of a quoted string or a heredoc that has no code in it.
pub(crate) fn plain_text(node: Node) -> Option<String> {
    let text = |part| if let Part::Text(text) = part { Some(text) } else { None };
    matches!(node.kind(), NodeKind::Quoted | NodeKind::Heredoc).then(|| parts(node).into_iter().map(text).collect())?
}

/// What a quoted string or a heredoc consists of, with escapes read and a `<<-` heredoc's margin removed.
pub(crate) fn parts(template: Node<'_>) -> Vec<Part<'_>> {
    let margin = if template.text().starts_with("<<-") { margin(template) } else { 0 };
    parts_of(template.children(), template.kind() == NodeKind::Quoted, margin)
}

pub(crate) fn parts_of(nodes: Nodes<'_>, is_quoted: bool, margin: usize) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for (node, starts_line) in with_line_starts(nodes) {
        if node.kind() != NodeKind::Text {
            parts.push(Part::Code(node));
            continue;
        }
        let mut characters = node.text().chars();
        if starts_line && margin > 0 && !is_blank_line(node) {
            characters.nth(margin - 1);
        }
        let text = unescape(characters.as_str(), is_quoted);
        match parts.last_mut() {
            Some(Part::Text(before)) => before.push_str(&text),
            _ => parts.push(Part::Text(text)),
        }
    }
    parts
}

fn with_line_starts(nodes: Nodes<'_>) -> impl Iterator<Item = (Node<'_>, bool)> {
    nodes.scan(true, |starts_line, node| Some((node, std::mem::replace(starts_line, node.text().ends_with('\n')))))
}

fn is_blank_line(node: Node) -> bool {
    node.text().ends_with('\n') && node.text().trim_start().is_empty()
}

/// In characters, the least that a line is indented.
fn margin(heredoc: Node) -> usize {
    let lines = with_line_starts(heredoc.children()).filter(|(node, starts)| *starts && !is_blank_line(*node));
    lines.map(|(node, _)| node.text().chars().take_while(|next| next.is_whitespace()).count()).min().unwrap_or(0)
}

fn unescape(mut rest: &str, is_quoted: bool) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        let (character, length) = match rest.as_bytes() {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => (first, 2),
            [b'\\', ..] if is_quoted => escape(rest).unwrap_or((first, 1)),
            _ => (first, first.len_utf8()),
        };
        text.push(character);
        rest = &rest[length..];
    }
    text
}
