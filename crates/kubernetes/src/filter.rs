//! `--filter`: `TYPE=ID:ID`, or `[Type=TYPE;]Name=PATH[;Value=V:V]`.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::object::Object;
use crate::schema::corresponds;
use crate::{ImportError, Result};

const FORMS: &str = "write TYPE=ID:ID, or [Type=TYPE;]Name=FIELD.PATH[;Value=V:V]";

pub(crate) struct Filter {
    text: String,
    /// Other kinds pass.
    kind: Option<String>,
    field: String,
    /// With none, the field only has to exist.
    values: Vec<String>,
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |cause: &str| ImportError::Filter { text: text.to_owned(), cause: cause.to_owned() };
        let clauses = split(text, ';').ok_or_else(|| invalid("a single quote is not closed"))?;
        let clauses =
            clauses.iter().map(|clause| clause.split_once('=').filter(|(a, b)| !a.is_empty() && !b.is_empty()));
        let (kind, field, values) = match clauses.collect::<Option<Vec<_>>>().unwrap_or_default()[..] {
            [("Name", field)] => (None, field, None),
            [("Name", field), ("Value", values)] => (None, field, Some(values)),
            [("Type", kind), ("Name", field)] => (Some(kind), field, None),
            [("Type", kind), ("Name", field), ("Value", values)] => (Some(kind), field, Some(values)),
            [(kind, ids)] if !matches!(kind, "Type" | "Value") => (Some(kind), "id", Some(ids)),
            _ => return Err(invalid(FORMS)),
        };
        let listed = values.and_then(|values| split(values, ':')).unwrap_or_default();
        let listed =
            Vec::from_iter(listed.iter().filter(|value| !value.is_empty()).map(|value| value.replace('\'', "")));
        if values.is_some() && listed.is_empty() {
            return Err(invalid("it lists no value; put one after the `=`"));
        }
        Ok(Self { text: text.to_owned(), kind: kind.map(str::to_owned), field: field.to_owned(), values: listed })
    }

    /// A misspelt type would otherwise let everything through.
    pub fn bound_to(self, catalog: &Catalog) -> Result<Self> {
        let Some(name) = &self.kind else { return Ok(self) };
        match catalog.find(name) {
            Ok(kind) => Ok(Self { kind: Some(kind.name.clone()), ..self }),
            Err(error) => Err(ImportError::Filter { text: self.text, cause: error.to_string() }),
        }
    }

    pub fn passes(&self, object: &Object) -> bool {
        self.passes_fields(&object.kind.name, &object.id(), &object.json)
    }

    /// A warning for each id that it names and no object has, which is likely a slip.
    pub fn misses(&self, objects: &[Object]) -> Vec<String> {
        let Some(kind) = self.kind.as_ref().filter(|_| self.field == "id") else { return Vec::new() };
        let ids = BTreeSet::from_iter(objects.iter().filter(|object| object.kind.name == *kind).map(Object::id));
        let warn =
            |id| format!("the filter names {kind} `{id}`, and none was listed; a namespaced id is NAMESPACE/NAME");
        self.values.iter().filter(|id| !ids.contains(*id)).map(warn).collect()
    }

    fn passes_fields(&self, kind: &str, id: &str, json: &Value) -> bool {
        self.kind.as_ref().is_some_and(|own| own != kind)
            || if self.field == "id" { self.accepts(&id.into()) } else { self.finds(json, &self.field) }
    }

    /// A key may itself hold dots. Any element of a list will do, unless the path gives its index.
    fn finds(&self, value: &Value, path: &str) -> bool {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        match (value, first.parse::<usize>()) {
            (_, _) if path.is_empty() => self.accepts(value),
            (Value::Array(items), Ok(index)) => items.get(index).is_some_and(|item| self.finds(item, rest)),
            (Value::Array(items), Err(_)) => items.iter().any(|item| self.finds(item, path)),
            // To the provider, a single block is a list of one.
            (Value::Object(_), Ok(0)) if self.finds(value, rest) => true,
            (Value::Object(fields), _) => fields.iter().any(|(key, field)| match path.strip_prefix(key.as_str()) {
                Some(after) if after.is_empty() || after.starts_with('.') => {
                    self.finds(field, after.get(1..).unwrap_or(""))
                }
                _ => corresponds(key, first) && self.finds(field, rest),
            }),
            _ => false,
        }
    }

    fn accepts(&self, value: &Value) -> bool {
        match value {
            _ if self.values.is_empty() => true,
            Value::Array(items) => items.iter().any(|item| self.accepts(item)),
            Value::String(text) => self.values.contains(text),
            other => self.values.contains(&other.to_string()),
        }
    }
}

/// At each `separator` outside single quotes. Nothing if a quote stays open.
fn split(text: &str, separator: char) -> Option<Vec<&str>> {
    let mut is_quoted = false;
    let parts = Vec::from_iter(text.split(|letter| {
        is_quoted ^= letter == '\'';
        letter == separator && !is_quoted
    }));
    (!is_quoted).then_some(parts)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_may_be_quoted_and_empty_ones_are_dropped() {
        let filter = Filter::parse("cluster_role=:view:'system:node':").unwrap();
        assert_eq!((filter.kind.as_deref(), filter.field.as_str()), (Some("cluster_role"), "id"));
        assert_eq!(filter.values, ["view", "system:node"]);
        assert!(filter.passes_fields("service", "other", &Value::Null));
        assert!(!filter.passes_fields("cluster_role", "other", &Value::Null));
    }

    #[test]
    fn a_path_is_spelled_as_by_the_api_or_the_provider() {
        let json = json!({"labels": {"a.io/b": "x", "bare": null}, "spec": {"initContainers": [{"ports": [80]}]}});
        let passes = |text: &str| Filter::parse(text).unwrap().passes_fields("pods", "a/b", &json);
        let found =
            ["labels.a.io/b;Value=y:x", "labels.bare", "spec.initContainers.ports;Value=80", "spec.0.init_container.0"];
        assert!(found.iter().all(|rest| passes(&format!("Name={rest}"))));
        let missed = ["labels.a.io/b;Value=y", "labels.a", "spec.initContainers.1"];
        assert!(!missed.iter().any(|rest| passes(&format!("Name={rest}"))));
    }

    #[test]
    fn what_is_no_filter_is_refused() {
        for text in ["", "web", "a=", "a=:", "=b", "a='b", "Value=x", "Type=a", "Name=a;Value=", "Name=a;Colour=b"] {
            assert!(Filter::parse(text).is_err(), "{text}");
        }
    }
}
