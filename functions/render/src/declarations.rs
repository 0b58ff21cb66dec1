//! The little that rendering needs from a configuration file. A file that does not parse is the engine's to report.

use furrow_shared::limits::MIB;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// A syntax tree takes up to a hundred times the memory of its text.
const PARSED_AT_ONCE: usize = MIB as usize;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Declaration {
    /// A backend's type, or `cloud`.
    Backend(String),
    /// Only one that states its type.
    Variable {
        name: String,
        is_string: bool,
    },
    ModuleSource(String),
}

pub(crate) fn read(name: &str, bytes: &[u8]) -> Vec<Declaration> {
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
        "variable" => Vec::from_iter(
            label(block)
                .zip(attribute("type").map(is_string_type))
                .map(|(name, is_string)| Declaration::Variable { name, is_string }),
        ),
        "module" => Vec::from_iter(
            attribute("source").and_then(Expression::as_str).map(|source| Declaration::ModuleSource(source.to_owned())),
        ),
        _ => Vec::new(),
    }
}

fn is_string_type(expression: &Expression) -> bool {
    match expression {
        Expression::Variable(name) => name.as_str() == "string",
        Expression::Parenthesis(parenthesis) => is_string_type(parenthesis.inner()),
        _ => false,
    }
}

fn of_json(text: &str) -> Vec<Declaration> {
    let text_of = |body: &RawValue, key: &str| {
        let (_, value) = properties(body.get()).into_iter().find(|(name, _)| name == key)?;
        serde_json::from_str::<String>(value.get()).ok()
    };
    let mut found = Vec::new();
    for (kind, blocks) in properties(text) {
        if !matches!(kind.as_str(), "terraform" | "variable" | "module") {
            continue;
        }
        for (name, body) in properties(blocks.get()) {
            found.extend(match (kind.as_str(), name.as_str()) {
                ("terraform", "backend") => {
                    properties(body.get()).into_iter().next().map(|(kind, _)| Declaration::Backend(kind))
                }
                ("terraform", "cloud") if body.get() != "null" => Some(Declaration::Backend(name)),
                ("variable", _) => {
                    text_of(body, "type").map(|kind| Declaration::Variable { name, is_string: kind.trim() == "string" })
                }
                ("module", _) => text_of(body, "source").map(Declaration::ModuleSource),
                _ => None,
            });
        }
    }
    found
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
