//! The fields that are more than plain text: references to other tasks, and expressions of the HCL beside them.

use furrow_shared::formats::document::{Node, Value as Yaml, nearest};
use furrow_shared::formats::hcl::{check_expression, string};
use furrow_shared::specs::task_file::{Entry, Result};

pub(crate) fn key(kind: &str, name: &str) -> String {
    format!("{kind}.{name}")
}

/// `*.example.com` becomes `wildcard_example_com`.
pub(crate) fn label(name: &str) -> String {
    let label = name.trim_end_matches('.').replace('*', "wildcard");
    let label = label.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if label.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        label
    } else {
        format!("_{label}")
    }
}

/// The name of the local value that holds a task's attributes.
pub(crate) fn local(kind: &str, name: &str) -> String {
    format!("task_{kind}_{}", label(name).trim_start_matches('_'))
}

pub(crate) fn is_shared(entry: &Entry) -> Result<bool> {
    Ok(entry.flag("shared")?.unwrap_or(false))
}

/// An id, where an empty one is the same as none.
pub(crate) fn id(entry: &Entry) -> Result<Option<String>> {
    Ok(entry.text("id")?.map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()))
}

/// Every task of the directory, for references to be resolved in.
pub(crate) struct Entries<'a>(pub &'a [Entry]);

pub(crate) struct Reference {
    pub key: String,
    local: String,
}

impl Reference {
    pub fn attribute(&self, name: &str) -> String {
        format!("local.{}.{name}", self.local)
    }
}

impl<'a> Entries<'a> {
    /// The task of `kind` that `field` of `from` calls `name`.
    pub fn resolve(&self, from: &Entry, field: &str, kind: &str, name: &str) -> Result<(Reference, &'a Entry)> {
        let of_kind = || self.0.iter().filter(|entry| entry.origin.kind == kind);
        if let Some(entry) = of_kind().find(|entry| entry.origin.name == name) {
            return Ok((Reference { key: key(kind, name), local: local(kind, name) }, entry));
        }
        let advice = match nearest(name, &Vec::from_iter(of_kind().map(|entry| entry.origin.name.as_str()))) {
            Some(close) => format!("did you mean `{close}`?"),
            None => "add one, with `shared: true` if furrow must leave the object alone".to_owned(),
        };
        Err(from.error(field, format!("refers to `{name}`, and there is no {kind} task of that name; {advice}")))
    }

    pub fn required(&self, from: &Entry, field: &str, kind: &str) -> Result<(Reference, &'a Entry)> {
        self.resolve(from, field, kind, &from.required(field, from.text(field)?)?)
    }
}

/// Plain text, or `{hcl: EXPRESSION}`.
pub(crate) enum Given {
    Text(String),
    Hcl(String),
}

impl Given {
    pub fn read(entry: &Entry, field: &str) -> Result<Option<Self>> {
        entry.node(field).map(|node| Self::of(entry, field, node)).transpose()
    }

    fn of(entry: &Entry, field: &str, node: &Node) -> Result<Self> {
        const SHAPE: &str = "must be plain text, or `{hcl: EXPRESSION}` for a value of the HCL";
        match &node.value {
            Yaml::Scalar { text, .. } if text.contains("${") => Err(entry.error(field, SHAPE)),
            Yaml::Scalar { text, .. } => Ok(Self::Text(text.trim().to_owned())),
            Yaml::Map(pairs)
                if let [(key, node)] = &pairs[..]
                    && let ("hcl", Some(text)) = (key.as_str(), node.text()) =>
            {
                check_expression(text).map_err(|cause| entry.error(field, format!("is no HCL expression: {cause}")))?;
                // On lines of its own, because it may end in a comment.
                Ok(Self::Hcl(format!("(\n{text}\n)")))
            }
            _ => Err(entry.error(field, SHAPE)),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Hcl(_) => None,
        }
    }

    pub fn hcl(&self) -> String {
        match self {
            Self::Text(text) => string(text),
            Self::Hcl(hcl) => hcl.clone(),
        }
    }
}

/// Ids whose order does not matter: a list of [`Given`], or one expression for all.
pub(crate) struct Ids(Vec<Given>);

impl Ids {
    pub fn read(entry: &Entry, field: &str) -> Result<Option<Self>> {
        let Some(node) = entry.node(field) else { return Ok(None) };
        let items = if let Yaml::List(items) = &node.value { &items[..] } else { std::slice::from_ref(node) };
        Ok(Some(Self(items.iter().map(|item| Given::of(entry, field, item)).collect::<Result<_>>()?)))
    }

    pub fn of<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        Self(ids.into_iter().map(|id| Given::Text(id.to_owned())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sorted and in one text, unless only the engine can know them.
    pub fn listing(&self) -> Option<String> {
        let ids: std::collections::BTreeSet<_> = self.0.iter().map(Given::text).collect::<Option<_>>()?;
        Some(format!("[{}]", Vec::from_iter(ids).join(", ")))
    }

    pub fn hcl(&self) -> String {
        format!("toset(flatten([{}]))", Vec::from_iter(self.0.iter().map(Given::hcl)).join(", "))
    }
}
