//! The attributes that one change of a resource touches, as a reader may see them.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::formats::{hcl, leaves};
use crate::mask::{MASK, marks};

pub const UNKNOWN: &str = "(known after apply)";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attribute {
    /// Such as `tags.Name` or `ingress[0].from_port`.
    pub path: String,
    /// Text as it is, and anything else as JSON. Absent for null.
    pub before: Option<String>,
    pub after: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
}

/// The engine's `change` object. Each of the marks has the shape of the value, with `true` where it applies.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Values {
    before: Value,
    after: Value,
    after_unknown: Value,
    before_sensitive: Value,
    after_sensitive: Value,
    replace_paths: Vec<Vec<Value>>,
}

impl Values {
    pub fn attributes(&self) -> Vec<Attribute> {
        // A provider may copy a marked value into an attribute with no mark, as `terraform_data` does into `output`.
        let mut marked = Vec::new();
        collect_marked(&self.before, &self.before_sensitive, &mut marked);
        collect_marked(&self.after, &self.after_sensitive, &mut marked);
        let mut found = Vec::new();
        let sides = [&self.before, &self.after, &self.after_unknown, &self.before_sensitive, &self.after_sensitive];
        self.compare(sides, &marked, &mut Vec::new(), &mut found);
        let values = found.iter_mut().flat_map(|each| each.before.iter_mut().chain(&mut each.after));
        let shown = Vec::from_iter(values.filter(|text| ![MASK, UNKNOWN].contains(&text.as_str())));
        if let Some(longest) = shown.iter().map(|text| text.len()).max() {
            let masker = marks::masker_for(longest, marked.into_iter().flat_map(leaves::of_json));
            shown.into_iter().for_each(|text| *text = masker.mask(text));
        }
        found
    }

    /// Whether the apply will make a value that is marked, such as a password.
    pub fn makes_secret(&self) -> bool {
        fn overlap(unknown: &Value, marks: &Value) -> bool {
            match unknown {
                _ if *marks == true => has_mark(unknown),
                Value::Array(items) => items.iter().enumerate().any(|(at, item)| overlap(item, &marks[at])),
                Value::Object(entries) => entries.iter().any(|(key, item)| overlap(item, &marks[key])),
                _ => *unknown == true && has_mark(marks),
            }
        }
        overlap(&self.after_unknown, &self.after_sensitive)
    }

    /// What is marked in one place and stands with no mark in another, where the plan's text would show it.
    pub fn copies(&self) -> Vec<String> {
        let (mut marked, mut open) = (Vec::new(), Vec::new());
        let mut pending = vec![(&self.before, &self.before_sensitive), (&self.after, &self.after_sensitive)];
        pending.retain(|(_, marks)| has_mark(marks));
        while let Some((value, marks)) = pending.pop() {
            match value {
                _ if *marks == true => marked.extend(leaves::of_json(value)),
                Value::Array(items) => pending.extend(items.iter().enumerate().map(|(at, item)| (item, &marks[at]))),
                Value::Object(entries) => pending.extend(entries.iter().map(|(key, item)| (item, &marks[key]))),
                _ => open.extend(leaves::of_json(value)),
            }
        }
        marks::copies(&marked, &open)
    }

    fn compare(&self, sides: [&Value; 5], marked: &[&Value], path: &mut Vec<Value>, found: &mut Vec<Attribute>) {
        let [before, after, unknown, hidden @ ..] = sides;
        let is_unknown = *unknown == true;
        let is_hidden = hidden.iter().any(|mark| **mark == true) || marked.contains(&before) || marked.contains(&after);
        let steps = if is_hidden || is_unknown { Vec::new() } else { steps([before, after, unknown]) };
        let is_scalar = |value: &Value| !value.is_null() && !value.is_object() && !value.is_array();
        if !steps.is_empty() && !is_scalar(before) && !is_scalar(after) {
            for step in steps {
                let inner = sides.map(|side| {
                    step.as_u64().map_or_else(|| &side[step.as_str().unwrap_or_default()], |at| &side[at as usize])
                });
                path.push(step);
                self.compare(inner, marked, path, found);
                path.pop();
            }
            return;
        }
        let has_unknown = has_mark(unknown);
        let is_same = before == after || (is_empty(before) && is_empty(after) && (before.is_null() || after.is_null()));
        let is_marked_anew = !before.is_null() && !after.is_null() && (*hidden[0] == true) != (*hidden[1] == true);
        if !has_unknown && is_same && !is_marked_anew {
            return;
        }
        let spelled = [before, after].map(|side| (!side.is_string()).then(|| side.to_string()));
        let show = |value: &Value| match value {
            Value::Null => None,
            _ if is_hidden || hidden.into_iter().any(has_mark) || holds_any(value, marked) => Some(MASK.to_owned()),
            Value::String(text) if !spelled.iter().flatten().any(|other| other == text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let overlaps = |other: &Vec<Value>| path.starts_with(other) || other.starts_with(path);
        found.push(Attribute {
            path: spell(path),
            before: show(before),
            after: if has_unknown { Some(UNKNOWN.to_owned()) } else { show(after) },
            forces_replacement: self.replace_paths.iter().any(overlaps),
        });
    }
}

/// The keys and indexes that any of the values has.
fn steps(values: [&Value; 3]) -> Vec<Value> {
    let keys =
        BTreeSet::from_iter(values.iter().filter_map(|value| value.as_object()).flat_map(|object| object.keys()));
    let length = values.iter().filter_map(|value| value.as_array()).map(Vec::len).max().unwrap_or(0);
    keys.into_iter().map(|key| key.as_str().into()).chain((0..length).map(Value::from)).collect()
}

/// A copy of a switch, or of nothing, cannot be told from any other.
fn collect_marked<'a>(value: &'a Value, marks: &Value, marked: &mut Vec<&'a Value>) {
    match marks {
        Value::Bool(true) if !is_empty(value) && !value.is_boolean() && *value != "" => marked.push(value),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, marks)| collect_marked(&value[at], marks, marked))
        }
        Value::Object(entries) => entries.iter().for_each(|(key, marks)| collect_marked(&value[key], marks, marked)),
        _ => {}
    }
}

fn holds_any(value: &Value, marked: &[&Value]) -> bool {
    let inner =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|object| object.values()));
    marked.contains(&value) || inner.into_iter().any(|item| holds_any(item, marked))
}

pub(super) fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(entries) => entries.values().any(has_mark),
        other => *other == true,
    }
}

/// Providers turn these into null and back all the time.
fn is_empty(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|object| object.is_empty())
}

fn spell(path: &[Value]) -> String {
    let is_name = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let step = |step: &Value| match step.as_str() {
        Some(key) if is_name(key) => format!(".{key}"),
        Some(key) => format!("[{}]", hcl::string(key)),
        None => format!("[{step}]"),
    };
    path.iter().map(step).collect::<String>().trim_start_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rows(change: Value) -> Vec<String> {
        let row = |each: Attribute| {
            let (before, after) = (each.before.unwrap_or_default(), each.after.unwrap_or_default());
            format!("{}: {before} > {after}{}", each.path, if each.forces_replacement { "!" } else { "" })
        };
        serde_json::from_str::<Values>(&change.to_string()).unwrap().attributes().into_iter().map(row).collect()
    }

    #[test]
    fn only_what_changes_is_listed() {
        let change = json!({
            "before": {"id": "a", "same": 1, "tags": {"a.b": "x"}, "rule": [{"port": 80}], "none": null},
            "after": {"same": 1, "tags": {"a.b": "y"}, "rule": [{"port": 81}, {"port": 82}], "none": []},
            "after_unknown": {"id": true, "rule": [{}, {}]},
            "replace_paths": [["rule", 0]],
        });
        let expected =
            ["id: a > (known after apply)", "rule[0].port: 80 > 81!", "rule[1].port:  > 82", r#"tags["a.b"]: x > y"#];
        assert_eq!(rows(change), expected);
    }

    #[test]
    fn a_change_of_type_or_of_mark_alone_shows() {
        let change = json!({
            "before": {"a": "1", "b": null, "c": [], "d": "same"},
            "after": {"a": 1, "b": "null", "c": {}, "d": "same"},
            "after_sensitive": {"d": true},
        });
        assert_eq!(rows(change), [r#"a: "1" > 1"#, r#"b:  > "null""#, "c: [] > {}", "d: (sensitive) > (sensitive)"]);
    }

    #[test]
    fn a_mark_on_either_side_or_further_in_hides_both_values_and_their_keys() {
        let change = json!({
            "before": {"a": "old", "b": {"key": "old"}, "c": {"inner": "old"}, "d": "old"},
            "after": {"a": "new", "b": {"other": "new"}, "d": ["new"]},
            "after_unknown": {"c": true},
            "before_sensitive": {"a": true, "c": {"inner": true}},
            "after_sensitive": {"b": true, "d": [true]},
        });
        let hidden = "(sensitive) > (sensitive)";
        assert_eq!(
            rows(change),
            [
                format!("a: {hidden}"),
                format!("b: {hidden}"),
                "c: (sensitive) > (known after apply)".into(),
                format!("d: {hidden}")
            ]
        );
    }

    #[test]
    fn a_line_of_a_long_marked_value_and_a_copy_of_a_short_one_are_hidden() {
        let long = format!("{}\nsecond-line\n", "x".repeat(500));
        let after = json!({"key": long, "note": "a second-line b", "pin": "k9z", "copy": "k9z"});
        let change = json!({"after": after, "after_sensitive": {"key": true, "pin": true}});
        assert_eq!(serde_json::from_str::<Values>(&change.to_string()).unwrap().copies(), [r#""k9z""#]);
        assert_eq!(rows(change)[..3], ["copy:  > (sensitive)", "key:  > (sensitive)", "note:  > a (sensitive) b"]);
    }

    #[test]
    fn an_unmarked_copy_of_a_marked_value_is_hidden_too() {
        let secret = json!({"key": "long-enough", "pin": 4821});
        let change = json!({
            "before": {"input": secret, "copy": secret, "inside": [secret], "line": "a long-enough b"},
            "after": {"input": secret},
            "after_unknown": {"inside": true},
            "before_sensitive": {"input": true},
        });
        let mut copies = serde_json::from_str::<Values>(&change.to_string()).unwrap().copies();
        copies.sort();
        copies.dedup();
        assert_eq!(copies, ["4821", "long-enough"]);
        let expected = [
            "copy: (sensitive) > ",
            "input: (sensitive) > (sensitive)",
            "inside: (sensitive) > (known after apply)",
            "line: a (sensitive) b > ",
        ];
        assert_eq!(rows(change), expected);
    }
}
