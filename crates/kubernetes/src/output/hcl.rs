//! The native syntax.

use furrow_shared::formats::hcl::{string as quoted, template};
use furrow_shared::text::is_invisible;
use serde_json::Value;

use super::{Declaration, Item, Term};

const INDENT: &str = "  ";
const LONGEST_INLINE_LIST: usize = 80;
/// As a bare key each would be evaluated, or begin an expression.
const KEYWORDS: &[&str] = &["false", "for", "null", "true"];

pub(super) fn file(declarations: &[Declaration]) -> String {
    let spell = |each: &Declaration| {
        let labels = String::from_iter(each.labels.iter().map(|label| format!(" {}", quoted(label))));
        block(&format!("{}{labels}", each.keyword), &each.body, "")
    };
    Vec::from_iter(declarations.iter().map(spell)).join("\n")
}

fn block(header: &str, body: &[Item], indent: &str) -> String {
    if body.is_empty() {
        return format!("{indent}{header} {{}}\n");
    }
    let (inner, mut text) = (format!("{indent}{INDENT}"), format!("{indent}{header} {{\n"));
    for (index, item) in body.iter().enumerate() {
        let stands_apart = match (index.checked_sub(1).map(|before| &body[before]), item) {
            (None | Some(Item::Comment(_)), _) | (Some(Item::Attribute(..)), Item::Attribute(..)) => false,
            (Some(_), _) => true,
        };
        text.extend(stands_apart.then_some('\n'));
        text += &match item {
            Item::Comment(comment) => format!("{inner}# {}\n", comment.replace(char::is_control, " ")),
            Item::Attribute(name, value) => format!("{inner}{name} = {}\n", term(value, &inner)),
            Item::Block(name, nested) => block(name, nested, &inner),
        };
    }
    format!("{text}{indent}}}\n")
}

fn term(term: &Term, indent: &str) -> String {
    match term {
        Term::Literal(value) => literal(value, indent),
        Term::Expression(source) | Term::Reference(source) => source.clone(),
        Term::References(paths) => list(paths, indent),
    }
}

fn literal(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}{INDENT}");
    match value {
        Value::String(text) => heredoc(text, indent).unwrap_or_else(|| quoted(text)),
        Value::Array(items) => list(&Vec::from_iter(items.iter().map(|item| literal(item, &inner))), indent),
        Value::Object(fields) if !fields.is_empty() => {
            let lines =
                fields.iter().map(|(name, field)| format!("{inner}{} = {}\n", key(name), literal(field, &inner)));
            format!("{{\n{}{indent}}}", String::from_iter(lines))
        }
        other => other.to_string(),
    }
}

fn list(elements: &[String], indent: &str) -> String {
    let inline = elements.join(", ");
    if inline.len() <= LONGEST_INLINE_LIST && !inline.contains('\n') {
        return format!("[{inline}]");
    }
    // Nothing may follow the marker that ends a heredoc.
    let comma = |element: &str| if element.starts_with("<<") { format!("\n{indent}{INDENT},") } else { ",".into() };
    let lines = elements.iter().map(|element| format!("{indent}{INDENT}{element}{}\n", comma(element)));
    format!("[\n{}{indent}]", String::from_iter(lines))
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_word && !KEYWORDS.contains(&name) { name.to_owned() } else { quoted(name) }
}

/// Only for text of several lines that a heredoc gives back exactly.
fn heredoc(text: &str, indent: &str) -> Option<String> {
    let lines = Vec::from_iter(text.split_terminator('\n'));
    // A heredoc has no escapes for single characters.
    if lines.len() < 2 || text.contains(|letter| is_invisible(letter) && !matches!(letter, '\n' | '\t')) {
        return None;
    }
    let mut marker = String::from("EOT");
    while lines.iter().any(|line| line.trim() == marker) {
        marker.push('_');
    }
    // The indented form strips the margin that all lines share, and leaves lines of only spaces alone.
    let has_no_margin = lines.iter().any(|line| line.starts_with(|first: char| first.is_ascii_graphic()));
    let (opening, margin) = if has_no_margin { ("<<-", format!("{indent}{INDENT}")) } else { ("<<", String::new()) };
    let spell = |line: &&str| format!("{}{}\n", if line.trim().is_empty() { "" } else { &margin }, template(line));
    let heredoc = format!("{opening}{marker}\n{}{indent}{marker}", String::from_iter(lines.iter().map(spell)));
    Some(if text.ends_with('\n') { heredoc } else { format!("chomp({heredoc}\n{indent})") })
}
