//! Finds `terraform.workspace` in a configuration file, and puts a name in its place.

use std::ops::Range;

use super::grammar::{self, Reference, Role};
use super::outline::{self, Item};
use super::tree::{Node, NodeKind, Nodes};
use super::{json, lexer, string, text_of};

/// Whether the file has the expression `terraform.workspace` or `tofu.workspace`. Its name tells its syntax.
pub fn reads_workspace(file_name: &str, bytes: &[u8]) -> bool {
    !find(file_name, bytes).is_empty()
}

/// The file with `workspace`, as text, in place of each such expression. `None` if it has none.
///
/// Every line keeps its number. A `condition` must refer to something, so there the name comes with an idle
/// reference: `(true ? "prod" : path.root)`.
pub fn with_workspace(file_name: &str, bytes: &[u8], workspace: &str) -> Option<Vec<u8>> {
    let uses = Some(find(file_name, bytes)).filter(|uses| !uses.is_empty())?;
    let name = string(workspace);
    let (mut rewritten, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for Use { span, is_in_condition } in uses {
        let newlines = "\n".repeat(bytes[span.clone()].iter().filter(|byte| **byte == b'\n').count());
        let mut constant = match (is_in_condition, newlines.is_empty()) {
            (true, _) => format!("(true ? {name} : path.root{newlines})"),
            (false, false) => format!("({name}{newlines})"),
            (false, true) => name.clone(),
        };
        if file_name.ends_with(".json") {
            // `string` has left no other character that JSON escapes.
            constant = constant.replace('\\', "\\\\").replace('"', "\\\"");
        }
        rewritten.extend([&bytes[copied..span.start], constant.as_bytes()].concat());
        copied = span.end;
    }
    rewritten.extend(&bytes[copied..]);
    Some(rewritten)
}

struct Use {
    span: Range<usize>,
    is_in_condition: bool,
}

/// In the order of the file.
fn find(file_name: &str, bytes: &[u8]) -> Vec<Use> {
    let text = text_of(bytes);
    // Only an escape can spell the word in another way.
    if !["workspace", "\\u", "\\U"].iter().any(|sign| text.contains(sign)) {
        return Vec::new();
    }
    let mut uses = if file_name.ends_with(".json") { in_json(&text) } else { in_native(&text) };
    uses.sort_by_key(|found| found.span.start);
    uses
}

fn in_native(text: &str) -> Vec<Use> {
    let tree = lexer::native(text);
    let (mut uses, mut bodies) = (Vec::new(), vec![(tree.nodes(), false)]);
    while let Some((body, is_check)) = bodies.pop() {
        for item in outline::items(body) {
            match item {
                Item::Attribute { name, value } => {
                    let is_in_condition = is_check && name.is("condition");
                    uses.extend(spans(value, Role::Expression).map(|span| Use { span, is_in_condition }));
                }
                Item::Block(block) => bodies.push((block.body, is_check_block(block.kind.text()))),
                Item::Broken(_) => {}
            }
        }
    }
    uses
}

fn is_check_block(kind: &str) -> bool {
    matches!(kind, "precondition" | "postcondition" | "assert" | "validation")
}

fn spans(nodes: Nodes<'_>, role: Role) -> impl Iterator<Item = Range<usize>> {
    grammar::analyse(nodes, role).variables.into_iter().filter_map(|Reference { name, mut rest, is_key }| {
        if is_key || !matches!(name.text(), "terraform" | "tofu") {
            return None;
        }
        let last = if rest.eat(".") {
            rest.next_if(|step| step.is("workspace"))?
        } else {
            let index = rest.next_of(NodeKind::Brackets)?;
            (outline::plain_text(index.children().only()?)? == "workspace").then_some(index)?
        };
        Some(name.span().start..last.span().end)
    })
}

/// Where a value of the JSON syntax stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    File,
    /// Among the labels of a `variable`, `output` or `module` block, and then in its body.
    Labels(&'static [&'static str]),
    Body(&'static [&'static str]),
    Locals,
    /// Only a schema could tell a block from an object here.
    Unknown,
    Check,
    Condition,
    Expression,
}

impl Place {
    /// The place of a key's value, or `None` if the engine takes it literally.
    fn under(self, key: &str) -> Option<Self> {
        Some(match (self, key) {
            (Self::Condition | Self::Expression, _) => self,
            (_, "//") => return None,
            (Self::File, "variable") => Self::Labels(&["description", "default", "type", "deprecated"]),
            (Self::File, "output") => Self::Labels(&["description", "deprecated"]),
            (Self::File, "module") => Self::Labels(&[]),
            (Self::File, "locals") => Self::Locals,
            (Self::Labels(literals), _) => Self::Body(literals),
            (Self::Body(literals), _) if literals.contains(&key) => return None,
            (Self::Check, "condition") => Self::Condition,
            (Self::Body(_) | Self::Unknown, _) if is_check_block(key) => Self::Check,
            (Self::Locals | Self::Body(_), _) => Self::Expression,
            _ => Self::Unknown,
        })
    }
}

fn in_json(text: &str) -> Vec<Use> {
    let Ok(tree) = json::parse(text) else { return Vec::new() };
    let (mut uses, mut pending) = (Vec::new(), Vec::from_iter(tree.nodes().map(|root| (root, Place::File))));
    while let Some((node, place)) = pending.pop() {
        match node.kind() {
            NodeKind::Text => {
                let is_in_condition = place == Place::Condition;
                uses.extend(in_json_string(node).into_iter().map(|span| Use { span, is_in_condition }));
            }
            NodeKind::Brackets => pending.extend(node.children().map(|item| (item, place))),
            _ => {
                for (key, value) in json::pairs(node) {
                    if let Some(inner) = json::text(key).and_then(|key| place.under(&key)) {
                        pending.extend([(key, place), (value, inner)]);
                    }
                }
            }
        }
    }
    uses
}

fn in_json_string(string: Node) -> Vec<Range<usize>> {
    let template = json::text(string).unwrap_or_default();
    let tree = lexer::template(&template);
    // Spans come in order, so one pass finds where each end is spelled.
    let mut spellings = template.char_indices().zip(json::characters(string)).peekable();
    let mut spelled_at = |offset: usize| {
        while spellings.next_if(|((at, _), _)| *at < offset).is_some() {}
        spellings.peek().map_or(string.span().end - 1, |(_, (at, _))| *at)
    };
    spans(tree.nodes(), Role::Template).map(|span| spelled_at(span.start)..spelled_at(span.end)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `WS` stands for the expression where it must be replaced, and `NO` where it must stay.
    #[track_caller]
    fn assert_replaced(file: &str, pattern: &str, constant: &str) {
        let kept = pattern.replace("NO", "terraform.workspace");
        let rewritten = with_workspace(file, kept.replace("WS", "terraform.workspace").as_bytes(), "prod");
        let expected = pattern.contains("WS").then(|| kept.replace("WS", constant));
        assert_eq!(rewritten.map(|bytes| String::from_utf8(bytes).unwrap()), expected);
        assert!(!expected.is_some_and(|text| reads_workspace(file, text.as_bytes())));
    }

    #[test]
    fn only_the_expression_is_replaced() {
        for value in [
            "WS # NO",
            "/* NO */ \"NO $${NO} %%{NO} ${WS} $$${NO} \\\" ${~ f(\"${WS}\") ~}\"",
            "<<-A\r\n  NO # ${WS}\r\n  %{ if WS == \"\" }\"%{ endif }\r\n  A\r",
            "{ (WS) = WS, \"${WS}\" : m[WS], NO = 1, k = 1, k = 2 }",
            "[var.NO, a[*].NO, my-NO, NOs, NO-x, a.\nNO]",
            "[[for terraform in a ? WS : b : NO if NO], WS]",
            "{\n for terraform, v in [WS] : NO => [for terraform in NO : NO]...\n}",
            "\"%{ for terraform in [WS] }${NO}%{ endfor }${WS}\"",
            "provider::a::b(1e999, WS)",
        ] {
            assert_replaced("a.tf", &format!("\u{feff}locals {{\n  a = {value}\n}}\n"), "\"prod\"");
        }
    }

    #[test]
    fn every_spelling_is_found_and_other_bytes_stay() {
        let file = b"# \xe9\na = [tofu . workspace, terraform[\"workspace\"], terraform # c\n\n.workspace]\n";
        assert_eq!(with_workspace("a.tofu", file, "p").unwrap(), b"# \xe9\na = [\"p\", \"p\", (\"p\"\n\n)]\n");
    }

    #[test]
    fn a_condition_still_refers_to_something() {
        let native = "check \"c\" {\n  assert {\n    condition = WS != \"\"\n  }\n}";
        assert_replaced("a.tf", native, "(true ? \"prod\" : path.root)");
        let json = r#"{"output": {"o": {"precondition": [{"condition": "${WS != 1}"}]}}}"#;
        assert_replaced("a.tf.json", json, r#"(true ? \"prod\" : path.root)"#);
    }

    #[test]
    fn json_has_it_only_in_templates() {
        let json = r#"{"//": "${NO}", "variable": [{"v": {"default": ["${NO}"], "description": "${NO}"}}],
            "locals": {"//": "${NO}", "default": {"//": "${WS}", "é\n\ud83d\ude00${WS}": "NO $${NO} %{if WS}%{endif}"}},
            "resource": {"t": {"n": {"//": "${NO}", "description": "\ud800\"${WS}"}}}}"#;
        assert_replaced("a.tf.json", json, r#"\"prod\""#);
        let escaped = br#"{"locals": {"a": "${\u0074erraform[\n\"workspace\"]}"}}"#;
        assert_eq!(with_workspace("a.tf.json", escaped, "p").unwrap(), br#"{"locals": {"a": "${\"p\"}"}}"#);
    }

    #[test]
    fn the_name_stays_text() {
        let rewrite = |file, text: &str| String::from_utf8(with_workspace(file, text.as_bytes(), "${a}\"\n").unwrap());
        assert_eq!(rewrite("a.tf", "a = tofu.workspace").unwrap(), r#"a = "$${a}\"\n""#);
        let json = rewrite("a.tf.json", r#"{"a": "${tofu.workspace}"}"#).unwrap();
        assert_eq!(json, r#"{"a": "${\"$${a}\\\"\\n\"}"}"#);
    }
}
