//! Turns one object into the body of a resource.
//!
//! The body is made from what the API holds, not from the provider's reading of it. That reading cannot tell an unset
//! field from a zero, and silently lacks whatever the provider has no place for; an edit would then write the zeros and
//! drop the rest. An object that its own type cannot hold exactly becomes a `kubernetes_manifest`.

mod implied;
mod kinds;
mod metadata;
mod pod;
mod sheet;
mod translate;

use serde_json::Value;

use self::sheet::Sheet;
use crate::neighbours::Neighbours;
use crate::object::Object;
use crate::output::{Body, Item};
use crate::schema::{Block, MANIFEST};

/// Why the provider's own type cannot hold an object.
pub(crate) type Misfit = String;

pub(crate) struct Draft {
    pub r#type: String,
    pub import_id: String,
    pub body: Body,
    /// The provider's paths of the defaults that are written out.
    pub defaults: Vec<String>,
    /// The paths of values that the cluster has and the provider's import does not read.
    pub unread: Vec<String>,
    pub manifest_because: Option<Misfit>,
}

impl Draft {
    pub fn typed(object: &Object, schema: &Block, neighbours: &Neighbours) -> Result<Self, Misfit> {
        let mut sheet = Sheet::new(object, neighbours);
        metadata::prepare(&mut sheet, object)?;
        kinds::prepare(&mut sheet, object)?;
        pod::prepare(&mut sheet, object, neighbours)?;
        translate::translate(&sheet, schema, object)
    }

    /// `kubernetes_manifest` holds any object as the API spells it, and writes only the fields that it names.
    pub fn manifest(object: &Object, neighbours: &Neighbours, manifest_because: Option<Misfit>) -> Self {
        let (kind, mut sheet) = (object.kind, Sheet::new(object, neighbours));
        sheet.fill("/apiVersion", kind.api_version.as_str());
        sheet.fill("/kind", kind.kind.as_str());
        drop_nulls(&mut sheet.json);

        let why = manifest_because.as_ref().map(|because| format!("A manifest, because {} {because}.", kind.r#type));
        let takeover = "The fields still belong to whoever made the object, and an edit has to take them over.";
        let field_manager = vec![Item::Comment(takeover.into()), Item::literal("force_conflicts", true)];
        let mut body = Body::from_iter(why.into_iter().chain(sheet.comments).map(Item::Comment));
        body.extend([Item::literal("manifest", sheet.json), Item::Block("field_manager".into(), field_manager)]);

        let namespace = if kind.namespaced { format!("namespace={},", object.namespace()) } else { String::new() };
        let import_id = format!("apiVersion={},kind={},{namespace}name={}", kind.api_version, kind.kind, object.name());
        Self { r#type: MANIFEST.into(), import_id, body, defaults: Vec::new(), unread: Vec::new(), manifest_because }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
