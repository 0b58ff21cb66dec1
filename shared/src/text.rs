//! Text from a file that a person saved, and text for a person to read.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: the text is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8")]
pub struct DecodeError {
    pub line: usize,
}

/// Reads UTF-8, or what a byte-order mark announces. Line ends are left as they are.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark is valid UTF-8 with a NUL in every other byte.
    match text.find(|character| character == '\0' || (malformed && character == char::REPLACEMENT_CHARACTER)) {
        Some(offset) => Err(DecodeError { line: line_at(&text, offset) }),
        None => Ok(text.into_owned()),
    }
}

/// The innermost cause, which is the one that means something to a person.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Control characters, and those that break or reorder a line. They can make one text read as another.
pub fn is_invisible(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Cuts text to about `limit` bytes and marks the cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let kept = text.floor_char_boundary(limit);
    format!("{} [{} bytes cut]", &text[..kept], text.len() - kept)
}

/// Text from a configuration or a cloud must not be able to redraw the plan that a person is reading.
pub fn harmless(text: &str) -> String {
    let is_command = |c: char| is_invisible(c) && !matches!(c, '\n' | '\t');
    if !text.contains(is_command) {
        return text.to_owned();
    }
    console::strip_ansi_codes(text).replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

pub fn plural<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_move_the_cursor_or_reverse_a_line() {
        assert_eq!(harmless("a\u{202e}b"), "a\u{fffd}b");
        assert_eq!(harmless("a\u{1b}[2Kb\rc\r\nd"), "ab\u{fffd}c\nd");
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        let marked = "\u{feff}café";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in ["café".as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), "café");
        }
    }

    #[test]
    fn other_encodings_are_refused_with_their_line() {
        assert_eq!(decode(b"a\ncaf\xe9"), Err(DecodeError { line: 2 }));
        assert_eq!(decode(b"a\0b\0"), Err(DecodeError { line: 1 }));
    }
}
