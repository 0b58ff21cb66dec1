//! Spells addresses exactly as the engine does, so that they can be compared with its plans and passed back to it.

use std::fmt::Write;

use serde_json::Value;

pub fn instance(module: Option<&str>, is_data: bool, kind: &str, name: &str, key: &Value) -> String {
    let module = module.filter(|module| !module.is_empty()).map(|module| format!("{module}.")).unwrap_or_default();
    let mode = if is_data { "data." } else { "" };
    let key = match key {
        Value::Null => String::new(),
        Value::String(text) => format!("[{}]", quoted(text)),
        number => format!("[{number}]"),
    };
    format!("{module}{mode}{kind}.{name}{key}")
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '"' | '\\' => out.extend(['\\', character]),
            '$' | '%' if characters.peek() == Some(&'{') => out.extend([character, character]),
            _ if is_printable(character) => out.push(character),
            '\0'..='\u{ffff}' => drop(write!(out, "\\u{:04x}", character as u32)),
            _ => drop(write!(out, "\\U{:08x}", character as u32)),
        }
    }
    out + "\""
}

/// Rust's debug form escapes the same classes as Go does. The leading letter keeps it from escaping accents too.
fn is_printable(character: char) -> bool {
    character == ' ' || character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}
