//! Go's `Sprintf`, as OPA calls it.
//!
//! That of regorus has no answer for `%-20s`, or for an argument too many. A rule whose message is undefined does not
//! hold, so the plan would pass.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use regorus::Value;

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)%(?<flags>[-+# 0]*)(?<width>\d{0,4})(?:\.(?<precision>\d{0,4}))?(?:\[(?<index>\d+)\])?(?<verb>.?)")
        .expect("a constant pattern")
});

pub fn sprintf(format: &str, arguments: &[Value]) -> String {
    let (mut next, mut is_reordered) = (0, false);
    let text = VERB.replace_all(format, |spec: &Captures| {
        if let Some(index) = spec.name("index") {
            (next, is_reordered) = (index.as_str().parse().unwrap_or(0usize).wrapping_sub(1), true);
        }
        match (&spec["verb"], arguments.get(next)) {
            ("%", _) => "%".to_owned(),
            ("", _) => "%!(NOVERB)".to_owned(),
            (verb, None) => format!("%!{verb}({})", if is_reordered { "BADINDEX" } else { "MISSING" }),
            (verb, Some(argument)) => {
                next += 1;
                convert(spec, argument).map_or_else(|| format!("%!{verb}({})", typed(argument)), |it| pad(spec, it))
            }
        }
    });
    match arguments.get(next..) {
        Some(extra) if !extra.is_empty() && !is_reordered => {
            format!("{text}%!(EXTRA {})", Vec::from_iter(extra.iter().map(typed)).join(", "))
        }
        _ => text.into_owned(),
    }
}

/// Nothing, for a verb of another type. OPA hands Go all but numbers as text.
fn convert(spec: &Captures, argument: &Value) -> Option<String> {
    let precision = spec.name("precision").map(|digits| digits.as_str().parse().unwrap_or(0));
    let verb = &spec["verb"];
    let Value::Number(number) = argument else {
        let text = String::from_iter(plain(argument).chars().take(precision.unwrap_or(usize::MAX)));
        return match verb {
            "s" | "v" => Some(text),
            "q" => Some(term(&text.into())),
            _ => None,
        };
    };
    let digits = match (verb, number.as_i64(), number.as_f64()) {
        ("v", ..) => term(argument),
        ("d", ..) if number.is_integer() => term(argument),
        ("b", Some(whole), _) => format!("{whole:b}"),
        ("o", Some(whole), _) => format!("{whole:o}"),
        ("x", Some(whole), _) => format!("{whole:x}"),
        ("X", Some(whole), _) => format!("{whole:X}"),
        ("f" | "F", _, Some(real)) => format!("{real:.0$}", precision.unwrap_or(6)),
        ("g", _, Some(real)) => real.to_string(),
        _ => return None,
    };
    let is_signed = spec["flags"].contains('+') && verb != "v" && !digits.starts_with('-');
    Some(if is_signed { format!("+{digits}") } else { digits })
}

fn pad(spec: &Captures, text: String) -> String {
    let width = spec["width"].parse().unwrap_or(0);
    match &spec["flags"] {
        flags if flags.contains('-') => format!("{text:<width$}"),
        flags if flags.contains('0') => format!("{text:0>width$}"),
        _ => format!("{text:>width$}"),
    }
}

fn typed(value: &Value) -> String {
    let kind = match value {
        Value::Number(number) if number.is_integer() => "int",
        Value::Number(_) => "float64",
        _ => "string",
    };
    format!("{kind}={}", plain(value))
}

fn plain(value: &Value) -> String {
    value.as_string().map_or_else(|_| term(value), ToString::to_string)
}

/// As Rego spells it.
fn term(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", list(items.iter().map(term).collect())),
        Value::Set(items) if items.is_empty() => "set()".to_owned(),
        Value::Set(items) => format!("{{{}}}", list(items.iter().map(term).collect())),
        Value::Object(entries) => {
            let entries = entries.iter_sorted().map(|(key, value)| format!("{}: {}", term(key), term(value)));
            format!("{{{}}}", list(entries.collect()))
        }
        _ => value.to_json_str_compact().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_has_an_answer() {
        for (format, arguments, expected) in [
            ("%-4s|%4v|%03d|%+d|100%%", r#"["é", true, 7, 7]"#, "é   |true|007|+7|100%"),
            ("%6.2f %.2s %q %x", r#"[2.5, "abc", "a\"", 255]"#, r#"  2.50 ab "a\"" ff"#),
            ("%v %s", r#"[{"b": [1, "x"], "a": null}, []]"#, r#"{"a": null, "b": [1, "x"]} []"#),
            ("%[2]s %[1]s %[3]s", r#"["a", "b"]"#, "b a %!s(BADINDEX)"),
            ("%s %s", r#"["a"]"#, "a %!s(MISSING)"),
            ("no verb", r#"["a", 1]"#, "no verb%!(EXTRA string=a, int=1)"),
            ("%d %s %", r#"["a", 1]"#, "%!d(string=a) %!s(int=1) %!(NOVERB)"),
        ] {
            assert_eq!(
                sprintf(format, Value::from_json_str(arguments).unwrap().as_array().unwrap().as_slice()),
                expected
            );
        }
    }
}
