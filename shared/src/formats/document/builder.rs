//! Builds the tree from the parser's events, within the limits on depth and on what aliases may copy.

use std::collections::{BTreeMap, BTreeSet};

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{DocumentError, Node, Value};
use crate::limits::{DOCUMENT_BYTES, MIB, NESTING_LEVELS};

/// The memory that anchors and aliases may copy. A few lines of them can otherwise stand for gigabytes.
const COPY_BYTES: u64 = 16 * DOCUMENT_BYTES;

pub(super) fn build(text: &str) -> Result<Node, DocumentError> {
    let mut builder = Builder { parser: Parser::new_from_str(text), anchors: BTreeMap::new(), copied: 0 };
    let mut root = Node { line: 1, value: Value::Null };
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, line) => {
                let node = builder.node(event, line, 0)?;
                if root.value == Value::Null {
                    root = node;
                } else if node.value != Value::Null {
                    return Err(node.error("a second document begins here; remove the `---` above it"));
                }
            }
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: BTreeMap<usize, Node>,
    copied: u64,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), DocumentError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) if error.info().contains("recursion limit") => Err(too_deep(error.marker().line())),
            Some(Err(error)) => {
                Err(DocumentError::at(error.marker().line(), format!("not valid YAML or JSON: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, 1)),
        }
    }

    /// `depth` counts the collections around this node.
    fn node(&mut self, event: Event<'a>, line: usize, depth: usize) -> Result<Node, DocumentError> {
        let (value, anchor, tag) = match event {
            Event::Alias(anchor) => return self.alias(anchor, line, depth),
            Event::Scalar(text, style, anchor, tag) => (scalar(&text, style, tag.as_deref()), anchor, tag),
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == NESTING_LEVELS => {
                return Err(too_deep(line));
            }
            Event::SequenceStart(anchor, tag) => (self.list(depth + 1)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth + 1)?, anchor, tag),
            _ => return Err(DocumentError::at(line, "the document ends too early")),
        };
        // YAML takes the first word of `!secret x` as a tag, so ignoring it would drop part of the value.
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(DocumentError::at(line, "YAML tags are not supported; quote a value that starts with `!`"));
        }
        let node = Node { line, value };
        if anchor != 0 {
            self.charge(&node, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, line: usize, depth: usize) -> Result<Node, DocumentError> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| DocumentError::at(line, "an alias cannot be used inside its own anchor"))?;
        if depth + self.charge(&node, line)? > NESTING_LEVELS {
            return Err(too_deep(line));
        }
        Ok(Node { line, ..node })
    }

    /// Counts a copy of `node` against the limit, and returns the levels of collections in it.
    fn charge(&mut self, node: &Node, line: usize) -> Result<usize, DocumentError> {
        let mut bytes = size_of::<Node>();
        let mut levels = 0;
        match &node.value {
            Value::Null => {}
            Value::Scalar { text, .. } => bytes += text.len(),
            Value::List(items) => {
                levels = 1;
                for item in items {
                    levels = levels.max(1 + self.charge(item, line)?);
                }
            }
            Value::Map(entries) => {
                levels = 1;
                for (key, item) in entries {
                    bytes += size_of::<String>() + key.len();
                    levels = levels.max(1 + self.charge(item, line)?);
                }
            }
        }
        self.copied += bytes as u64;
        if self.copied > COPY_BYTES {
            return Err(DocumentError::at(line, format!("aliases expand past the limit of {} MiB", COPY_BYTES / MIB)));
        }
        Ok(levels)
    }

    fn list(&mut self, depth: usize) -> Result<Value, DocumentError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                (event, line) => items.push(self.node(event, line, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, DocumentError> {
        let mut entries = Vec::new();
        let mut keys = BTreeSet::new();
        let mut merged = Vec::new();
        loop {
            let (key, quoted, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(text, ScalarStyle::Plain, 0, None), line) => (text.into_owned(), false, line),
                (event, line) => match self.node(event, line, depth)?.value {
                    Value::Scalar { text, .. } => (text, true, line),
                    _ => return Err(DocumentError::at(line, "a key must be text; quote a value that starts with `{`")),
                },
            };
            let (event, _) = self.next()?;
            let node = self.node(event, line, depth)?;
            if key == "<<" && !quoted {
                merged.extend(merge_entries(node)?);
            } else if keys.insert(key.clone()) {
                entries.push((key, node));
            } else {
                return Err(node.error(format!("the key `{key}` appears twice; remove one")));
            }
        }
        // A mapping's own keys beat merged ones, and an earlier merge beats a later one.
        entries.extend(merged.into_iter().filter(|(key, _)| keys.insert(key.clone())));
        Ok(Value::Map(entries))
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let quoted = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
    match text {
        "" | "~" | "null" if !quoted => Value::Null,
        _ => Value::Scalar { text: text.to_owned(), quoted },
    }
}

fn merge_entries(node: Node) -> Result<Vec<(String, Node)>, DocumentError> {
    let sources = match node.value {
        Value::List(items) => items,
        _ => vec![node],
    };
    let mut entries = Vec::new();
    for source in sources {
        match source.value {
            Value::Map(more) => entries.extend(more),
            _ => return Err(source.error("`<<` takes a mapping or a list of mappings")),
        }
    }
    Ok(entries)
}

fn too_deep(line: usize) -> DocumentError {
    DocumentError::at(line, format!("nesting is deeper than the limit of {NESTING_LEVELS} levels"))
}
