//! A `.tfvars` or `.tfvars.json` file, checked and ready to be copied into the generated one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{layout, literal};
use crate::formats::document::DocumentError;
use crate::formats::hcl::grammar::{self, Role};
use crate::formats::hcl::outline::{self, Item};
use crate::formats::hcl::tree::{NodeKind, SyntaxError};
use crate::formats::hcl::{self, json, lexer};
use crate::limits::MIB;
use crate::text;

pub const LARGEST_FILE: u64 = 16 * MIB;

pub struct VariableFile {
    label: String,
    /// HCL with Unix line ends.
    text: String,
    /// Each name, and where its assignment is in `text`.
    assignments: Vec<(String, Range<usize>)>,
    /// The names whose values lost carriage returns.
    pub windows_heredocs: Vec<String>,
    /// The line of the first JSON key that was left out because no variable can have its name.
    pub stray_key: Option<usize>,
}

impl VariableFile {
    /// `label` names the file in the generated comment, so it is part of the release's digest.
    pub fn parse(label: &str, bytes: &[u8]) -> Result<Self, DocumentError> {
        if bytes.len() as u64 > LARGEST_FILE {
            let cause = format!("the file is larger than the limit of {} MiB", LARGEST_FILE / MIB);
            return Err(DocumentError::at(1, cause));
        }
        let saved = decode(bytes)?;
        // A heredoc would keep its carriage returns, and its value would depend on who checked it out.
        let text = saved.replace("\r\n", "\n");
        let (windows_heredocs, (text, stray_key)) =
            if text.trim_start().starts_with('{') || label.to_lowercase().ends_with(".json") {
                (Vec::new(), json_as_hcl(&text)?)
            } else {
                (windows_heredocs(&saved), (text, None))
            };
        let label = label.replace(char::is_control, " ");
        Ok(Self { label, assignments: assignments(&text)?, text, windows_heredocs, stray_key })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.assignments.iter().map(|(name, _)| name.as_str())
    }

    /// The file as it was typed, under a comment naming it, less the names that a higher layer sets.
    pub(super) fn section_without(&self, taken: &BTreeSet<&str>) -> String {
        let mut section = format!("# Sourced from {}.\n", self.label);
        let mut copied = 0;
        for (_, span) in self.assignments.iter().filter(|(name, _)| taken.contains(name.as_str())) {
            section.push_str(&self.text[copied..span.start]);
            copied = span.end + usize::from(self.text[span.end..].starts_with('\n'));
        }
        section + &self.text[copied..] + "\n"
    }

    /// Only some assignments, with nothing that stood between them.
    pub(super) fn bare_section(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let wanted = self.assignments.iter().filter(|(name, _)| is_wanted(name));
        let lines = String::from_iter(wanted.flat_map(|(_, span)| [&self.text[span.clone()], "\n"]));
        format!("# Sourced from {}.\n{lines}\n", self.label)
    }
}

/// The names in a file of the native syntax whose values have a Windows line end inside a heredoc.
pub fn windows_heredocs(text: &str) -> Vec<String> {
    if !text.contains("\r\n") {
        return Vec::new();
    }
    let tree = lexer::native(text);
    let changed = outline::attributes(tree.nodes()).filter(|(_, value)| {
        value.descendants().any(|node| node.kind() == NodeKind::Text && node.text().ends_with("\r\n"))
    });
    changed.map(|(name, _)| name.to_owned()).collect()
}

/// The engine lets a comment hold any bytes, so an old encoding is refused only where it would spoil a value.
fn decode(bytes: &[u8]) -> Result<String, DocumentError> {
    let error = match text::decode(bytes) {
        Ok(text) => return Ok(text),
        Err(error) => error,
    };
    let text = hcl::text_of(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let (tree, bytes) = (lexer::native(&text), &bytes[bytes.len() - text.len()..]);
    let mut tokens = tree.nodes().descendants().filter(|node| matches!(node.kind(), NodeKind::Text | NodeKind::Symbol));
    let is_spoiled = tokens.any(|node| *node.text().as_bytes() != bytes[node.span()] || node.is("\0"));
    if is_spoiled { Err(error.into()) } else { Ok(text.to_string()) }
}

fn assignments(text: &str) -> Result<Vec<(String, Range<usize>)>, DocumentError> {
    let at = |offset, cause| DocumentError::at(text::line_at(text, offset), cause);
    let invalid = |error: SyntaxError| at(error.offset, format!("not a valid variable file: {}", error.cause));
    // A comment at the top would swallow the whole file, and every variable would keep its default.
    if !text.trim_end().contains('\n') && text.trim_end().contains('\r') {
        return Err(at(0, "its lines end in a carriage return alone; save the file with Unix line ends".to_owned()));
    }
    let tree = lexer::native(text);
    let found = grammar::analyse(tree.nodes(), Role::Body);
    if let Some(error) = tree.error.or(found.error) {
        return Err(invalid(error));
    }
    let names = found.variables.iter().map(|reference| reference.name).chain(found.calls.iter().map(|call| call.0));
    let first_use = names.map(|name| name.span().start).min();
    let (mut assignments, mut seen) = (Vec::new(), BTreeSet::new());
    for item in outline::items(tree.nodes()) {
        let (name, cause) = match item {
            Item::Attribute { name, value } if first_use.is_some_and(|offset| offset < value.span().end) => {
                (name, "cannot use variables or functions; put text in quotes")
            }
            Item::Attribute { name, .. } if !seen.insert(name.text()) => (name, "is set twice; remove one"),
            Item::Attribute { name, value } => {
                assignments.push((name.text().to_owned(), name.span().start..value.span().end));
                continue;
            }
            Item::Block(block) => (block.kind, "is a block, but a variable file holds only `name = value`"),
            Item::Broken(_) => continue,
        };
        return Err(at(name.span().start, format!("`{}` {cause}", name.text())));
    }
    Ok(assignments)
}

/// Also returns [`VariableFile::stray_key`].
fn json_as_hcl(text: &str) -> Result<(String, Option<usize>), DocumentError> {
    let tree =
        json::parse(text).map_err(|error| DocumentError::at(error.line(), format!("not valid JSON: {error}")))?;
    let at = |offset, cause: String| DocumentError::at(text::line_at(text, offset), cause);
    let root = tree.nodes().next_if(|root| root.kind() == NodeKind::Braces || root.is("null"));
    let root = root.ok_or_else(|| at(0, "the file must be a JSON object of names and values".to_owned()))?;
    // HCL would take the last of a repeated key, where the engine's JSON refuses it.
    for object in root.alone().descendants().filter(|node| node.kind() == NodeKind::Braces) {
        let (mut seen, is_root) = (BTreeSet::new(), object.span() == root.span());
        for (key, _) in json::pairs(object) {
            let name = json::text(key).unwrap_or_default();
            let is_comment = is_root && name == "//";
            if !is_comment && !seen.insert(name.clone()) {
                // A key inside a value is part of that value.
                let key_named = if is_root { format!("the key `{name}`") } else { "a key".to_owned() };
                return Err(at(key.span().start, format!("{key_named} appears twice; remove one")));
            }
        }
    }
    let named = Vec::from_iter(json::pairs(root).map(|(key, value)| (json::text(key).unwrap_or_default(), value)));
    let stray = named.iter().find(|(name, _)| name != "//" && !hcl::is_identifier(name));
    let variables = named.iter().filter(|(name, _)| hcl::is_identifier(name));
    let attributes = BTreeMap::from_iter(variables.map(|(name, value)| (name.as_str(), layout::of_json(*value))));
    Ok((literal::aligned(&attributes), stray.map(|(_, value)| text::line_at(text, value.span().start))))
}
