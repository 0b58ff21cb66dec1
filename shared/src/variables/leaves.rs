//! The strings in a value. An object's keys are not among them.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::visit::Visit;
use hcl_edit::{Decorated, Spanned};
use serde_json::Value;

pub(crate) fn of_hcl(expression: &Expression) -> Vec<String> {
    struct Texts(Vec<String>);

    impl Visit for Texts {
        fn visit_string(&mut self, text: &Decorated<String>) {
            self.0.push(text.value().clone());
        }

        fn visit_literal(&mut self, text: &Spanned<String>) {
            self.0.push(text.value().clone());
        }

        fn visit_object_key(&mut self, _: &ObjectKey) {}
    }

    let mut texts = Texts(Vec::new());
    texts.visit_expr(expression);
    texts.0
}

pub(crate) fn of_json(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(of_json).collect(),
        Value::Object(entries) => entries.values().flat_map(of_json).collect(),
        _ => Vec::new(),
    }
}
