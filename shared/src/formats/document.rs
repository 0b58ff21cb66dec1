//! YAML or JSON that a person typed, as a tree that keeps every scalar's text and line.
//!
//! Nothing is resolved to a number or a boolean here, so `007`, `1.10` and `no` reach their reader as typed.

mod builder;
mod comments;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use crate::formats::hcl::string;
use crate::limits::{DOCUMENT_BYTES, MIB};
use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Counted from 1. A mapping's value has the line of its key.
    pub line: usize,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// Nothing, `~` or `null`.
    Null,
    /// `quoted` is set when the writer marked the scalar as text: with quotes, as a block, or by `!!str`.
    Scalar {
        text: String,
        quoted: bool,
    },
    List(Vec<Node>),
    /// In the order written. Keys are unique.
    Map(Vec<(String, Node)>),
}

/// A message never quotes a value, which may be a secret. The caller adds the file's name.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DocumentError {
    #[error("the file is larger than the limit of {} MiB", DOCUMENT_BYTES / MIB)]
    TooLarge,
    #[error(transparent)]
    Encoding(#[from] text::DecodeError),
    #[error("line {line}: {cause}")]
    Invalid { line: usize, cause: String },
}

impl DocumentError {
    pub fn at(line: usize, cause: impl Into<String>) -> Self {
        Self::Invalid { line, cause: cause.into() }
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A mapping's entries. Null counts as an empty mapping; anything else is an error about `what`.
    pub fn entries(&self, what: &str) -> Result<&[(String, Node)], DocumentError> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            Value::Null => Ok(&[]),
            _ => Err(self.error(format!("{what} must be a mapping of `name: value`, with a space after each colon"))),
        }
    }

    pub fn error(&self, cause: impl Into<String>) -> DocumentError {
        DocumentError::at(self.line, cause)
    }
}

/// Reads one document. An empty file is null, and JSON may have comments and trailing commas.
pub fn parse(bytes: &[u8]) -> Result<Node, DocumentError> {
    if bytes.len() as u64 > DOCUMENT_BYTES {
        return Err(DocumentError::TooLarge);
    }
    let text = text::decode(bytes)?;
    let json = comments::strip(&text);
    match serde_json::from_str::<serde::de::IgnoredAny>(&json) {
        Ok(_) if json.trim_start().starts_with(['{', '[', '"']) => builder::build(&json_as_yaml(&json)),
        _ => builder::build(&text),
    }
}

/// Respells the two things in valid JSON that the YAML parser refuses: tabs, and escaped surrogate pairs.
fn json_as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        yaml.push_str(before);
        let pair = escape.get(..12).and_then(|pair| serde_json::from_str::<char>(&format!("\"{pair}\"")).ok());
        let (length, spelling) = match pair {
            Some(character) => (12, format!("\\U{:08x}", u32::from(character))),
            None => (2, escape[..2].to_owned()),
        };
        yaml.push_str(&spelling);
        rest = &escape[length..];
    }
    (yaml + rest).replace('\t', " ")
}

/// Reads a settings file as the `KEY=VALUE` pairs that say the same on a command line.
///
/// Null is empty text, a list is joined by commas, and a nested mapping gives `key.sub`.
pub fn flat_pairs(bytes: &[u8]) -> Result<Vec<(String, String)>, DocumentError> {
    let mut pairs = Vec::new();
    flatten(parse(bytes)?.entries("the file")?, "", &mut BTreeSet::new(), &mut pairs)?;
    Ok(pairs)
}

/// The value as HCL. Only a bare keyword or number is anything but text.
pub(crate) fn structure(value: &Value) -> String {
    match value {
        Value::Null => "null".to_owned(),
        Value::Scalar { text, quoted: false } if is_keyword_or_number(text) => text.clone(),
        Value::Scalar { text, .. } => string(text),
        Value::List(items) => {
            let items = Vec::from_iter(items.iter().map(|item| structure(&item.value)));
            format!("[{}]", items.join(", "))
        }
        Value::Map(entries) if entries.is_empty() => "{}".to_owned(),
        Value::Map(entries) => {
            let entries = entries.iter().map(|(key, item)| format!("{} = {}", string(key), structure(&item.value)));
            format!("{{ {} }}", Vec::from_iter(entries).join(", "))
        }
    }
}

/// A number counts only if it prints back identically: `1.10` is a version and `007` an id.
pub(crate) fn is_keyword_or_number(text: &str) -> bool {
    // The engine keeps about 150 significant digits, so a longer number would not print back.
    const LONGEST_NUMBER: usize = 150;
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

fn flatten(
    entries: &[(String, Node)],
    prefix: &str,
    seen: &mut BTreeSet<String>,
    pairs: &mut Vec<(String, String)>,
) -> Result<(), DocumentError> {
    // A prefix is copied into every key below it, so a long one would multiply the file's size.
    const LONGEST_KEY: usize = 256;
    for (key, node) in entries {
        let key = format!("{prefix}{key}");
        if key.len() > LONGEST_KEY {
            return Err(node.error(format!("the key is longer than the limit of {LONGEST_KEY} bytes")));
        }
        let text = match &node.value {
            Value::Null => String::new(),
            Value::List(_) | Value::Map(_) if prefix == "var." => structure(&node.value),
            Value::Scalar { text, .. } => text.clone(),
            Value::List(items) => {
                let texts: Option<Vec<_>> = items.iter().map(Node::text).collect();
                texts.ok_or_else(|| node.error(format!("every item of `{key}` must be a single value")))?.join(",")
            }
            Value::Map(entries) => {
                flatten(entries, &format!("{key}."), seen, pairs)?;
                continue;
            }
        };
        if !seen.insert(key.clone()) {
            return Err(node.error(format!("`{key}` is set twice; remove one")));
        }
        pairs.push((key, text));
    }
    Ok(())
}

/// What to tell someone who gave an unknown name. `plural` says what the known ones are.
pub(crate) fn advice(unknown: &str, known: &[&str], plural: &str) -> String {
    match nearest(unknown, known) {
        Some(close) => format!("did you mean `{close}`?"),
        None => format!("the {plural} are {}", known.join(", ")),
    }
}

/// The known name that `unknown` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(unknown: &str, known: &[&'a str]) -> Option<&'a str> {
    let unknown = unknown.to_lowercase();
    known
        .iter()
        .map(|name| (strsim::jaro_winkler(&unknown, &name.to_lowercase()), *name))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
