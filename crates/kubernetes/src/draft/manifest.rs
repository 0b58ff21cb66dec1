//! `kubernetes_manifest`, which holds any object as the API spells it and writes only the fields that it names.

use serde_json::Value;

use super::sheet::Sheet;
use crate::object::Object;
use crate::output::{Body, Item};

pub(super) fn import_id(object: &Object) -> String {
    let namespace = if object.kind.namespaced { format!("namespace={},", object.namespace()) } else { String::new() };
    format!("apiVersion={},kind={},{namespace}name={}", object.kind.api_version, object.kind.kind, object.name())
}

pub(super) fn body(mut sheet: Sheet, object: &Object, because: Option<&str>) -> Body {
    sheet.fill("/apiVersion", object.kind.api_version.as_str());
    sheet.fill("/kind", object.kind.kind.as_str());
    drop_nulls(&mut sheet.json);
    let why = because.map(|because| format!("A manifest, because {} {because}.", object.kind.r#type));
    let field_manager = vec![
        Item::Comment("The fields still belong to whoever made the object, and an edit has to take them over.".into()),
        Item::literal("force_conflicts", true),
    ];
    let comments = why.into_iter().chain(sheet.comments).map(Item::Comment);
    comments
        .chain([Item::literal("manifest", sheet.json), Item::Block("field_manager".into(), field_manager)])
        .collect()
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
