//! The parameters of a render, as `furrow.yaml` or a request gives them.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;

use crate::formats::document::{self, DocumentError, Node, Value};
use crate::model::Runner;
use crate::specs::variables::Given;

pub(crate) const KEYS: [&str; 7] =
    ["directory", "var_files", "variables", "labels", "import_existing", "role", "runner"];

/// The parameters of a source. What is not stated is empty, so that one set can be laid over another.
#[derive(Clone, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(title = "furrow.yaml", deny_unknown_fields)]
pub struct Parameters {
    /// The configuration directory, from the source's root.
    pub directory: Option<String>,
    /// HCL or JSON variable files in the source, from the configuration directory. A later one wins.
    #[schemars(default, inner(pattern(r"\S")))]
    pub var_files: Vec<String>,
    /// Values by name. Those of sensitive variables go into the release's sealed part.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    #[schemars(extend("propertyNames" = {"pattern": r"^[A-Za-z_\u00aa-\uffff][A-Za-z0-9_\u00aa-\uffff-]*$"}))]
    pub variables: Given,
    /// Your own labels for the manifest, or false for no labels at all.
    #[schemars(with = "Option<BTreeMap<String, String>>", extend("type" = ["object", "boolean"]))]
    pub labels: Option<Labels>,
    /// Whether tasks may adopt objects that exist. It is recorded in the manifest.
    pub import_existing: Option<bool>,
    /// The role that the source asks for. The workspace must allow it.
    pub role: Option<String>,
    /// Where the apply runs, unless the workspace chooses.
    pub runner: Option<Runner>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Labels {
    /// Not even furrow's own.
    Off,
    On(BTreeMap<String, String>),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParametersError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("line {line}: {cause}")]
    Unsupported { line: usize, cause: String },
}

impl ParametersError {
    /// The file asks for something that furrow does not know.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported { .. })
    }

    pub(crate) fn unknown_key(key: &str, node: &Node, known: &[&str]) -> Self {
        // YAML reads `{token:abc}` as one key, and its second half is a value.
        let key: String = key.split_inclusive([':', '=']).take(1).flat_map(str::escape_debug).take(100).collect();
        let cause = format!("unknown key `{key}`; {}", document::advice(&key, known, "keys"));
        Self::Unsupported { line: node.line, cause }
    }
}

impl Parameters {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParametersError> {
        let mut parameters = Self::default();
        for (key, node) in document::parse(bytes)?.entries("the file")? {
            if !parameters.set(key, node)? {
                return Err(ParametersError::unknown_key(key, node, &KEYS));
            }
        }
        Ok(parameters)
    }

    /// Returns whether `key` is a parameter.
    pub(crate) fn set(&mut self, key: &str, node: &Node) -> Result<bool, DocumentError> {
        match key {
            "directory" => self.directory = optional_text(key, node)?,
            "var_files" => self.var_files = texts(node, "`var_files` must be a list of paths")?,
            "variables" => self.variables = Given::from_mapping(node)?,
            "labels" => self.labels = labels(node)?,
            "import_existing" => self.import_existing = Some(switch(key, node)?),
            "role" => self.role = optional_text(key, node)?,
            "runner" => self.runner = runner(node)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The user's labels once `later` is laid over these. `None` turns all labels off.
    pub fn labels_under(&self, later: &Self) -> Option<BTreeMap<String, String>> {
        let mut all = Some(BTreeMap::new());
        for labels in [&self.labels, &later.labels].into_iter().flatten() {
            match labels {
                Labels::Off => all = None,
                Labels::On(more) => all.get_or_insert_default().extend(more.clone()),
            }
        }
        all
    }
}

pub(crate) fn optional_text(key: &str, node: &Node) -> Result<Option<String>, DocumentError> {
    match &node.value {
        Value::Null => Ok(None),
        Value::Scalar { text, .. } => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        _ => Err(node.error(format!("`{key}` must be a single value"))),
    }
}

pub(crate) fn optional_switch(key: &str, node: &Node) -> Result<Option<bool>, DocumentError> {
    (node.value != Value::Null).then(|| switch(key, node)).transpose()
}

fn switch(key: &str, node: &Node) -> Result<bool, DocumentError> {
    boolean(node).ok_or_else(|| node.error(format!("`{key}` must be true or false")))
}

fn boolean(node: &Node) -> Option<bool> {
    match node.text()? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// A list of single values, or one alone.
pub(crate) fn texts(node: &Node, refusal: &str) -> Result<Vec<String>, DocumentError> {
    let items = match &node.value {
        Value::Null => &[],
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    let text = |item: &Node| {
        let text = item.text().map(str::trim).filter(|text| !text.is_empty());
        text.map(str::to_owned).ok_or_else(|| item.error(refusal))
    };
    items.iter().map(text).collect()
}

fn labels(node: &Node) -> Result<Option<Labels>, DocumentError> {
    if node.value == Value::Null {
        return Ok(None);
    }
    if node.text().is_some() {
        let enabled = boolean(node).ok_or_else(|| node.error("`labels` must be a mapping, or false for none"))?;
        return Ok(Some(if enabled { Labels::On(BTreeMap::new()) } else { Labels::Off }));
    }
    let label = |(key, item): &(String, Node)| match &item.value {
        Value::Null => Ok((key.clone(), String::new())),
        Value::Scalar { text, .. } => Ok((key.clone(), text.clone())),
        _ => Err(item.error(format!("the label `{key}` must be a single value"))),
    };
    node.entries("`labels`")?.iter().map(label).collect::<Result<_, _>>().map(Labels::On).map(Some)
}

fn runner(node: &Node) -> Result<Option<Runner>, DocumentError> {
    match optional_text("runner", node)?.map(|text| text.to_lowercase()).as_deref() {
        None => Ok(None),
        Some("auto") => Ok(Some(Runner::Auto)),
        Some("lambda") => Ok(Some(Runner::Lambda)),
        Some("codebuild") => Ok(Some(Runner::Codebuild)),
        Some(_) => Err(node.error("`runner` must be auto, lambda or codebuild")),
    }
}
