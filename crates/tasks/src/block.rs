//! The body of the resource that a task becomes.

use furrow_shared::formats::hcl::template;
use serde_json::{Map, Value, json};

use crate::Need;

#[derive(Default)]
pub(crate) struct Block {
    pub arguments: Map<String, Value>,
    /// What the task says nothing about, so that the object keeps the value that it has.
    pub kept: Vec<String>,
    /// Expressions that must hold before the object is touched, each with its error.
    pub conditions: Vec<(String, String)>,
    /// Other blocks of the task's file.
    pub beside: Map<String, Value>,
    /// The key of the task whose resource takes these arguments.
    pub host: Option<String>,
    pub need: Option<Need>,
}

/// A user's text, which the engine must not take for a template.
pub(crate) fn text(text: &str) -> Value {
    template(text).into()
}

pub(crate) fn expression(hcl: impl std::fmt::Display) -> Value {
    format!("${{{hcl}}}").into()
}

impl Block {
    /// `others` are the resource's arguments that the kind has no field for.
    pub fn keeping(others: &[&str]) -> Self {
        Self { kept: others.iter().map(|&name| name.to_owned()).collect(), ..Self::default() }
    }

    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.arguments.insert(name.to_owned(), value.into());
        self
    }

    pub fn keep(mut self, name: &str) -> Self {
        self.kept.push(name.to_owned());
        self
    }

    pub fn set_or_keep(self, name: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.set(name, value),
            None => self.keep(name),
        }
    }

    /// For a fixed field whose expected value only the engine knows, and that the provider would change in place.
    pub fn fix(mut self, field: &str, condition: String, actual: &str) -> Self {
        // The engine refuses a condition that refers to nothing, and the user's expression may be a constant.
        let condition = format!("({condition}) && path.root != null");
        self.conditions.push((condition, format!("Field cannot be changed: {field}. The object has {actual}.")));
        self
    }

    pub fn into_body(mut self) -> Value {
        let condition =
            |(hcl, error): &(String, String)| json!({"condition": expression(hcl), "error_message": text(error)});
        let conditions = Vec::from_iter(self.conditions.iter().map(condition));
        self.arguments.insert("lifecycle".into(), json!({"ignore_changes": self.kept, "precondition": conditions}));
        self.arguments.into()
    }
}
