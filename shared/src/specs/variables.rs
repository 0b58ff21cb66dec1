//! Variables from files and parameters, merged into one file that sets each name once.
//!
//! No error here quotes a value: any of them may be a secret.

mod file;
mod layout;
mod literal;
mod secrets;
mod sensitive;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use file::{LARGEST_FILE, VariableFile, windows_heredocs};
pub use literal::{Difference, difference};
pub use secrets::{SecretValues, secret_values};
pub use sensitive::{bears_on_variables, is_automatic_file, lasting_names, open_texts, sensitive_texts};

use crate::formats::document::{DocumentError, Node, Value};
use crate::specs::declarations::Type;

/// Variables given by name, not yet typed: that depends on how the configuration declares them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Given(BTreeMap<String, Value>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum VariableError {
    #[error("a variable must be given as NAME=VALUE")]
    NoEquals,
    #[error("`{0}` is not a variable name; use letters, digits, `_` and `-`, starting with a letter or `_`")]
    BadName(String),
    #[error("the variable `{0}` is given twice; remove one")]
    Twice(String),
}

impl Given {
    pub fn from_pairs(pairs: &[(String, String)]) -> Result<Self, VariableError> {
        let mut given = BTreeMap::new();
        for (name, text) in pairs {
            check_name(name)?;
            if given.insert(name.clone(), Value::Scalar { text: text.clone(), quoted: false }).is_some() {
                return Err(VariableError::Twice(name.clone()));
            }
        }
        Ok(Self(given))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn from_mapping(mapping: &Node) -> Result<Self, DocumentError> {
        let mut given = BTreeMap::new();
        for (name, node) in mapping.entries("`variables`")? {
            check_name(name).map_err(|error| node.error(error.to_string()))?;
            given.insert(name.clone(), node.value.clone());
        }
        Ok(Self(given))
    }
}

/// Splits `NAME=VALUE` at its first `=`.
pub fn parse_assignment(argument: &str) -> Result<(String, String), VariableError> {
    let (name, value) = argument.split_once('=').ok_or(VariableError::NoEquals)?;
    check_name(name)?;
    Ok((name.to_owned(), value.to_owned()))
}

fn check_name(name: &str) -> Result<(), VariableError> {
    if crate::formats::hcl::is_identifier(name) {
        return Ok(());
    }
    // YAML reads `{token:abc}` as one key, and its second half is a value.
    Err(VariableError::BadName(name.split_inclusive([':', '=']).take(1).collect()))
}

/// Variables by name, each with the type that it is declared with.
pub type Types = BTreeMap<String, Option<Type>>;

pub enum Layer {
    File(VariableFile),
    Given(Given),
}

impl Layer {
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::File(file) => file.names().collect(),
            Self::Given(given) => given.names().collect(),
        }
    }
}

/// The text of the generated variables file. A later layer beats an earlier one, and replaces a value whole.
///
/// The text given for a variable that `types` has as a string is never read as an expression.
pub fn merge(layers: &[Layer], types: &Types) -> String {
    merge_without(layers, types, |_| false, |_| false)
}

/// What [`merge`] gives, less the hidden names and all that the sealed layers, told by their index, hold.
pub fn merge_without(
    layers: &[Layer],
    types: &Types,
    is_hidden: impl Fn(&str) -> bool,
    is_sealed: impl Fn(usize) -> bool,
) -> String {
    let mut taken = BTreeSet::new();
    let mut sections = Vec::new();
    let mut attributes = BTreeMap::new();
    for (index, layer) in layers.iter().enumerate().rev() {
        let is_shown = |name: &str| !taken.contains(name) && !is_hidden(name);
        match layer {
            _ if is_sealed(index) => {}
            // A comment beside a secret often holds the previous one.
            Layer::File(file) if file.names().any(&is_hidden) => sections.push(file.bare_section(is_shown)),
            Layer::File(file) => sections.push(file.section_without(&taken)),
            Layer::Given(Given(given)) => {
                for (name, value) in given.iter().filter(|(name, _)| is_shown(name)) {
                    attributes.insert(name.as_str(), literal::of_given(value, types.get(name).copied().flatten()));
                }
            }
        }
        taken.extend(layer.names());
    }
    sections.reverse();
    if !attributes.is_empty() {
        sections.push(format!("# Sourced from parameters.\n{}", literal::aligned(&attributes)));
    }
    sections.concat()
}
