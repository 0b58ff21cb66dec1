//! Hides known secrets in text, in the spellings that an engine and its tools give them.
//!
//! The text is brought to one plain spelling, and searched for the fingerprints of the secrets. So memory and time grow
//! only as the secrets and the text do.

mod fingerprints;
mod folded;
pub mod marks;
mod names;
mod parts;
mod patterns;
mod plain;
#[cfg(test)]
mod tests;
pub mod traces;
mod wrapped;

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use self::names::Names;
use self::patterns::Patterns;
use self::plain::Plain;
use crate::digest::DigestKey;

pub const MASK: &str = "(sensitive)";
/// Masking anything shorter would spoil ordinary text, and so give the secret away.
const SHORTEST: usize = 4;
const SHORTEST_MARKED_LINE: usize = 32;

/// Cheap to clone. Any run of white space in a secret matches any other.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("Masker")]
pub struct Masker {
    secrets: Arc<Patterns>,
    /// What the engine marks as sensitive. Unlike a secret, it may be unmarked again.
    marked: Arc<Patterns>,
    names: Arc<Names>,
    pub(crate) key: DigestKey,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let mut masker = Self::default();
        masker.add_secrets(secrets);
        masker
    }

    pub fn keyed(key: DigestKey) -> Self {
        Self { key, ..Self::default() }
    }

    pub fn add_secrets(&mut self, secrets: impl IntoIterator<Item = String>) {
        let texts = secrets.into_iter().flat_map(|secret| parts::of(&secret).into_iter().chain([secret]));
        texts.for_each(|text| Patterns::add(&mut self.secrets, &text, SHORTEST));
    }

    /// A marked file or document also holds hosts and stages, so its parts and short lines are left alone.
    pub fn add_marked(&mut self, values: &[String]) {
        values.iter().for_each(|value| Patterns::add(&mut self.marked, value, SHORTEST_MARKED_LINE));
    }

    /// The same, less the marked values.
    pub fn of_secrets(&self) -> Self {
        Self { marked: Arc::default(), ..self.clone() }
    }

    /// From now on the type and the names of this address are left as they are, wherever they stand together.
    pub fn spare(&mut self, address: &str) {
        Names::add(&mut self.names, address);
    }

    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.marked.is_empty()
    }

    /// `text` is one whole line or several.
    pub fn mask(&self, text: &str) -> String {
        let mut spans = self.whole_secrets(text);
        for patterns in [&self.secrets, &self.marked] {
            spans.extend(patterns.wrapped.find(text));
            spans.extend(patterns.folded.find(text));
        }
        let mut spans = merged(text, spans);
        spans.retain(|span| !self.names.cover(text, span));
        replace(text, &spans)
    }

    /// The parts of a value that are secrets, as it spells them.
    pub fn found<'a>(&self, value: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        merged(value, self.whole_secrets(value)).into_iter().map(|span| &value[span])
    }

    /// Masks strings, numbers and keys. Keys that become equal are numbered, so that no entry is lost.
    pub fn mask_json(&self, value: &mut Value) {
        let mask = |text: &str| replace(text, &merged(text, self.whole_secrets(text)));
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => *text = mask(text),
            Value::Number(number) if mask(&number.to_string()) == MASK => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(entries) => {
                for (key, mut item) in std::mem::take(entries) {
                    self.mask_json(&mut item);
                    let mut key = mask(&key);
                    while entries.contains_key(&key) {
                        key = format!("{key} {}", entries.len() + 1);
                    }
                    entries.insert(key, item);
                }
            }
            _ => {}
        }
    }

    fn whole_secrets(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if self.is_empty() || text.len() < SHORTEST {
            return spans;
        }
        let plain = Plain::new(text);
        for patterns in [&self.secrets, &self.marked] {
            // As it stands too, because what comes before a secret may make its start read as an escape.
            spans.extend(patterns.find(text.as_bytes()));
            if plain.bytes != text.as_bytes() {
                spans.extend(patterns.find(&plain.bytes).into_iter().map(|span| plain.original(span)));
            }
        }
        spans
    }
}

/// In order and of whole characters. Spans that touch become one.
fn merged(text: &str, mut spans: Vec<Range<usize>>) -> Vec<Range<usize>> {
    spans.iter_mut().for_each(|span| *span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end));
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    spans
}

fn replace(text: &str, spans: &[Range<usize>]) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for span in spans {
        masked.extend([&text[copied..span.start], MASK]);
        copied = span.end;
    }
    masked + &text[copied..]
}
