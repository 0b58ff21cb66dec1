//! JSON as the engine reads it: keys may repeat, values nest to any depth, and numbers have any size.

use serde::de::IgnoredAny;

use super::tree::{Node, NodeKind, Nodes, Tree};

/// An object's children are its keys and values in turn. A string is `Text`, and `true`, `false` and `null` are names.
pub(crate) fn parse(text: &str) -> Result<Tree<'_>, serde_json::Error> {
    let json = text.strip_prefix('\u{feff}').unwrap_or(text);
    // Ignoring a value takes no recursion, and lets the rest assume sound text.
    serde_json::from_str::<IgnoredAny>(json)?;
    let mut tree = Tree::new(text);
    let mut at = text.len() - json.len();
    while let Some(rest @ [first, ..]) = tree.text.as_bytes().get(at..) {
        let word = || rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let (kind, length) = match first {
            b'"' => (Some(NodeKind::Text), string_length(rest)),
            b'-' | b'0'..=b'9' => (Some(NodeKind::Number), word()),
            b'a'..=b'z' => (Some(NodeKind::Name), word()),
            _ => (None, 1),
        };
        match (kind, first) {
            (Some(kind), _) => tree.push(kind, at..at + length),
            (_, b'{') => tree.open(NodeKind::Braces, at..at + 1),
            (_, b'[') => tree.open(NodeKind::Brackets, at..at + 1),
            (_, b'}' | b']') => tree.close(at + 1),
            _ => {}
        }
        at += length;
    }
    Ok(tree)
}

/// Of the string that `bytes` start with, quotes included. One that is never closed takes them all.
pub(crate) fn string_length(bytes: &[u8]) -> usize {
    let mut length = 1;
    while let Some(byte) = bytes.get(length).filter(|byte| **byte != b'"') {
        length += 1 + usize::from(*byte == b'\\');
    }
    bytes.len().min(length + 1)
}

/// The keys and values of an object. Anything else has none.
pub(crate) fn pairs(object: Node<'_>) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
    let mut children = object.children();
    std::iter::from_fn(move || children.next().zip(children.next()).filter(|_| object.kind() == NodeKind::Braces))
}

/// A list's items, or else the value itself. The JSON syntax takes a list of objects wherever it takes an object.
pub(crate) fn each(value: Node<'_>) -> Nodes<'_> {
    if value.kind() == NodeKind::Brackets { value.children() } else { value.alone() }
}

/// What a body, or a level of labels, holds by name. A key named `//` is a comment.
pub(crate) fn properties(value: Node<'_>) -> impl Iterator<Item = (String, Node<'_>)> {
    each(value).flat_map(pairs).filter_map(|(key, value)| Some((text(key).filter(|key| key != "//")?, value)))
}

pub(crate) fn text(node: Node) -> Option<String> {
    (node.kind() == NodeKind::Text).then(|| characters(node).map(|(_, character)| character).collect())
}

/// The characters of a string, each with the offset of its spelling in the file.
pub(super) fn characters(string: Node<'_>) -> impl Iterator<Item = (usize, char)> {
    let end = string.span().end - 1;
    let mut rest = &string.text()[1..string.text().len() - 1];
    std::iter::from_fn(move || {
        let (offset, first) = (end - rest.len(), rest.chars().next()?);
        let escaped = |length: usize| {
            let character = serde_json::from_str::<char>(&format!("\"{}\"", rest.get(..length)?)).ok()?;
            Some((character, length))
        };
        let (character, length) = match rest.as_bytes() {
            // Half of a surrogate pair is no character, and the engine replaces it likewise.
            [b'\\', b'u', ..] => escaped(6).or_else(|| escaped(12)).unwrap_or((char::REPLACEMENT_CHARACTER, 6)),
            [b'\\', ..] => escaped(2)?,
            _ => (first, first.len_utf8()),
        };
        rest = rest.get(length..)?;
        Some((offset, character))
    })
}
