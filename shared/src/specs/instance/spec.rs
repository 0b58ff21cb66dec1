//! InfraKit's instance spec, and the file that it becomes. No error here quotes a value: a body may hold keys.

use serde_json::{Map, Value, json};

use super::kinds::TypeFacts;
use super::tags::{self, check_tags};
use super::unique_keys::UniqueKeys;
use crate::engine::tfstate::Tags;
use crate::formats::hcl::template;
use crate::formats::leaves;
use crate::limits::{NESTING_LEVELS, SPEC_BYTES};
use crate::model::{Generated, InstanceId, LOGICAL_ID_TAG, provider_of};
use crate::refusal::Refusal;
use crate::text;

/// Masking anything shorter would spoil ordinary text.
const SHORTEST_MASKED: usize = 12;
const LOGICAL_ID_PLACEHOLDER: &str = "INSTANCE_LOGICAL_ID";

#[derive(Clone, PartialEq)]
pub struct Spec {
    pub r#type: String,
    body: Map<String, Value>,
    tags: Option<Tags>,
    init: String,
    logical_id: Option<String>,
}

type Result<T> = std::result::Result<T, Refusal>;

fn wrong(name: &str, shape: &str) -> Refusal {
    Refusal::invalid(format!("`{name}` must be {shape}"))
}

fn too_large() -> Refusal {
    Refusal::invalid(format!("the spec is larger than the limit of {} KiB", SPEC_BYTES >> 10))
}

/// A field in any letter case. Null is the same as absent.
fn field<'a>(object: &'a Map<String, Value>, name: &str) -> Result<Option<&'a Value>> {
    let mut found = object.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    match (found.next(), found.next()) {
        (_, Some(_)) => {
            Err(Refusal::invalid(format!("`{name}` is given twice, in different letter cases; remove one")))
        }
        (value, None) => Ok(value.filter(|value| !value.is_null())),
    }
}

fn typed<T: serde::de::DeserializeOwned>(object: &Map<String, Value>, name: &str, shape: &str) -> Result<Option<T>> {
    field(object, name)?.map(|value| T::deserialize(value).map_err(|_| wrong(name, shape))).transpose()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

impl Spec {
    /// The JSON of a file as a person saved it.
    pub fn decode(bytes: &[u8]) -> Result<Value> {
        // UTF-16 takes twice the room.
        if bytes.len() as u64 > 2 * SPEC_BYTES {
            return Err(too_large());
        }
        let text = text::decode(bytes).map_err(|error| Refusal::invalid(error.to_string()))?;
        let read = serde_json::from_str::<UniqueKeys>(&text).and_then(|_| serde_json::from_str(&text));
        read.map_err(|error| Refusal::invalid(format!("the spec cannot be read as JSON: {error}")))
    }

    pub fn parse(spec: &Value) -> Result<Self> {
        if spec.to_string().len() as u64 > SPEC_BYTES {
            return Err(too_large());
        }
        if depth(spec) > NESTING_LEVELS {
            return Err(Refusal::invalid(format!(
                "the spec is nested deeper than the limit of {NESTING_LEVELS} levels"
            )));
        }
        let fields = spec.as_object().ok_or_else(|| Refusal::invalid("a spec must be a JSON object"))?;
        let tags: Option<Tags> = typed(fields, "Tags", "a map of texts")?;
        let init: Option<String> = typed(fields, "Init", "text")?;
        let logical_id: Option<String> = typed(fields, "LogicalID", "text")?;
        typed::<Vec<Map<String, Value>>>(fields, "Attachments", "a list of objects")?;
        let properties: Map<String, Value> = typed(fields, "Properties", "an object")?.ok_or_else(|| {
            Refusal::invalid("no-properties: give the spec `Properties`, with a `type` and a `value`")
        })?;
        let r#type: Option<String> = typed(&properties, "type", "text")?;
        let body: Option<Map<String, Value>> = typed(&properties, "value", "an object")?;
        let r#type = (r#type.filter(|text| !text.is_empty()))
            .ok_or_else(|| Refusal::invalid("no-resource-type: give `Properties` a `type`, such as aws_instance"))?;
        let body = (body.filter(|body| !body.is_empty()))
            .ok_or_else(|| Refusal::invalid("no-value: give `Properties` a `value` with the resource's arguments"))?;
        if r#type.len() > 200 || !crate::formats::hcl::is_identifier(&r#type) {
            return Err(wrong("type", "a resource type, such as aws_instance"));
        }
        let spec = Self { r#type, body, tags, init: init.unwrap_or_default(), logical_id };
        let trial = InstanceId::numbered(0);
        check_tags(&spec.described_tags(&trial))?;
        spec.body(&trial, &Tags::new()).map(|_| spec)
    }

    /// Also takes `Properties` alone.
    pub fn validate(given: &Value) -> Result<Self> {
        let has =
            |name| given.as_object().is_some_and(|fields| fields.keys().any(|key| key.eq_ignore_ascii_case(name)));
        if !has("Properties") && (has("type") || has("value")) {
            Self::parse(&json!({ "Properties": given }))
        } else {
            Self::parse(given)
        }
    }

    fn given_tags(&self, id: &InstanceId) -> Tags {
        let mut tags = self.tags.clone().unwrap_or_default();
        if self.tags.is_some() {
            tags.entry("Name".to_owned()).or_insert_with(|| id.to_string());
        }
        tags.extend(self.logical_id.iter().map(|logical_id| (LOGICAL_ID_TAG.to_owned(), logical_id.clone())));
        tags
    }

    /// The body's own tags, under those of the spec.
    pub fn described_tags(&self, id: &InstanceId) -> Tags {
        let own = self.body.get(TypeFacts::of(&self.r#type).map_or("tags", TypeFacts::tags_argument));
        own.map(tags::read).unwrap_or_default().into_iter().chain(self.given_tags(id)).collect()
    }

    pub fn file(&self, id: &InstanceId, labels: &Tags) -> Result<Value> {
        Ok(json!({"resource": {&self.r#type: {id.as_str(): self.body(id, labels)?}}}))
    }

    pub fn generate(&self, id: &InstanceId, labels: &Tags, revision: u64) -> Result<Generated> {
        let named = self.body.get("provider").and_then(Value::as_str).and_then(|provider| provider.split('.').next());
        let commands =
            ["provisioner", "connection"].into_iter().filter_map(|key| self.body.get(key)).flat_map(leaves::of_json);
        Ok(Generated {
            revision,
            provider: named.unwrap_or(provider_of(&self.r#type)).to_owned(),
            file: format!("{:#}\n", self.file(id, labels)?),
            private: commands.chain([self.init.clone()]).filter(|text| text.len() >= SHORTEST_MASKED).collect(),
        })
    }

    fn body(&self, id: &InstanceId, labels: &Tags) -> Result<Map<String, Value>> {
        let mut body = self.body.clone();
        let Some(kind) = TypeFacts::of(&self.r#type) else {
            let refusal = || {
                Refusal::invalid(format!("furrow does not know where a {} takes Init; put it in `value`", self.r#type))
            };
            return if self.init.is_empty() { Ok(body) } else { Err(refusal()) };
        };
        let tags = self.given_tags(id).into_iter().chain(labels.clone()).collect();
        kind.merge_tags(&mut body, &tags).map_err(Refusal::invalid)?;
        if !self.init.is_empty() {
            kind.add_init(&mut body, &self.init).map_err(Refusal::invalid)?;
        }
        if kind.is_named_by_id {
            body.insert("hostname".to_owned(), id.as_str().into());
        }
        if self.r#type == "aws_instance" && body.get("private_ip").is_some_and(|ip| ip == LOGICAL_ID_PLACEHOLDER) {
            body.remove("private_ip");
            body.extend(self.logical_id.iter().map(|ip| ("private_ip".to_owned(), template(ip).into())));
        }
        Ok(body)
    }
}
