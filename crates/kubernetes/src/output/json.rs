//! The JSON syntax, in which every string and every key of a map is a template.

use furrow_shared::formats::hcl::template;
use serde_json::{Value, json};

use super::{Declaration, Item, Term};

pub(super) fn file(declarations: &[Declaration]) -> String {
    let mut root = json!({});
    for Declaration { keyword, labels, body } in declarations {
        let place = labels.iter().fold(&mut root[keyword], |parent, label| &mut parent[label]);
        add_block(place, object(body));
    }
    format!("{root:#}\n")
}

/// A block that repeats becomes a list.
fn add_block(place: &mut Value, block: Value) {
    match place {
        Value::Null => *place = block,
        Value::Array(blocks) => blocks.push(block),
        _ => *place = Value::Array(vec![place.take(), block]),
    }
}

fn object(body: &[Item]) -> Value {
    let (mut fields, mut comments) = (json!({}), Vec::new());
    for item in body {
        match item {
            Item::Comment(comment) => comments.push(comment.as_str()),
            Item::Attribute(name, Term::Literal(value)) => fields[name] = literal(value),
            Item::Attribute(name, Term::Expression(source)) => fields[name] = format!("${{{source}}}").into(),
            Item::Attribute(name, Term::Reference(address)) => fields[name] = address.as_str().into(),
            Item::Attribute(name, Term::References(paths)) => fields[name] = paths.as_slice().into(),
            Item::Block(name, nested) => add_block(&mut fields[name], object(nested)),
        }
    }
    if !comments.is_empty() {
        fields["//"] = comments.join(" ").into();
    }
    fields
}

fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => template(text).into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (template(key), literal(field))).collect(),
        other => other.clone(),
    }
}
