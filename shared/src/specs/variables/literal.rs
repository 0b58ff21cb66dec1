//! Spells values as HCL that the engine reads back unchanged.

use std::collections::BTreeMap;

use super::layout;
use crate::formats::document::{Value, is_keyword_or_number, structure};
use crate::formats::hcl::grammar::{self, Role};
use crate::formats::hcl::tree::Tree;
use crate::formats::hcl::{lexer, string};
use crate::specs::declarations::Type;

pub(super) fn of_given(value: &Value, declared: Option<Type>) -> String {
    match value {
        Value::Scalar { text, .. } if declared == Some(Type::String) => string(text),
        // The engine makes a boolean of these as text, and of no number.
        Value::Scalar { text, .. } if declared == Some(Type::Bool) && matches!(&**text, "0" | "1") => string(text),
        Value::Scalar { text, .. } if is_keyword_or_number(text) => text.clone(),
        Value::Scalar { text, .. } => constant_expression(text.trim_end()).unwrap_or_else(|| string(text)),
        _ => structure(value),
    }
}

/// How the value that furrow makes of a `--var` differs from the one that the engine makes of a `-var`.
#[derive(Debug, PartialEq, Eq)]
pub enum Difference {
    /// The engine would take the text as it is.
    Typed,
    /// The engine would evaluate the text.
    Text,
}

/// The engine evaluates the text only for a declared type that is not primitive.
pub fn difference(text: &str, declared: Option<Type>) -> Option<Difference> {
    let is_text = !is_keyword_or_number(text) && constant_expression(text.trim_end()).is_none();
    match declared {
        None => (!is_text).then_some(Difference::Typed),
        Some(Type::String) => None,
        // The engine converts a number's or a boolean's own spelling to the same value.
        Some(Type::Number | Type::Bool) => {
            (text == "null" || !(is_text || is_keyword_or_number(text))).then_some(Difference::Typed)
        }
        Some(Type::Other) => (is_text && is_constant(&lexer::native(text))).then_some(Difference::Text),
    }
}

/// One attribute a line, with the equals signs in a column.
pub(super) fn aligned(attributes: &BTreeMap<&str, String>) -> String {
    // One absurdly long name must not pad every other line.
    let widths = attributes.keys().map(|name| name.chars().count()).filter(|width| *width <= 128);
    let width = widths.max().unwrap_or(0);
    attributes.iter().map(|(name, value)| format!("{name:width$} = {value}\n")).collect()
}

fn constant_expression(text: &str) -> Option<String> {
    if !text.starts_with(['"', '[', '{', '(']) {
        return None;
    }
    let tree = lexer::native(text);
    let nodes = tree.nodes().without_newlines();
    // The span leaves out a trailing comment, which would otherwise vanish from the value.
    (nodes.span() == (0..text.len()) && is_constant(&tree)).then(|| layout::of_hcl(nodes))
}

fn is_constant(tree: &Tree) -> bool {
    tree.error.is_none() && grammar::analyse(tree.nodes().without_newlines(), Role::Expression).is_constant()
}
