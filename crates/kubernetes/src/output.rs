//! The files that an import leaves, and their configuration before it is spelled in either of the engine's syntaxes.

mod connection;
mod hcl;
mod json;
mod layout;
mod resource;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::connection::provider_blocks;
pub use self::layout::Layout;
pub(crate) use self::resource::Resource;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Hcl,
    Json,
}

pub(crate) type Body = Vec<Item>;

#[derive(Clone)]
pub(crate) enum Item {
    Comment(String),
    Attribute(String, Term),
    Block(String, Body),
}

#[derive(Clone)]
pub(crate) enum Term {
    /// Data, in which nothing is ever evaluated.
    Literal(Value),
    Expression(String),
    /// An address, which the engine reads without evaluating it.
    Reference(String),
    References(Vec<String>),
}

/// A block at the top of a file.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub keyword: &'static str,
    pub labels: Vec<String>,
    pub body: Body,
}

pub(crate) struct File {
    pub path: PathBuf,
    pub text: String,
}

impl Declaration {
    fn new(keyword: &'static str, labels: &[&str], body: Body) -> Self {
        Self { keyword, labels: labels.iter().map(|&label| label.to_owned()).collect(), body }
    }
}

impl Item {
    pub fn literal(name: &str, value: impl Into<Value>) -> Self {
        Self::Attribute(name.to_owned(), Term::Literal(value.into()))
    }

    pub fn expression(name: &str, source: impl Into<String>) -> Self {
        Self::Attribute(name.to_owned(), Term::Expression(source.into()))
    }

    pub fn visit_literals(&self, visit: &mut impl FnMut(&Value)) {
        match self {
            Self::Attribute(_, Term::Literal(value)) => visit(value),
            Self::Block(_, body) => body.iter().for_each(|item| item.visit_literals(visit)),
            _ => {}
        }
    }
}

impl Format {
    /// HCL comes out valid and indented, but not aligned.
    pub(crate) fn file(self, stem: &Path, declarations: &[Declaration]) -> File {
        match self {
            Self::Hcl => File { path: stem.with_added_extension("tf"), text: hcl::file(declarations) },
            Self::Json => File { path: stem.with_added_extension("tf.json"), text: json::file(declarations) },
        }
    }
}
