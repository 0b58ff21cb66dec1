//! The ways in which a secret gets written down.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// `jsonencode` in a command, quoted in the `Executing:` line, inside a JSON event.
const MOST_ESCAPINGS: usize = 3;

/// What URL encoders leave alone besides letters, digits and `-_.`.
const KEPT_IN_URLS: [&str; 7] = [
    "~",          // Go's queries
    "~$&+,;=",    // Go's user and password
    "~$&+:=@",    // Go's path segments
    "~$&+,/:;=@", // Go's paths
    "~/",         // Python
    "~!*'()",     // JavaScript
    "*",          // HTML forms
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spelling {
    pub text: String,
    /// In base64, the character on that side may hold bits of both the secret and its neighbour.
    pub shares_before: bool,
    pub shares_after: bool,
}

impl Spelling {
    /// Takes in the characters around a match that still hold part of the secret.
    pub(super) fn widen(&self, text: &str, Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        let is_base64 = |character: char| character.is_ascii_alphanumeric() || "+/-_".contains(character);
        if self.shares_before && text[..start].ends_with(is_base64) {
            start -= 1;
        }
        if self.shares_after && text[end..].starts_with(is_base64) {
            end += 1;
            end += text[end..].bytes().take(2).take_while(|byte| *byte == b'=').count();
        }
        start..end
    }
}

pub(super) fn of(secret: &str) -> Vec<Spelling> {
    let mut texts: BTreeSet<_> = secret.lines().flat_map(|line| escaped(line.trim_ascii())).collect();
    let mut encoded = Vec::new();
    for whole in BTreeSet::from([secret, secret.trim_ascii()]) {
        texts.extend(escaped(whole));
        texts.extend(in_urls(whole).iter().flat_map(|url| [url.clone(), Style::GoJson.escape(url)]));
        encoded.extend((0..3).flat_map(|offset| in_base64(whole, offset)));
    }
    texts.into_iter().map(|text| Spelling { text, shares_before: false, shares_after: false }).chain(encoded).collect()
}

/// `text` itself, and as the content of a quoted string, of a string in a string, and so on.
pub(super) fn escaped(text: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::from([text.to_owned()]);
    let mut newest = vec![text.to_owned()];
    for _ in 0..MOST_ESCAPINGS {
        let next = newest.iter().flat_map(|text| Style::ALL.map(|style| style.escape(text)));
        newest = next.filter(|text| all.insert(text.clone())).collect();
    }
    all
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Json,
    GoJson,
    AsciiJson,
    GoQuoted,
    Hcl,
}

impl Style {
    const ALL: [Self; 5] = [Self::Json, Self::GoJson, Self::AsciiJson, Self::GoQuoted, Self::Hcl];

    fn escape(self, text: &str) -> String {
        let unicode = |character: char| -> String {
            character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
        };
        let is_json = !matches!(self, Self::GoQuoted | Self::Hcl);
        let mut escaped = String::with_capacity(text.len());
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match (character, self) {
                ('"' | '\\', _) => escaped.extend(['\\', character]),
                ('\n', _) => escaped.push_str("\\n"),
                ('\r', _) => escaped.push_str("\\r"),
                ('\t', _) => escaped.push_str("\\t"),
                ('$' | '%', Self::Hcl) if characters.peek() == Some(&'{') => escaped.extend([character, character]),
                ('\x07', Self::GoQuoted) => escaped.push_str("\\a"),
                ('\x0b', Self::GoQuoted) => escaped.push_str("\\v"),
                ('\x08', _) if self != Self::Hcl => escaped.push_str("\\b"),
                ('\x0c', _) if self != Self::Hcl => escaped.push_str("\\f"),
                (..' ' | '\x7f', Self::GoQuoted) => escaped.push_str(&format!("\\x{:02x}", u32::from(character))),
                (..' ', _)
                | ('<' | '>' | '&' | '\u{2028}' | '\u{2029}', Self::GoJson)
                | ('\x7f'.., Self::AsciiJson) => {
                    escaped.push_str(&unicode(character));
                }
                _ if !is_json && character != ' ' && (character.is_control() || character.is_whitespace()) => {
                    escaped.push_str(&unicode(character));
                }
                _ => escaped.push(character),
            }
        }
        escaped
    }
}

fn in_urls(text: &str) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for kept in KEPT_IN_URLS {
        for is_upper in [true, false] {
            let mut encoded = String::with_capacity(text.len());
            for byte in text.bytes() {
                match char::from(byte) {
                    plain if plain.is_ascii_alphanumeric() || "-_.".contains(plain) || kept.contains(plain) => {
                        encoded.push(plain);
                    }
                    _ if is_upper => encoded.push_str(&format!("%{byte:02X}")),
                    _ => encoded.push_str(&format!("%{byte:02x}")),
                }
            }
            all.extend([encoded.replace("%20", "+"), encoded]);
        }
    }
    all
}

/// The characters that `text` alone decides, when it begins `offset` bytes into a group of three.
fn in_base64(text: &str, offset: usize) -> [Spelling; 2] {
    let bytes = [&[0; 2][..offset], text.as_bytes()].concat();
    let own = (8 * offset).div_ceil(6)..8 * bytes.len() / 6;
    [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|alphabet| Spelling {
        text: alphabet.encode(&bytes)[own.clone()].to_owned(),
        shares_before: offset != 0,
        shares_after: !bytes.len().is_multiple_of(3),
    })
}
