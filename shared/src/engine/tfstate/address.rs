//! Spells addresses exactly as the engine does, so that they can be compared with its plans and passed back to it.

use serde_json::Value;

use crate::formats::hcl;

pub fn instance(module: &str, is_data: bool, kind: &str, name: &str, key: &Value) -> String {
    let module = if module.is_empty() { String::new() } else { format!("{module}.") };
    let mode = if is_data { "data." } else { "" };
    let key = match key {
        Value::Null => String::new(),
        Value::String(text) => format!("[{}]", hcl::string_escaping(text, |character| !is_printable(character))),
        number => format!("[{number}]"),
    };
    format!("{module}{mode}{kind}.{name}{key}")
}

/// Rust's debug form escapes the same classes as Go does. The leading letter keeps it from escaping accents too.
fn is_printable(character: char) -> bool {
    character == ' ' || character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}
