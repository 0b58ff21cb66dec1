//! Reads HCL as the engine does, and spells a user's text so that the engine reads it back as text.
//!
//! The reader evaluates nothing, so it has no reason to refuse a repeated key, a huge number or deep nesting.

pub(crate) mod grammar;
pub(crate) mod json;
pub(crate) mod lexer;
pub(crate) mod outline;
#[cfg(test)]
mod tests;
pub(crate) mod tree;
mod workspace;

use std::borrow::Cow;

pub use lexer::is_identifier;
pub use workspace::{reads_workspace, with_workspace};

use self::grammar::Role;
use crate::text::is_invisible;

/// For a `.tf.json` file, whose strings are templates.
pub fn template(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// A quoted string of the native syntax.
pub fn string(text: &str) -> String {
    string_escaping(text, is_invisible)
}

/// The same, with a character's number in its place wherever it `needs_number`.
pub(crate) fn string_escaping(text: &str, needs_number: impl Fn(char) -> bool) -> String {
    let mut quoted = String::from('"');
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            '$' | '%' if characters.peek() == Some(&'{') => quoted.extend([character, character]),
            _ if !needs_number(character) => quoted.push(character),
            '\0'..='\u{ffff}' => quoted.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => quoted.push_str(&format!("\\U{:08x}", u32::from(character))),
        }
    }
    quoted + "\""
}

/// Refuses text that is not exactly one expression, and so could reach past the place where it is put.
pub fn check_expression(text: &str) -> Result<(), String> {
    let tree = lexer::native(text.trim());
    let error = tree.error.or_else(|| grammar::analyse(tree.nodes().without_newlines(), Role::Expression).error);
    error.map_or(Ok(()), |error| Err(error.cause.to_owned()))
}

/// The engine lets a comment hold any bytes. Each that is not UTF-8 becomes a `?`, so that offsets stay true.
pub(crate) fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    let repair = |chunk: std::str::Utf8Chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len());
    str::from_utf8(bytes).map_or_else(|_| bytes.utf8_chunks().map(repair).collect(), Cow::Borrowed)
}
