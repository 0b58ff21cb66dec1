//! JSON as editors let people write it.

use crate::formats::hcl::json::string_length;

/// Blanks out comments (`//`, `/* */`, `#`) and trailing commas, and keeps the lines where they are.
pub(super) fn strip(text: &str) -> String {
    let mut json = String::with_capacity(text.len());
    let mut last_comma = None;
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let comment = match rest.as_bytes() {
            [b'#', ..] | [b'/', b'/', ..] => Some(rest.find(['\n', '\r']).unwrap_or(rest.len())),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(length) => Some(length + 4),
                None => break,
            },
            _ => None,
        };
        let length = if first == '"' { string_length(rest.as_bytes()) } else { first.len_utf8() };
        let token;
        (token, rest) = rest.split_at(comment.unwrap_or(length));
        if comment.is_some() {
            json.push(' ');
            json.extend(token.matches('\n'));
            continue;
        }
        if !first.is_whitespace() {
            if let (Some(comma), ']' | '}') = (last_comma, first) {
                json.replace_range(comma..=comma, " ");
            }
            last_comma = (first == ',').then_some(json.len());
        }
        json.push_str(token);
    }
    json + rest
}
