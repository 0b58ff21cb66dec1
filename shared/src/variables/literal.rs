//! Spells values as HCL that the engine reads back unchanged.

use std::collections::BTreeMap;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};

use super::constant::is_constant;
use crate::document::Value;
use crate::hcl::string;

/// The engine keeps about 150 significant digits, so a longer number would not print back.
const LONGEST_NUMBER: usize = 150;

pub(super) fn of_given(value: &Value, declared_string: bool) -> String {
    match value {
        Value::Scalar { text, .. } if declared_string => string(text),
        Value::Scalar { text, .. } if is_keyword_or_number(text) => text.clone(),
        Value::Scalar { text, .. } => constant_expression(text.trim_end()).unwrap_or_else(|| string(text)),
        _ => structure(value, is_keyword_or_number),
    }
}

/// JSON says for itself what is text.
pub(super) fn of_json(value: &Value) -> String {
    structure(value, |_| true)
}

/// One attribute a line, with the equals signs in a column.
pub(super) fn aligned(attributes: &BTreeMap<&str, String>) -> String {
    // One absurdly long name must not pad every other line.
    let widths = attributes.keys().map(|name| name.chars().count()).filter(|width| *width <= 128);
    let width = widths.max().unwrap_or(0);
    attributes.iter().map(|(name, value)| format!("{name:width$} = {value}\n")).collect()
}

fn structure(value: &Value, is_typed: fn(&str) -> bool) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Scalar { text, quoted: false } if is_typed(text) => text.clone(),
        Value::Scalar { text, .. } => string(text),
        Value::List(items) => list(items.iter().map(|item| structure(&item.value, is_typed))),
        Value::Map(entries) => {
            object(entries.iter().map(|(key, item)| (string(key), structure(&item.value, is_typed))))
        }
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn object(entries: impl Iterator<Item = (String, String)>) -> String {
    let entries: Vec<_> = entries.map(|(key, value)| format!("{key} = {value}")).collect();
    if entries.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", entries.join(", ")) }
}

/// A number counts only if it prints back identically: `1.10` is a version and `007` an id.
fn is_keyword_or_number(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
    let is_number = digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && fraction.is_none_or(|fraction| digits(fraction) && !fraction.ends_with('0'))
        && text != "-0"
        && text.len() <= LONGEST_NUMBER;
    is_number || matches!(text, "true" | "false" | "null")
}

fn constant_expression(text: &str) -> Option<String> {
    if !text.starts_with(['"', '[', '{', '(']) {
        return None;
    }
    let expression = hcl_edit::parser::parse_expr(text).ok()?;
    // The span leaves out a trailing comment, which would otherwise vanish from the value.
    (expression.span() == Some(0..text.len()) && is_constant(&expression)).then(|| respell(&expression, text))
}

/// Lays collections out on one line. Numbers and operations keep their text, and so their digits.
fn respell(expression: &Expression, source: &str) -> String {
    match expression {
        Expression::String(text) => string(text),
        Expression::Array(items) => list(items.iter().map(|item| respell(item, source))),
        Expression::Object(entries) => object(entries.iter().map(|(key, value)| {
            let key = match key {
                ObjectKey::Ident(name) => string(name.as_str()),
                ObjectKey::Expression(key) => respell(key, source),
            };
            (key, respell(value.expr(), source))
        })),
        _ => {
            let text = expression.span().and_then(|span| source.get(span));
            let text = text.map_or_else(|| expression.to_string(), str::to_owned);
            // Only brackets let an operation span lines, and a heredoc's last line must end.
            if text.contains('\n') { format!("({text}\n)") } else { text }
        }
    }
}
