//! Spells a user's text so that the engine reads it back as text.

use crate::declarations::with_deep_stack;
use crate::text::is_invisible;

/// For a `.tf.json` file, whose strings are templates.
pub fn template(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// A quoted string of the native syntax.
pub fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in template(text).chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            _ if is_invisible(character) => quoted.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// Refuses text that is not exactly one expression, and so could reach past the place where it is put.
pub fn check_expression(text: &str) -> Result<(), String> {
    with_deep_stack(|| hcl_edit::parser::parse_expr(text.trim()).map(drop).map_err(|error| error.message().to_owned()))
}
