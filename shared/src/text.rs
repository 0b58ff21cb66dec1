//! Turns the bytes of a file that a person saved into text, and tells which characters a person cannot see.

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

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Control characters, and those that break or reorder a line. They can make one text read as another.
pub fn is_invisible(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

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
