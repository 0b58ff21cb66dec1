//! A state of format 4, opened so that one address's objects can be replaced. All else in it stays as it is.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) type Entry = Map<String, Value>;

/// A managed resource's module instance, type and name.
pub(crate) type Resource = (String, String, String);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    #[serde(default)]
    pub serial: u64,
    #[serde(default)]
    pub lineage: String,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// The managed resources of a state, apart from it. A block's objects are listed by their key, as JSON.
#[derive(Default)]
pub(crate) struct Blocks {
    managed: BTreeMap<Resource, (Entry, BTreeMap<String, Vec<Entry>>)>,
    others: Vec<Value>,
}

pub(crate) fn key_of(index: Option<&Value>) -> String {
    index.map(Value::to_string).unwrap_or_default()
}

/// The state inside a saved plan, which has its moves and imports, made the next version of the one that is stored.
pub fn after_planning(planned: &[u8], stored: Option<&[u8]>) -> serde_json::Result<Vec<u8>> {
    let mut state =
        serde_json::from_slice::<State>(planned)?.following(stored.map(serde_json::from_slice).transpose()?);
    state.serial += 1;
    serde_json::to_vec_pretty(&state)
}

impl State {
    /// A plan's state has the outputs as they were to become, and the first plan's has no lineage.
    pub fn following(mut self, stored: Option<Self>) -> Self {
        let mut stored = stored.unwrap_or_default();
        self.rest.insert("outputs".into(), stored.rest.remove("outputs").unwrap_or(Map::new().into()));
        let lineage = [stored.lineage, self.lineage].into_iter().find(|lineage| !lineage.is_empty());
        let lineage = lineage.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        Self { serial: self.serial.max(stored.serial), lineage, rest: self.rest }
    }

    pub fn take_blocks(&mut self) -> Blocks {
        let mut blocks = Blocks::default();
        let Some(Value::Array(listed)) = self.rest.remove("resources") else { return blocks };
        for block in listed {
            let text = |name: &str| block[name].as_str().unwrap_or_default().to_owned();
            let (resource, is_managed) = ((text("module"), text("type"), text("name")), block["mode"] == "managed");
            match block {
                Value::Object(mut head) if is_managed => {
                    let mut objects = BTreeMap::<_, Vec<_>>::new();
                    let entries: Vec<Entry> =
                        head.remove("instances").and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default();
                    for entry in entries {
                        objects.entry(key_of(entry.get("index_key"))).or_default().push(entry);
                    }
                    blocks.managed.insert(resource, (head, objects));
                }
                other => blocks.others.push(other),
            }
        }
        blocks
    }

    pub fn put_blocks(&mut self, blocks: Blocks) {
        let managed = blocks.managed.into_values().filter_map(|(mut head, objects)| {
            let entries = Vec::from_iter(objects.into_values().flatten().map(Value::Object));
            (!entries.is_empty()).then(|| {
                head.insert("instances".into(), entries.into());
                Value::Object(head)
            })
        });
        self.rest.insert("resources".into(), blocks.others.into_iter().chain(managed).collect());
    }
}

impl Blocks {
    pub fn objects(&self, resource: &Resource, key: &str) -> &[Entry] {
        self.managed.get(resource).and_then(|(_, objects)| objects.get(key)).map_or(&[], Vec::as_slice)
    }

    /// `provider` is used only for a resource that has no block yet.
    pub fn set(&mut self, resource: &Resource, provider: &str, key: &str, entries: Vec<Entry>) {
        let new = || {
            let (module, kind, name) = resource.clone();
            let (mode, provider) = ("managed".to_owned(), provider.to_owned());
            let fields = [("module", module), ("mode", mode), ("type", kind), ("name", name), ("provider", provider)];
            let fields = fields.into_iter().filter(|(_, text)| !text.is_empty());
            (fields.map(|(field, text)| (field.to_owned(), text.into())).collect(), BTreeMap::new())
        };
        self.managed.entry(resource.clone()).or_insert_with(new).1.insert(key.to_owned(), entries);
    }
}
