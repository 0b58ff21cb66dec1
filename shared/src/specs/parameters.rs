//! The parameters of a render, as `furrow.yaml` or a request gives them.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;

use crate::engine::EngineChoice;
use crate::formats::document::{self, DocumentError, Node, Value};
use crate::formats::hcl::is_identifier;
use crate::model::{MOST_UPSTREAMS, Runner, Upstream, WorkspaceName};
use crate::specs::variables::Given;

pub(crate) const KEYS: [&str; 11] = [
    "directory",
    "var_files",
    "variables",
    "labels",
    "import_existing",
    "role",
    "runner",
    "engine",
    "inputs",
    "after",
    "watch",
];
/// The key that makes a `furrow.yaml` a project file.
pub(crate) const WORKSPACES: &str = "workspaces";
/// Each is a search of the disk.
const MOST_WATCHED: usize = 100;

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
    /// The engine and its whole version. It beats the source's version files, and yields to the workspace's setting.
    pub engine: Option<EngineChoice>,
    /// Other workspaces' outputs, each as `WORKSPACE.OUTPUT`, by the variables that get them.
    #[schemars(with = "Option<BTreeMap<String, InputText>>")]
    pub inputs: BTreeMap<String, Input>,
    /// Workspaces that go first, though no output of theirs is an input.
    #[schemars(default, with = "Vec<String>", inner(pattern(r"\S")))]
    pub after: Vec<WorkspaceName>,
    /// Globs, from the configuration directory, of more files that belong to the release.
    #[schemars(default, inner(pattern(r"\S")))]
    pub watch: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub workspace: WorkspaceName,
    pub output: String,
}

struct InputText;

impl JsonSchema for InputText {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Input".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": r"\S\.\S"})
    }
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
            // To pass over the entries would deploy a workspace without its variables.
            if key == WORKSPACES {
                let cause = "a file that lists `workspaces` is read only in a checkout, for a workspace that it lists; \
                             run furrow there with `-w` and one of its names, or give a source without this file";
                return Err(ParametersError::Unsupported { line: node.line, cause: cause.to_owned() });
            }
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
            "engine" => {
                let choice = optional_text(key, node)?.map(|text| text.parse::<EngineChoice>());
                self.engine = choice.transpose().map_err(|cause| node.error(format!("`engine`: {cause}")))?;
            }
            "inputs" => self.inputs = node.entries("`inputs`")?.iter().map(input).collect::<Result<_, _>>()?,
            "after" => {
                let names = texts(node, "`after` must be a list of workspaces")?;
                self.after = names.iter().map(|name| workspace(name, node)).collect::<Result<_, _>>()?;
            }
            "watch" => {
                self.watch = texts(node, "`watch` must be a list of globs")?;
                if self.watch.len() > MOST_WATCHED {
                    return Err(node.error(format!("`watch` passes the limit of {MOST_WATCHED} globs; use wider ones")));
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The edges that `inputs` and `after` give once `later` is laid over these, in the order of their names.
    pub fn upstreams_under(&self, later: &Self) -> BTreeMap<WorkspaceName, Upstream> {
        let named = |name: &WorkspaceName| Upstream::named(name.clone());
        let mut all =
            BTreeMap::from_iter(self.after.iter().chain(&later.after).map(|name| (name.clone(), named(name))));
        for (variable, Input { workspace, output }) in BTreeMap::from_iter(self.inputs.iter().chain(&later.inputs)) {
            let upstream = all.entry(workspace.clone()).or_insert_with(|| named(workspace));
            upstream.inputs.insert(variable.clone(), output.clone());
        }
        all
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

/// As a release keeps them.
pub fn listed(upstreams: BTreeMap<WorkspaceName, Upstream>) -> Result<Vec<Upstream>, String> {
    match upstreams.len() {
        ..=MOST_UPSTREAMS => Ok(upstreams.into_values().collect()),
        count => Err(format!(
            "it depends on {count} workspaces, and the limit is {MOST_UPSTREAMS}; gather outputs in a workspace between"
        )),
    }
}

pub(crate) fn workspace(name: &str, node: &Node) -> Result<WorkspaceName, DocumentError> {
    name.parse().map_err(|cause| node.error(format!("{cause}")))
}

fn input((variable, node): &(String, Node)) -> Result<(String, Input), DocumentError> {
    let parts = node.text().and_then(|text| text.trim().rsplit_once('.'));
    match parts.filter(|(_, output)| is_identifier(variable) && is_identifier(output)) {
        Some((name, output)) => {
            Ok((variable.clone(), Input { workspace: workspace(name, node)?, output: output.into() }))
        }
        None => Err(node.error("each of `inputs` must be `VARIABLE: WORKSPACE.OUTPUT`, such as `vpc_id: net.vpc_id`")),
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
