//! One object's blocks: its import, its resource and its output.

use std::collections::BTreeSet;

use super::{Declaration, Item, Term};
use crate::draft::Draft;
use crate::object::Object;
use crate::schema::MANIFEST;

pub(crate) struct Resource {
    /// The name of its kind.
    pub service: String,
    pub name: String,
    pub draft: Draft,
}

impl Resource {
    /// `taken` holds the names given so far, each with its kind.
    pub fn unique_name(object: &Object, taken: &mut BTreeSet<(String, String)>) -> String {
        let name = format!("tfer--{}", escape(&object.id()));
        let mut candidates = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
        candidates.find(|each| taken.insert((object.kind.name.clone(), each.clone()))).unwrap_or_default()
    }

    /// Manifests of all kinds share one type, so their names end in the kind's.
    pub fn new(object: &Object, name: String, draft: Draft) -> Self {
        let service = object.kind.name.clone();
        let name = if draft.r#type == MANIFEST { format!("{name}_{}", service.replace('.', "_")) } else { name };
        Self { service, name, draft }
    }

    pub fn address(&self) -> String {
        format!("{}.{}", self.draft.r#type, self.name)
    }

    pub fn blocks(&self) -> [Declaration; 2] {
        let to = Item::Attribute("to".into(), Term::Reference(self.address()));
        [
            Declaration::new("import", &[], vec![to, Item::literal("id", self.draft.import_id.as_str())]),
            Declaration::new("resource", &[&self.draft.r#type, &self.name], self.draft.body.clone()),
        ]
    }

    pub(super) fn output(&self) -> Declaration {
        let value = match self.draft.r#type.as_str() {
            // That type has no `id`.
            MANIFEST => Item::literal("value", self.draft.import_id.as_str()),
            _ => Item::expression("value", format!("{}.id", self.address())),
        };
        Declaration::new("output", &[&format!("{}_{}_id", self.draft.r#type, self.name)], vec![value])
    }
}

fn escape(id: &str) -> String {
    let spell = |letter: char| match letter {
        'A'..='Z' | 'a'..='z' | '0'..='9' | '_' | '-' => letter.to_string(),
        _ => format!("-{:04X}-", letter.to_string().bytes().fold(0, |number, byte| number << 8 | u32::from(byte))),
    };
    id.chars().map(spell).collect()
}
