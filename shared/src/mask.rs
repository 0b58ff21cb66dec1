//! Hides known secrets in text, in the spellings that an engine and its tools give them.

mod parts;
mod spellings;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use serde_json::Value;

use self::spellings::Spelling;

pub const MASK: &str = "(sensitive)";
/// Masking anything shorter would spoil ordinary text, and so give the secret away.
const SHORTEST: usize = 4;
/// Two neighbouring lines of a wrapped text are together longer than this.
const SHORTEST_WRAPPED_LINE: usize = 16;

/// Cheap to clone. Any run of white space in a secret matches any other.
#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Patterns>>);

struct Patterns {
    spellings: Vec<Spelling>,
    /// Absent if the secrets are too large to search for. Everything is masked then.
    finder: Option<AhoCorasick>,
    /// One-line secrets with spaces, at which the engine may wrap them.
    phrases: BTreeSet<String>,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets = secrets.into_iter().flat_map(|secret| parts::of(&secret).into_iter().chain([secret]));
        let secrets: BTreeSet<_> = secrets.filter(|secret| secret.trim_ascii().len() >= SHORTEST).collect();
        if secrets.is_empty() {
            return Self::default();
        }
        let spellings: BTreeSet<_> = (secrets.iter().flat_map(|secret| spellings::of(secret)))
            .map(|spelling| Spelling { text: Squeezed::new(spelling.text.trim_ascii()).text, ..spelling })
            .filter(|spelling| spelling.text.len() >= SHORTEST)
            .collect();
        // The library's default, a table of every transition, takes a kilobyte for each byte of a secret.
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(spellings.iter().map(|spelling| &spelling.text));
        let phrases = (secrets.iter().map(|secret| secret.trim_ascii()))
            .filter(|secret| secret.contains(' ') && !secret.contains('\n'))
            .flat_map(spellings::escaped)
            .map(|phrase| Squeezed::new(&phrase).text)
            .collect();
        Self(Some(Arc::new(Patterns { spellings: Vec::from_iter(spellings), finder: finder.ok(), phrases })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// `text` is one whole line or several.
    pub fn mask(&self, text: &str) -> String {
        let Some(patterns) = &self.0 else { return text.to_owned() };
        let mut spans = patterns.whole_secrets(text);
        if !patterns.phrases.is_empty() {
            let mut start = 0;
            for line in text.split_inclusive('\n') {
                spans.extend(patterns.wrapped_parts(line).map(|span| start + span.start..start + span.end));
                start += line.len();
            }
        }
        replace(text, spans)
    }

    /// Masks strings, numbers and keys. Keys that become equal are numbered, so that no entry is lost.
    pub fn mask_json(&self, value: &mut Value) {
        let Some(patterns) = &self.0 else { return };
        let mask = |text: &str| replace(text, patterns.whole_secrets(text));
        match value {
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
}

impl fmt::Debug for Masker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Masker").finish_non_exhaustive()
    }
}

impl Patterns {
    fn whole_secrets(&self, text: &str) -> Vec<Range<usize>> {
        let squeezed = Squeezed::new(text);
        let Some(finder) = &self.finder else { return vec![Range { start: 0, end: text.len() }] };
        let spans = finder.find_overlapping_iter(&squeezed.text).map(|found| {
            squeezed.original(self.spellings[found.pattern().as_usize()].widen(&squeezed.text, found.range()))
        });
        spans.collect()
    }

    /// A phrase's first words at the end of `line`, its last words at the start, or its middle as all of it.
    fn wrapped_parts(&self, line: &str) -> impl Iterator<Item = Range<usize>> {
        let squeezed = Squeezed::new(line);
        // With colour on, the engine draws a bar beside a diagnostic.
        let rest = squeezed.text.trim_start_matches([' ', '│']);
        let (start, words) = (squeezed.text.len() - rest.len(), rest.trim_ascii_end());
        let end = start + words.len();
        let mut spans = Vec::new();
        for phrase in &self.phrases {
            if words.len() >= SHORTEST_WRAPPED_LINE && phrase.contains(words) {
                spans.push(start..end);
            }
            for (cut, _) in phrase.match_indices(' ') {
                let (head, tail) = (&phrase[..cut], &phrase[cut + 1..]);
                let before = words.strip_suffix(head).filter(|before| !before.ends_with(char::is_alphanumeric));
                let after = words.strip_prefix(tail).filter(|after| !after.starts_with(char::is_alphanumeric));
                spans.extend(before.map(|_| end - head.len()..end));
                spans.extend(after.map(|_| start..start + tail.len()));
            }
        }
        spans.into_iter().filter(|span| span.len() >= SHORTEST).map(move |span| squeezed.original(span))
    }
}

/// Spans that overlap become one mask.
fn replace(text: &str, mut spans: Vec<Range<usize>>) -> String {
    spans.sort_unstable_by_key(|span| span.start);
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for span in spans {
        if span.start >= copied {
            masked.extend([&text[copied..span.start], MASK]);
        }
        copied = copied.max(span.end);
    }
    masked + &text[copied..]
}

/// A text with one space for each run of white space.
struct Squeezed {
    text: String,
    /// For each byte that was dropped, the offset in `text` of what followed it.
    dropped: Vec<usize>,
}

impl Squeezed {
    fn new(original: &str) -> Self {
        let mut squeezed = Self { text: String::with_capacity(original.len()), dropped: Vec::new() };
        for character in original.chars() {
            match character.is_ascii_whitespace() {
                true if squeezed.text.ends_with(' ') => squeezed.dropped.push(squeezed.text.len()),
                true => squeezed.text.push(' '),
                false => squeezed.text.push(character),
            }
        }
        squeezed
    }

    fn original(&self, span: Range<usize>) -> Range<usize> {
        let original = |offset| offset + self.dropped.partition_point(|at| *at <= offset);
        original(span.start)..original(span.end)
    }
}
