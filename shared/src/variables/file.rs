//! A `.tfvars` or `.tfvars.json` file, checked and ready to be copied into the generated one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::structure::Structure;

use super::constant::is_constant;
use super::{check_name, literal};
use crate::document::{self, DocumentError};
use crate::limits::DOCUMENT_BYTES;
use crate::text;

pub struct VariableFile {
    label: String,
    /// HCL with Unix line ends.
    text: String,
    /// Each name, and where its assignment is in `text`.
    assignments: Vec<(String, Range<usize>)>,
}

impl VariableFile {
    /// `label` names the file in the generated comment, so it is part of the release's digest.
    pub fn parse(label: &str, bytes: &[u8]) -> Result<Self, DocumentError> {
        if bytes.len() as u64 > DOCUMENT_BYTES {
            return Err(DocumentError::TooLarge);
        }
        // A heredoc would keep its carriage returns, and its value would depend on who checked it out.
        let mut text = text::decode(bytes)?.replace("\r\n", "\n");
        if text.trim_start().starts_with('{') || label.to_lowercase().ends_with(".json") {
            text = json_as_hcl(&text)?;
        }
        Ok(Self { label: label.replace(char::is_control, " "), assignments: assignments(&text)?, text })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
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
}

fn assignments(text: &str) -> Result<Vec<(String, Range<usize>)>, DocumentError> {
    // The parser's own display quotes the line, and with it the value.
    let body = hcl_edit::parser::parse_body(text).map_err(|error| {
        let cause = if error.message().contains("redefined") {
            let name = error.line().split('=').next().unwrap_or_default().trim();
            format!("`{name}` is set twice; remove one")
        } else {
            format!("not a valid variable file: {}", error.message())
        };
        DocumentError::at(error.location().line(), cause)
    })?;
    let assignment = |structure: &Structure| {
        let span = structure.span().unwrap_or_default();
        let cause = match structure {
            Structure::Attribute(attribute) if is_constant(&attribute.value) => {
                return Ok((attribute.key.as_str().to_owned(), span));
            }
            Structure::Attribute(attribute) => {
                format!("`{}` cannot use variables or functions; put text in quotes", attribute.key.as_str())
            }
            Structure::Block(block) => {
                format!("`{}` is a block, but a variable file holds only `name = value`", block.ident.as_str())
            }
        };
        Err(DocumentError::at(text::line_at(text, span.start), cause))
    };
    body.iter().map(assignment).collect()
}

fn json_as_hcl(json: &str) -> Result<String, DocumentError> {
    // Checked first because the document reader would also take YAML, where a bare word is text.
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(json) {
        return Err(DocumentError::at(error.line(), format!("not valid JSON: {error}")));
    }
    let root = document::parse(json.as_bytes())?;
    let mut attributes = BTreeMap::new();
    // The engine takes a property named `//` as a comment.
    for (name, node) in root.entries("the file")?.iter().filter(|(name, _)| name != "//") {
        check_name(name).map_err(|error| node.error(error.to_string()))?;
        attributes.insert(name.as_str(), literal::of_json(&node.value));
    }
    Ok(literal::aligned(&attributes))
}
