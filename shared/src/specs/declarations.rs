//! The little that furrow needs from a configuration file. A file that does not parse is the engine's to report.

mod body;
pub mod evaluate;
mod expression;
pub mod hidden;
pub mod paths;
pub mod redirect;
pub mod references;
pub mod state;
#[cfg(test)]
mod tests;
pub mod wiring;

use self::body::{Body, LONGEST_TYPE, Value};
use self::paths::Mention;
use crate::formats::hcl::outline::{self, Item};
use crate::formats::hcl::{self, json, lexer};
use crate::formats::leaves;

pub enum Declaration {
    /// A backend's type, or `cloud`.
    Backend(String),
    Variable(Variable),
    /// A resource, or what a `moved` or `removed` block starts from.
    Address(String),
    /// Of a provider block with no alias. `template` is in the form that a `.tf.json` file would have.
    ProviderArgument {
        provider: String,
        name: String,
        template: String,
    },
}

pub struct Variable {
    pub name: String,
    pub r#type: Option<Type>,
    pub(crate) sensitive: bool,
    pub(crate) ephemeral: bool,
    pub(crate) default_texts: Vec<String>,
}

/// As much of a variable's type as decides how text becomes its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    String,
    Number,
    Bool,
    /// A collection, or `any`.
    Other,
}

/// All that a render needs from one file.
#[derive(Default)]
pub struct File {
    pub declarations: Vec<Declaration>,
    pub mentions: Vec<Mention>,
    /// No mistake in it can have hidden a block.
    pub is_whole: bool,
}

/// The name less its extension, if the engine would load the file.
fn stem(name: &str) -> Option<&str> {
    let hcl = name.strip_suffix(".json").unwrap_or(name);
    hcl.strip_suffix(".tf").or(hcl.strip_suffix(".tofu")).filter(|_| !name.starts_with('.'))
}

pub fn is_configuration_file(name: &str) -> bool {
    stem(name).is_some()
}

/// The engine reads these last, and a later declaration wins.
pub fn is_override(name: &str) -> bool {
    stem(name).is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}

/// What some files of one folder declare, those of override files last.
pub fn read_all<'a>(files: impl IntoIterator<Item = &'a (String, Vec<u8>)>) -> Vec<Declaration> {
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|(name, _)| is_override(name));
    files.iter().flat_map(|(name, bytes)| read(name, bytes)).collect()
}

pub fn read(name: &str, bytes: &[u8]) -> Vec<Declaration> {
    with_body(name, bytes, |file, _| declarations(file))
}

impl File {
    pub fn read(name: &str, bytes: &[u8]) -> Self {
        with_body(name, bytes, |file, is_whole| Self {
            declarations: declarations(file),
            mentions: paths::mentions(file),
            is_whole,
        })
    }
}

fn with_body<T: Default>(name: &str, bytes: &[u8], read: impl FnOnce(&Body, bool) -> T) -> T {
    let text = hcl::text_of(bytes);
    if name.ends_with(".json") {
        let Ok(tree) = json::parse(&text) else { return T::default() };
        return tree.nodes().next().map(|root| read(&Body::Json(root), true)).unwrap_or_default();
    }
    let tree = lexer::native(&text);
    let is_whole = tree.error.is_none() && outline::items(tree.nodes()).all(|item| matches!(item, Item::Block(_)));
    read(&Body::Native(tree.nodes()), is_whole)
}

fn declarations(file: &Body) -> Vec<Declaration> {
    let mut found = Vec::new();
    for ([], settings) in file.blocks("terraform") {
        found.extend(settings.blocks("backend").into_iter().map(|([kind], _)| Declaration::Backend(kind)));
        found.extend(settings.blocks("cloud").into_iter().map(|([], _)| Declaration::Backend("cloud".to_owned())));
    }
    found.extend(file.blocks("variable").into_iter().map(|([name], body)| variable(name, &body)));
    found.extend(file.blocks::<2>("resource").into_iter().map(|(labels, _)| Declaration::Address(labels.join("."))));
    for ([], body) in ["moved", "removed"].into_iter().flat_map(|kind| file.blocks(kind)) {
        found.extend(body.attribute("from").map(|from| Declaration::Address(from.code())));
    }
    for ([provider], body) in file.blocks("provider") {
        if provider.len() <= LONGEST_TYPE && body.attribute("alias").is_none() {
            found.extend(body.attributes().into_iter().filter_map(|(name, value)| {
                Some(Declaration::ProviderArgument { provider: provider.clone(), name, template: template(&value)? })
            }));
        }
    }
    found
}

/// The engine converts `"true"` and evaluates `!false`, so only a plain no is taken for one.
fn may_be_true(body: &Body, name: &str) -> bool {
    body.attribute(name).is_some_and(|value| value.text().unwrap_or_else(|| value.code()) != "false")
}

fn variable(name: String, body: &Body) -> Declaration {
    Declaration::Variable(Variable {
        name,
        r#type: body.attribute("type").map(|value| match value.code().as_str() {
            "string" => Type::String,
            "number" => Type::Number,
            "bool" => Type::Bool,
            _ => Type::Other,
        }),
        sensitive: may_be_true(body, "sensitive"),
        ephemeral: may_be_true(body, "ephemeral"),
        default_texts: match body.attribute("default") {
            Some(Value::Native(nodes)) => leaves::of_hcl(nodes),
            Some(Value::Json(node)) => leaves::of_json_syntax(node),
            None => Vec::new(),
        },
    })
}

fn template(value: &Value) -> Option<String> {
    match (value, value.text()) {
        (Value::Json(_), text) => text,
        (Value::Native(_), Some(text)) => Some(hcl::template(&text)),
        (Value::Native(nodes), None) => Some(format!("${{(\n{}\n)}}", nodes.text())),
    }
}
