//! The values that a configuration directory gives to its sensitive and ephemeral variables.
//!
//! `files` are names and contents. One that is broken gives what can be read of it; the engine will report it.

use std::collections::BTreeSet;

use crate::formats::hcl::{json, lexer, outline};
use crate::formats::leaves;
use crate::specs::declarations::{self, Declaration, Variable, is_configuration_file};
use crate::text;

/// Whether the engine loads a variable file of this name without being told to.
pub fn is_automatic_file(name: &str) -> bool {
    let hcl = name.strip_suffix(".json").unwrap_or(name);
    hcl == "terraform.tfvars" || hcl.ends_with(".auto.tfvars")
}

/// Whether [`sensitive_texts`] needs the file.
pub fn bears_on_variables(name: &str) -> bool {
    is_configuration_file(name) || is_automatic_file(name)
}

/// Every string and number in those values, the ones that another layer beats included.
pub fn sensitive_texts(files: &[(String, Vec<u8>)]) -> Vec<String> {
    texts(files, true)
}

/// The same of all other variables.
pub fn open_texts(files: &[(String, Vec<u8>)]) -> Vec<String> {
    texts(files, false)
}

/// Of the variables that are not ephemeral, whose values are part of a plan.
pub fn lasting_names(files: &[(String, Vec<u8>)]) -> BTreeSet<String> {
    let (ephemeral, others): (Vec<_>, Vec<_>) = declared(files).into_iter().partition(|variable| variable.ephemeral);
    let names = |variables: Vec<Variable>| BTreeSet::from_iter(variables.into_iter().map(|variable| variable.name));
    &names(others) - &names(ephemeral)
}

fn texts(files: &[(String, Vec<u8>)], are_hidden: bool) -> Vec<String> {
    let variables = declared(files);
    // An override file may mark a variable whose default is elsewhere.
    let hidden = variables.iter().filter(|variable| variable.sensitive || variable.ephemeral);
    let hidden: BTreeSet<_> = hidden.map(|variable| variable.name.clone()).collect();
    let defaults = variables.into_iter().map(|variable| (variable.name, variable.default_texts));
    let given = files.iter().filter(|(name, _)| !(are_hidden && hidden.is_empty()) && is_automatic_file(name));
    let values = defaults.chain(given.flat_map(|(name, bytes)| assigned(name, bytes)));
    let wanted = values.filter(|(name, _)| hidden.contains(name) == are_hidden);
    BTreeSet::from_iter(wanted.flat_map(|(_, texts)| texts)).into_iter().collect()
}

pub(super) fn declared(files: &[(String, Vec<u8>)]) -> Vec<Variable> {
    let files = files.iter().filter(|(name, _)| is_configuration_file(name));
    let variables = declarations::read_all(files).into_iter().filter_map(|found| match found {
        Declaration::Variable(variable) => Some(variable),
        _ => None,
    });
    variables.collect()
}

pub(super) fn assigned(name: &str, bytes: &[u8]) -> Vec<(String, Vec<String>)> {
    let text = text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    if name.ends_with(".json") {
        let Ok(tree) = json::parse(&text) else { return Vec::new() };
        let values = tree.nodes().flat_map(json::properties);
        return values.map(|(name, value)| (name, leaves::of_json_syntax(value))).collect();
    }
    let text = text.replace("\r\n", "\n");
    let tree = lexer::native(&text);
    outline::attributes(tree.nodes()).map(|(name, value)| (name.to_owned(), leaves::of_hcl(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(files: &[(&str, &str)]) -> Vec<(String, Vec<u8>)> {
        files.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect()
    }

    #[test]
    fn every_layer_of_a_hidden_variable_is_found() {
        let files = files(&[
            ("a.tf", "variable \"db\" {\n  default = { user = \"one\", port = 1 }\n}\nvariable \"open\" {}\n"),
            ("a_override.tf", "variable \"db\" {\n  sensitive = true\n}\n"),
            ("b.tf.json", r#"{"variable": {"token": {"ephemeral": true, "default": ["two"]}}}"#),
            ("terraform.tfvars", "open = \"no\"\ntoken = <<-END\n  three\n    more\n  END\n"),
            ("x.auto.tfvars.json", r#"{"db": {"user": "four"}, "open": "no"}"#),
            ("furrow.auto.tfvars", r#"db = { "user" = ["five\"$${x}\\"] }"#),
            ("unused.tfvars", "token = \"no\""),
            ("broken.auto.tfvars", "token = \"six"),
        ]);
        assert_eq!(sensitive_texts(&files), ["1", "five\"${x}\\", "four", "one", "six", "three\n  more\n", "two"]);
        assert_eq!(open_texts(&files), ["no"]);
        assert_eq!(Vec::from_iter(lasting_names(&files)), ["db", "open"]);
    }

    #[test]
    fn the_deepest_value_is_read_from_any_thread() {
        let deep = format!("{}\"deep\"{}", "[".repeat(50_000), "]".repeat(50_000));
        let text = format!("variable \"a\" {{\n  sensitive = true\n  default = {deep}\n}}\n");
        assert_eq!(sensitive_texts(&files(&[("main.tf", &text)])), ["deep"]);
    }
}
