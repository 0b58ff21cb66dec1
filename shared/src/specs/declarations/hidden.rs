//! Which variables a configuration file declares `sensitive` or `ephemeral`, and where their defaults stand.

use std::ops::Range;

use super::body::{Body, Value};
use super::{may_be_true, with_body};
use crate::formats::hcl::grammar::{self, Role};
use crate::formats::hcl::outline;

/// The arguments that hide a variable's value.
pub const MARKS: [&str; 2] = ["sensitive", "ephemeral"];

pub struct VariableBlock {
    pub name: String,
    pub is_hidden: bool,
    /// The bytes of each `default` that is not null. A sound block has at most one.
    pub defaults: Vec<Range<usize>>,
}

/// `None` for a file with a syntax error, which may have swallowed a mark or a default.
pub fn variable_blocks(name: &str, bytes: &[u8]) -> Option<Vec<VariableBlock>> {
    with_body(name, bytes, |file, is_whole| {
        let is_sound = match file {
            Body::Native(nodes) => is_whole && grammar::analyse(nodes.clone(), Role::Body).error.is_none(),
            Body::Json(_) => is_whole,
        };
        is_sound.then(|| file.blocks("variable").into_iter().map(|([name], body)| block(name, &body)).collect())
    })
}

fn block(name: String, body: &Body) -> VariableBlock {
    let defaults = body.attributes().into_iter().filter(|(name, _)| name == "default");
    let spans = defaults.filter_map(|(_, value)| match value {
        Value::Native(nodes) => outline::single(&nodes).is_none_or(|node| !node.is("null")).then(|| nodes.span()),
        Value::Json(node) => (!node.is("null")).then(|| node.span()),
    });
    VariableBlock { name, is_hidden: MARKS.iter().any(|mark| may_be_true(body, mark)), defaults: spans.collect() }
}
