//! One view of the native syntax and the JSON syntax, so that each thing that furrow looks for is described once.

use crate::formats::hcl::tree::{Node, NodeKind, Nodes};
use crate::formats::hcl::{json, outline};

/// A type is copied for each block or argument under it, so a long one would multiply the file's size.
pub(super) const LONGEST_TYPE: usize = 256;

#[derive(Clone)]
pub(super) enum Body<'a> {
    Native(Nodes<'a>),
    Json(Node<'a>),
}

pub(super) enum Value<'a> {
    Native(Nodes<'a>),
    Json(Node<'a>),
}

impl<'a> Body<'a> {
    /// The blocks of a kind that has `N` labels.
    pub(super) fn blocks<const N: usize>(&self, kind: &str) -> Vec<([String; N], Self)> {
        let found = match self {
            Self::Native(nodes) => {
                let blocks = outline::blocks(nodes.clone()).filter(|block| block.kind.is(kind));
                blocks.map(|block| (block.labels, Self::Native(block.body))).collect()
            }
            Self::Json(node) => json_blocks(*node, kind, N),
        };
        found.into_iter().filter_map(|(labels, body)| Some((labels.try_into().ok()?, body))).collect()
    }

    /// In JSON, nested blocks are among them.
    pub(super) fn attributes(&self) -> Vec<(String, Value<'a>)> {
        match self {
            Self::Native(nodes) => {
                let attributes = outline::attributes(nodes.clone());
                attributes.map(|(name, value)| (name.to_owned(), Value::Native(value))).collect()
            }
            Self::Json(node) => json::properties(*node).map(|(name, value)| (name, Value::Json(value))).collect(),
        }
    }

    pub(super) fn attribute(&self, wanted: &str) -> Option<Value<'a>> {
        self.attributes().into_iter().find(|(name, _)| name == wanted).map(|(_, value)| value)
    }
}

fn json_blocks<'a>(body: Node<'a>, kind: &str, labels: usize) -> Vec<(Vec<String>, Body<'a>)> {
    let of_kind = json::properties(body).filter(|(name, _)| name == kind);
    let mut level = Vec::from_iter(of_kind.map(|(_, node)| (Vec::<String>::new(), node)));
    for _ in 0..labels {
        level.retain(|(outer, _)| outer.iter().all(|label| label.len() <= LONGEST_TYPE));
        let inner = level.iter().flat_map(|(outer, node)| {
            json::properties(*node).map(|(label, node)| ([outer.clone(), vec![label]].concat(), node))
        });
        level = inner.collect();
    }
    // Several bodies under one label are of use only to providers and provisioners, whose labels are types.
    let bodies = level.iter().flat_map(|(labels, node)| {
        let most = if labels.iter().all(|label| label.len() <= LONGEST_TYPE) { usize::MAX } else { 1 };
        let objects = json::each(*node).filter(|node| node.kind() == NodeKind::Braces).take(most);
        objects.map(|node| (labels.clone(), Body::Json(node)))
    });
    bodies.collect()
}

impl Value<'_> {
    /// A string with no code in it, or any string of JSON.
    pub(super) fn text(&self) -> Option<String> {
        match self {
            Self::Native(nodes) => outline::plain_text(outline::single(nodes)?),
            Self::Json(node) => json::text(*node),
        }
    }

    /// A keyword, a type or an address, which JSON may put in quotes.
    pub(super) fn code(&self) -> String {
        match self {
            Self::Native(nodes) => outline::single(nodes).map_or(nodes.text(), Node::text).to_owned(),
            Self::Json(node) => json::text(*node).as_deref().unwrap_or(node.text()).trim().to_owned(),
        }
    }
}
