//! One spelling for a text however it has been quoted, escaped for a URL, indented or wrapped.
//!
//! It drops more than any one decoder would. That does no harm, because secrets and texts lose the same.

use std::ops::Range;

/// With colour on, the engine draws it beside a diagnostic.
const BAR: &str = "│";

pub(super) struct Plain {
    pub bytes: Vec<u8>,
    /// Offsets in `bytes` and in the original, wherever their difference changes.
    shifts: Vec<(u32, u32)>,
}

/// What a few bytes of the original stand for.
enum Unit {
    Byte(u8),
    Character(char),
}

impl Plain {
    pub fn new(original: &str) -> Self {
        let mut plain = Self { bytes: Vec::with_capacity(original.len()), shifts: Vec::new() };
        let (text, mut at) = (original.as_bytes(), 0);
        while let Some(&byte) = text.get(at) {
            let before = plain.bytes.len();
            let (unit, length) = match byte {
                b'\\' => escape(&text[at..]),
                b'%' | b'$' => sign(&text[at..]),
                0xe2 if text[at..].starts_with(BAR.as_bytes()) => (Unit::Byte(b' '), BAR.len()),
                _ => (Unit::Byte(byte), 1),
            };
            match unit {
                Unit::Byte(byte) => plain.push(byte),
                Unit::Character(other) => other.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| plain.push(byte)),
            }
            at += length;
            if plain.bytes.len() - before != length {
                plain.shifts.pop_if(|(last, _)| *last as usize == plain.bytes.len());
                plain.shifts.push((plain.bytes.len() as u32, at as u32));
            }
        }
        plain
    }

    fn push(&mut self, byte: u8) {
        match byte {
            // A URL's query has a plus for a space.
            ..=b' ' | b'+' | 0x7f if self.bytes.ends_with(b" ") => {}
            ..=b' ' | b'+' | 0x7f => self.bytes.push(b' '),
            _ => self.bytes.push(byte),
        }
    }

    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let original = |offset: usize| {
            let earlier = self.shifts[..self.shifts.partition_point(|(at, _)| *at as usize <= offset)].last();
            earlier.map_or(offset, |(at, original)| offset - *at as usize + *original as usize)
        };
        original(span.start)..original(span.end)
    }
}

fn hexadecimal(text: &[u8], digits: usize) -> Option<u32> {
    text.get(..digits)?.iter().try_fold(0, |number, digit| Some(number << 4 | char::from(*digit).to_digit(16)?))
}

fn run_of(text: &[u8], byte: u8) -> usize {
    text.iter().take_while(|other| **other == byte).count()
}

/// A string in a string has more backslashes for the same character.
fn escape(text: &[u8]) -> (Unit, usize) {
    let start = run_of(text, b'\\') + 1;
    let rest = text.get(start..).unwrap_or_default();
    let numbered = |digits| Some((Unit::Character(char::from_u32(hexadecimal(rest, digits)?)?), start + digits));
    let surrogates = || {
        let second = 4 + run_of(rest.get(4..)?, b'\\') + 1;
        let pair = [hexadecimal(rest, 4)? as u16, hexadecimal(rest.get(second..)?, 4)? as u16];
        Some((Unit::Character(char::decode_utf16(pair).next()?.ok()?), start + second + 4))
    };
    let decoded = match text.get(start - 1) {
        Some(b'n' | b'r' | b't' | b'a' | b'b' | b'f' | b'v') | None => Some((Unit::Byte(b' '), start.min(text.len()))),
        Some(b'x') => numbered(2),
        Some(b'u') => numbered(4).or_else(surrogates),
        Some(b'U') => numbered(8),
        Some(_) => None,
    };
    decoded.unwrap_or_else(|| (Unit::Byte(text[start - 1]), start))
}

/// A URL's `%2F`, or the `$${` and `%%{` of HCL.
fn sign(text: &[u8]) -> (Unit, usize) {
    match text {
        [b'%', rest @ ..] if let Some(byte) = hexadecimal(rest, 2) => (Unit::Byte(byte as u8), 3),
        [first, second, b'{', ..] if first == second => (Unit::Byte(*first), 2),
        _ => (Unit::Byte(text[0]), 1),
    }
}
