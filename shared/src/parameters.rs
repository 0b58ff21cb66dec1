//! The parameters of a render, as `furrow.yaml` gives them.

use std::collections::BTreeMap;

use crate::document::{self, DocumentError, Node, Value};
use crate::release::Runner;
use crate::variables::Given;

const KEYS: [&str; 7] = ["directory", "var_files", "variables", "labels", "import_existing", "role", "runner"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameters {
    pub directory: Option<String>,
    /// Relative to the configuration directory. A later file beats an earlier one.
    pub var_files: Vec<String>,
    pub variables: Given,
    /// `None` turns all labels off.
    pub labels: Option<BTreeMap<String, String>>,
    pub import_existing: bool,
    pub role: Option<String>,
    pub runner: Option<Runner>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParametersError {
    #[error(transparent)]
    Document(#[from] DocumentError),
    #[error("line {line}: unknown key `{key}`; {}", advice(key))]
    UnknownKey { line: usize, key: String },
}

fn advice(key: &str) -> String {
    match document::nearest(key, &KEYS) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("the keys are {}", KEYS.join(", ")),
    }
}

impl Default for Parameters {
    fn default() -> Self {
        Self {
            directory: None,
            var_files: Vec::new(),
            variables: Given::default(),
            labels: Some(BTreeMap::new()),
            import_existing: false,
            role: None,
            runner: None,
        }
    }
}

impl Parameters {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParametersError> {
        let mut parameters = Self::default();
        for (key, node) in document::parse(bytes)?.entries("the file")? {
            match key.as_str() {
                "directory" => parameters.directory = optional_text(key, node)?,
                "var_files" => parameters.var_files = var_files(node)?,
                "variables" => parameters.variables = Given::from_mapping(node)?,
                "labels" => parameters.labels = labels(node)?,
                "import_existing" => {
                    parameters.import_existing =
                        boolean(node).ok_or_else(|| node.error("`import_existing` must be true or false"))?;
                }
                "role" => parameters.role = optional_text(key, node)?,
                "runner" => parameters.runner = runner(node)?,
                _ => return Err(ParametersError::UnknownKey { line: node.line, key: key.clone() }),
            }
        }
        Ok(parameters)
    }
}

fn optional_text(key: &str, node: &Node) -> Result<Option<String>, DocumentError> {
    match &node.value {
        Value::Null => Ok(None),
        Value::Scalar { text, .. } => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
        _ => Err(node.error(format!("`{key}` must be a single value"))),
    }
}

fn boolean(node: &Node) -> Option<bool> {
    match node.text()? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn var_files(node: &Node) -> Result<Vec<String>, DocumentError> {
    let items = match &node.value {
        Value::Null => &[],
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    let path = |item: &Node| {
        let path = item.text().map(str::trim).filter(|path| !path.is_empty());
        path.map(str::to_owned).ok_or_else(|| item.error("`var_files` must be a list of paths"))
    };
    items.iter().map(path).collect()
}

fn labels(node: &Node) -> Result<Option<BTreeMap<String, String>>, DocumentError> {
    if node.text().is_some() {
        let enabled = boolean(node).ok_or_else(|| node.error("`labels` must be a mapping, or false for none"))?;
        return Ok(enabled.then(BTreeMap::new));
    }
    let label = |(key, item): &(String, Node)| match &item.value {
        Value::Null => Ok((key.clone(), String::new())),
        Value::Scalar { text, .. } => Ok((key.clone(), text.clone())),
        _ => Err(item.error(format!("the label `{key}` must be a single value"))),
    };
    node.entries("`labels`")?.iter().map(label).collect::<Result<_, _>>().map(Some)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Parameters, String> {
        Parameters::parse(text.as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_key_is_read() {
        let text = "directory: envs/live\nvar_files: [a.tfvars, b.tfvars]\nlabels: {cost: 0042}\n\
                    import_existing: T\nrole: deployer\nrunner: CodeBuild\nvariables:\n";
        let expected = Parameters {
            directory: Some("envs/live".into()),
            var_files: vec!["a.tfvars".into(), "b.tfvars".into()],
            variables: Given::default(),
            labels: Some([("cost".into(), "0042".into())].into()),
            import_existing: true,
            role: Some("deployer".into()),
            runner: Some(Runner::Codebuild),
        };
        assert_eq!(parse(text), Ok(expected));
    }

    #[test]
    fn short_forms_are_accepted() {
        assert_eq!(parse("# nothing yet"), Ok(Parameters::default()));
        assert_eq!(parse("labels: true"), Ok(Parameters::default()));
        assert_eq!(parse("labels: false").unwrap().labels, None);
        assert_eq!(parse("var_files: one.tfvars").unwrap().var_files, ["one.tfvars"]);
    }

    #[test]
    fn a_doubtful_boolean_is_refused() {
        for value in ["yes", "", "''", "tRUE", "[true]"] {
            let refusal = parse(&format!("import_existing: {value}")).unwrap_err();
            assert_eq!(refusal, "line 1: `import_existing` must be true or false");
        }
    }

    #[test]
    fn an_unknown_key_suggests_the_nearest() {
        assert_eq!(parse("\nvar-file: x").unwrap_err(), "line 2: unknown key `var-file`; did you mean `var_files`?");
        assert!(parse("canary: 10").unwrap_err().contains("the keys are directory, "));
    }
}
