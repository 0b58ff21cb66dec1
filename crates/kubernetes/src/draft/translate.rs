//! Walks an object beside the provider's schema, and puts each field in its place.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::implied::is_implied;
use super::sheet::{Mark, Sheet};
use super::{Draft, Misfit};
use crate::object::{Object, entries};
use crate::output::{Body, Item, Term};
use crate::schema::Block;

/// What a reader looks for first. The rest follows in alphabetical order.
const LEADING: &[&str] =
    &["name", "namespace", "image", "command", "args", "metadata", "selector", "init_container", "container"];

/// One place, as the API and as the provider spell it.
#[derive(Default)]
struct Place {
    pointer: String,
    path: String,
}

struct Translation<'a> {
    sheet: &'a Sheet,
    marked: Vec<(String, Mark)>,
}

pub(super) fn translate(sheet: &Sheet, schema: &Block, object: &Object) -> Result<Draft, Misfit> {
    let mut translation = Translation { sheet, marked: Vec::new() };
    let mut body = Body::from_iter(sheet.comments.iter().cloned().map(Item::Comment));
    let mut fields = translation.block(&sheet.json, schema, "", &Place::default())?;
    // Metadata says what this is, so it goes even before the attributes.
    fields.sort_by_key(|item| !matches!(item, Item::Block(name, _) if name == "metadata"));
    body.extend(fields);
    let waits = schema.attributes.keys().filter(|name| name.starts_with("wait_for_"));
    body.extend(waits.map(|name| Item::literal(name, false)));

    let (mut defaults, mut unread, mut ignored, mut reasons) = (Vec::new(), Vec::new(), Vec::new(), BTreeSet::new());
    for (path, mark) in translation.marked {
        match mark {
            Mark::Default => defaults.push(path),
            Mark::Unread => unread.push(path),
            Mark::Ignored(reason) => {
                ignored.push(path);
                reasons.insert(reason.to_owned());
            }
        }
    }
    if !ignored.is_empty() {
        let mut lifecycle = Body::from_iter(reasons.into_iter().map(Item::Comment));
        lifecycle.push(Item::Attribute("ignore_changes".into(), Term::References(ignored)));
        body.push(Item::Block("lifecycle".into(), lifecycle));
    }
    let (r#type, import_id) = (object.kind.r#type.clone(), object.id());
    Ok(Draft { r#type, import_id, body, defaults, unread, manifest_because: None })
}

impl Translation<'_> {
    fn block(&mut self, json: &Value, schema: &Block, parent: &str, at: &Place) -> Result<Body, Misfit> {
        let mut body = Body::new();
        for (key, value) in entries(json).filter(|(key, value)| !value.is_null() && !is_implied(parent, key, value)) {
            let pointer = format!("{}/{key}", at.pointer);
            let no_place = || format!("has no place for {}", pointer[1..].replace('/', "."));
            let name = schema.name_for(key).ok_or_else(no_place)?;
            let path = format!("{}{name}", at.path);
            let mark = self.sheet.marks.get(&pointer).copied();
            // The provider reads an unset field as false, so writing that changes nothing.
            self.marked.extend(mark.filter(|_| *value != false).map(|mark| (path.clone(), mark)));
            if let Some(nested) = schema.block_types.get(name) {
                let elements = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for (index, element) in elements.iter().enumerate() {
                    let pointer = if value.is_array() { format!("{pointer}/{index}") } else { pointer.clone() };
                    let place = Place { pointer, path: format!("{path}[{index}].") };
                    body.push(Item::Block(name.into(), self.block(element, &nested.block, key, &place)?));
                }
            } else if schema.attributes[name].r#type.is_null() {
                return Err(no_place());
            } else if mark.is_some() || value.as_object().is_none_or(|map| !map.is_empty()) {
                body.push(Item::literal(name, spelled_for_provider(key, value)));
            }
        }
        if json["metadata"].is_null() && schema.block_types.get("metadata").is_some_and(|nested| nested.min_items > 0) {
            body.push(Item::Block("metadata".into(), Body::new()));
        }
        body.sort_by_key(rank);
        Ok(body)
    }
}

/// The sort is stable, so blocks of one name keep their order.
fn rank(item: &Item) -> (bool, usize) {
    let (Item::Attribute(name, _) | Item::Block(name, _) | Item::Comment(name)) = item;
    (matches!(item, Item::Block(..)), LEADING.iter().position(|leading| leading == name).unwrap_or(LEADING.len()))
}

fn spelled_for_provider(key: &str, value: &Value) -> Value {
    let spelled = match key {
        "defaultMode" | "mode" => value.as_u64().map(|mode| format!("0{mode:o}")),
        "caBundle" => value.as_str().and_then(|encoded| String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()),
        _ => None,
    };
    spelled.map_or_else(|| value.clone(), Value::String)
}
