//! The little that furrow needs from a configuration file. A file that does not parse is the engine's to report.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::MIB;
use crate::variables::leaves;

/// A syntax tree takes up to a hundred times the memory of its text.
const PARSED_AT_ONCE: usize = MIB as usize;
/// The HCL parser recurses. It stops at 64 levels, but unoptimised those overflow an ordinary thread's stack.
pub const STACK_BYTES: usize = 16 << 20;

pub enum Declaration {
    /// A backend's type, or `cloud`.
    Backend(String),
    Variable(Variable),
    ModuleSource(String),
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
    /// Absent when the block states no type.
    pub is_string: Option<bool>,
    pub(crate) sensitive: bool,
    pub(crate) ephemeral: bool,
    pub(crate) default_texts: Vec<String>,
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

/// Runs `work` on a thread with [`STACK_BYTES`] of stack, or on this one if no other can be had.
pub(crate) fn with_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, &work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    })
}

/// What some files of one folder declare, those of override files last.
pub fn read_all(files: &[(String, Vec<u8>)]) -> Vec<Declaration> {
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|(name, _)| is_override(name));
    with_deep_stack(|| files.iter().flat_map(|(name, bytes)| read(name, bytes)).collect())
}

/// Needs [`STACK_BYTES`] of stack.
pub fn read(name: &str, bytes: &[u8]) -> Vec<Declaration> {
    // The engine lets a comment hold any bytes.
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim_start_matches('\u{feff}');
    if name.ends_with(".json") {
        return of_json(text);
    }
    let parse = |text: &str| (text.len() <= PARSED_AT_ONCE).then(|| hcl_edit::parser::parse_body(text).ok())?;
    let of_body = |body: Body| body.blocks().flat_map(of_block).collect::<Vec<_>>();
    match parse(text) {
        Some(body) => of_body(body),
        // In the usual layout a brace in the first column ends a block, so the sound blocks can still be read.
        None => text.split_inclusive("\n}").filter_map(parse).flat_map(of_body).collect(),
    }
}

fn of_block(block: &Block) -> Vec<Declaration> {
    let label = |block: &Block| block.labels.first().map(|label| label.as_str().to_owned());
    let attribute = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
    match block.ident.as_str() {
        "terraform" => {
            let kinds = block.body.blocks().filter_map(|inner| match inner.ident.as_str() {
                "backend" => label(inner),
                "cloud" => Some("cloud".to_owned()),
                _ => None,
            });
            kinds.map(Declaration::Backend).collect()
        }
        "variable" => Vec::from_iter(label(block).map(|name| {
            Declaration::Variable(Variable {
                name,
                is_string: attribute("type").map(is_string_type),
                sensitive: attribute("sensitive").is_some_and(may_be_true),
                ephemeral: attribute("ephemeral").is_some_and(may_be_true),
                default_texts: attribute("default").map(leaves::of_hcl).unwrap_or_default(),
            })
        })),
        "module" => Vec::from_iter(
            attribute("source").and_then(Expression::as_str).map(|source| Declaration::ModuleSource(source.to_owned())),
        ),
        "resource" => {
            vec![Declaration::Address(Vec::from_iter(block.labels.iter().map(|label| label.as_str())).join("."))]
        }
        "moved" | "removed" => {
            Vec::from_iter(attribute("from").map(|from| Declaration::Address(from.to_string().trim().to_owned())))
        }
        "provider" if attribute("alias").is_none() => Vec::from_iter(block.body.attributes().filter_map(|argument| {
            let expression = || format!("${{(\n{}\n)}}", argument.value);
            Some(Declaration::ProviderArgument {
                provider: label(block)?,
                name: argument.key.as_str().to_owned(),
                template: argument.value.as_str().map_or_else(expression, crate::hcl::template),
            })
        })),
        _ => Vec::new(),
    }
}

/// The engine converts `"true"` and evaluates `!false`, so only a plain no is taken for one.
fn may_be_true(expression: &Expression) -> bool {
    expression.as_bool() != Some(false) && expression.as_str() != Some("false")
}

fn is_string_type(expression: &Expression) -> bool {
    match expression {
        Expression::Variable(name) => name.as_str() == "string",
        Expression::Parenthesis(parenthesis) => is_string_type(parenthesis.inner()),
        _ => false,
    }
}

fn of_json(text: &str) -> Vec<Declaration> {
    let value_of = |body: &RawValue, key: &str| {
        let (_, value) = properties(body.get()).into_iter().find(|(name, _)| name == key)?;
        serde_json::from_str::<Value>(value.get()).ok()
    };
    let text_of = |body, key| Some(value_of(body, key)?.as_str()?.to_owned());
    let is_true = |body, key| value_of(body, key).is_some_and(|value| value == true || value == "true");
    let mut found = Vec::new();
    for (kind, blocks) in properties(text) {
        for (name, body) in properties(blocks.get()) {
            found.extend(match (kind.as_str(), name.as_str()) {
                ("resource", _) => {
                    let labels = properties(body.get()).into_iter();
                    found.extend(labels.map(|(label, _)| Declaration::Address(format!("{name}.{label}"))));
                    continue;
                }
                ("provider", _) => {
                    found.extend(provider_arguments(&name, body.get()));
                    continue;
                }
                ("moved" | "removed", "from") => serde_json::from_str(body.get()).ok().map(Declaration::Address),
                ("terraform", "backend") => {
                    properties(body.get()).into_iter().next().map(|(kind, _)| Declaration::Backend(kind))
                }
                ("terraform", "cloud") if body.get() != "null" => Some(Declaration::Backend(name)),
                ("variable", _) => Some(Declaration::Variable(Variable {
                    name,
                    is_string: text_of(body, "type").map(|kind| kind.trim() == "string"),
                    sensitive: is_true(body, "sensitive"),
                    ephemeral: is_true(body, "ephemeral"),
                    default_texts: value_of(body, "default").as_ref().map(leaves::of_json).unwrap_or_default(),
                })),
                ("module", _) => text_of(body, "source").map(Declaration::ModuleSource),
                _ => None,
            });
        }
    }
    found
}

fn provider_arguments(provider: &str, json: &str) -> Vec<Declaration> {
    let blocks = match serde_json::from_str(json).unwrap_or_default() {
        Value::Array(blocks) => blocks,
        block => vec![block],
    };
    let defaults = blocks.iter().filter_map(Value::as_object).filter(|block| !block.contains_key("alias"));
    let argument = |(name, value): (&String, &Value)| {
        Some(Declaration::ProviderArgument {
            provider: provider.into(),
            name: name.clone(),
            template: value.as_str()?.into(),
        })
    };
    defaults.flatten().filter_map(argument).collect()
}

fn properties(json: &str) -> Vec<(String, &RawValue)> {
    serde_json::from_str::<Properties>(json).unwrap_or_default().0
}

/// HCL's JSON form may repeat a key, and may spread an object over a list of objects.
#[derive(Default)]
struct Properties<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Properties<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Properties<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object or a list of objects")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(property) = map.next_entry()? {
            self.0.push(property);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Self(more)) = list.next_element()? {
            self.0.extend(more);
        }
        Ok(self)
    }
}
