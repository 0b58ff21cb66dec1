//! Go's regular expressions, in which policies are written.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use furrow_shared::limits::MIB;
use regex::{Captures, Regex, RegexBuilder};

/// `\p{L}{1,256}`, as in AWS's rule for tags, needs more than the default.
const COMPILED_BYTES: u64 = 200 * MIB;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)\\Q(.*?)(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[:\^?[a-z]+:\]|\[\^?\]?|\{\d+(?:,\d*)?\}|[\]{&~]")
        .expect("a constant pattern")
});

/// Go's `\w` and its like are ASCII, and it takes more signs for text.
pub fn respell(pattern: &str) -> String {
    let mut is_in_class = false;
    let respelt = TOKEN.replace_all(pattern, |found: &Captures| match &found[0] {
        _ if let Some(quoted) = found.get(1) => regex::escape(quoted.as_str()),
        r"\w" => "[[:word:]]".to_owned(),
        r"\W" => "[[:^word:]]".to_owned(),
        r"\d" => "[0-9]".to_owned(),
        r"\D" => "[^0-9]".to_owned(),
        r"\s" => r"[\t\n\f\r ]".to_owned(),
        r"\S" => r"[^\t\n\f\r ]".to_owned(),
        r"\b" => r"(?-u:\b)".to_owned(),
        sign @ (r"\<" | r"\>") => sign[1..].to_owned(),
        sign @ ("{" | "&" | "~") => format!("\\{sign}"),
        opening @ ("[" | "[^" | "[]" | "[^]") if is_in_class => {
            is_in_class = !opening.ends_with(']');
            format!("\\{opening}")
        }
        other => {
            is_in_class = matches!(other, "[" | "[^" | "[]" | "[^]") || (is_in_class && other != "]");
            other.to_owned()
        }
    });
    respelt.into_owned()
}

pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(&respell(pattern)).size_limit(COMPILED_BYTES as usize).build()
}

/// Nothing, for a pattern that is none.
pub fn is_match(pattern: &str, text: &str) -> Option<bool> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        // A policy may build a pattern for each resource.
        if compiled.len() > 1000 {
            compiled.clear();
        }
        Some(compiled.entry(pattern.to_owned()).or_insert_with(|| compile(pattern).ok()).as_ref()?.is_match(text))
    })
}
