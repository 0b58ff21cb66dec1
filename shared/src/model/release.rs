//! A release: a rendered source that never changes, and the two documents beside its zip.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Timestamp;
use crate::digest::{DigestKey, sha256};
use crate::model::{ReleaseName, WorkspaceName};

/// The variables file that rendering writes into the configuration directory.
pub const VARIABLES_FILE: &str = "furrow.auto.tfvars";

pub const ARCHIVE_FILE: &str = "terraform-archive.zip";
/// The sealed part: a second zip, laid over the first on the worker, with all that deployers must not read.
pub const SEALED_FILE: &str = "sealed.zip";
/// At the top of the sealed part: the caller's `TF_VAR_*`, as one JSON object of whole names and their values.
pub const ENVIRONMENT_FILE: &str = ".furrow-environment.json";
pub const MANIFEST_FILE: &str = "deployment.yaml";
pub const RESULT_FILE: &str = "results.json";
pub const PRERUN: &str = "prerun.sh";
pub const POSTRUN: &str = "postrun.sh";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub workspace: WorkspaceName,
    pub name: ReleaseName,
    pub contents: Contents,
    /// The name is claimed first. This is set once all three artifacts are stored.
    pub published: bool,
    /// Of its workspace.
    #[serde(default)]
    pub life: u64,
    pub claimed_at: Option<Timestamp>,
    /// Its artifacts have been going since then, and the name is not free until they are gone.
    pub pruning_since: Option<Timestamp>,
}

impl Release {
    pub fn new(workspace: WorkspaceName, name: ReleaseName, contents: Contents) -> Self {
        Self { workspace, name, contents, published: false, life: 0, claimed_at: None, pruning_since: None }
    }
}

/// What one call of `prune` has freed, or would free.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Pruned {
    pub runs: u64,
    pub releases: u64,
    pub bytes: u64,
    pub next: Option<String>,
}

/// What [`Contents::sealed`] holds for the sealed part with this SHA-256.
pub fn seal(key: &DigestKey, workspace: &WorkspaceName, sha256: &str) -> String {
    key.digest("sealed part", &format!("{workspace} {sha256}"))
}

/// What rendering produced: the zip's identity, and the parameters that the zip does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Contents {
    /// Of `terraform-archive.zip`.
    pub sha256: String,
    /// Where the engine runs, inside the zip: `.` or a relative path with forward slashes.
    pub directory: String,
    /// The user's own labels. `None` turns all labels off.
    pub labels: Option<BTreeMap<String, String>>,
    pub import_existing: bool,
    pub role: Option<String>,
    pub runner: Option<Runner>,
    /// Evidence that the source keeps its state somewhere else.
    pub backend: Option<DeclaredBackend>,
    /// The git commit that the source was taken at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The keyed digest of the sealed part, if there is one. A plain digest would confirm a guess at a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
    /// The workspaces that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upstreams: Vec<crate::model::Upstream>,
    /// The directory is a Terragrunt unit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub terragrunt: bool,
    /// An engine uploaded it, so its templates and scripts are sealed along with its private files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsorted: bool,
}

impl Contents {
    /// Covers the zip and every parameter.
    pub fn digest(&self) -> String {
        sha256(json!(self).to_string().as_bytes())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclaredBackend {
    /// The backend's type, `cloud` for a cloud block, or `local` for a state file beside the configuration.
    pub kind: String,
    /// Relative to the configuration directory.
    pub file: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    #[default]
    Auto,
    Lambda,
    Codebuild,
}

/// The account and region that a release is labelled with.
#[derive(Clone, Debug)]
pub struct Site {
    pub account: String,
    pub region: String,
}

pub fn deployment_yaml(release: &Release, site: &Site, zip_address: &str) -> String {
    let contents = &release.contents;
    let mut manifest = json!({
        "importExistingResources": contents.import_existing,
        "name": format!("workspaces/{}/releases/{}", release.workspace, release.name),
        "role": contents.role.as_deref().unwrap_or_default(),
        "terraformBlueprint": {"directory": contents.directory, "s3Source": zip_address, "sha256": contents.sha256},
    });
    if let Some(own) = &contents.labels {
        let mut labels: BTreeMap<&str, &str> = own.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        labels.extend([
            ("managed-by", "furrow"),
            ("account", &site.account),
            ("region", &site.region),
            ("workspace", release.workspace.as_str()),
            ("release-id", release.name.as_str()),
        ]);
        manifest["labels"] = json!(labels);
    }
    if let Some(runner) = contents.runner.filter(|runner| *runner != Runner::Auto) {
        manifest["runner"] = json!(runner);
    }
    manifest.as_object().map(|fields| yaml(fields, "")).unwrap_or_default()
}

/// Writes text in quotes unless every YAML version reads it back as the same string.
fn yaml(fields: &Map<String, Value>, indent: &str) -> String {
    let scalar = |text: &str| {
        let is_keyword = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"].contains(&&*text.to_lowercase());
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
            && !text.ends_with(':')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c));
        if is_plain && !is_keyword {
            return text.to_owned();
        }
        let escape = |c: char| match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", c as u32),
            _ => c.to_string(),
        };
        json!(text).to_string().chars().map(escape).collect()
    };
    let line = |(key, value): (&String, &Value)| match value {
        Value::Object(inner) => format!("{indent}{}:\n{}", scalar(key), yaml(inner, &format!("{indent}  "))),
        Value::String(text) => format!("{indent}{}: {}\n", scalar(key), scalar(text)),
        other => format!("{indent}{}: {other}\n", scalar(key)),
    };
    fields.iter().collect::<BTreeMap<_, _>>().into_iter().map(line).collect()
}

pub enum RenderResult<'a> {
    Succeeded { manifest_address: &'a str },
    Failed { message: &'a str },
    NotSupported { message: &'a str },
}

impl RenderResult<'_> {
    pub fn to_json(&self) -> String {
        let metadata = json!({
            "custom-target-source": "furrow",
            "custom-target-source-commit-sha": option_env!("FURROW_COMMIT").unwrap_or("unknown"),
        });
        let result = match self {
            Self::Succeeded { manifest_address } => {
                json!({"resultStatus": "SUCCEEDED", "manifestFile": manifest_address, "metadata": metadata})
            }
            Self::Failed { message } => {
                json!({"resultStatus": "FAILED", "manifestFile": "", "failureMessage": message, "metadata": metadata})
            }
            Self::NotSupported { message } => {
                json!({"resultStatus": "NOT_SUPPORTED", "manifestFile": "", "failureMessage": message})
            }
        };
        format!("{result:#}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_sorted_and_labels_stay_strings() {
        let labels = BTreeMap::from([("on".into(), "a: b".into()), ("workspace".into(), "forged".into())]);
        let contents =
            Contents { sha256: "0e1".into(), directory: ".".into(), labels: Some(labels), ..Default::default() };
        let release = Release::new("prod".parse().unwrap(), "1.10".parse().unwrap(), contents);
        let site = Site { account: "012345678901".into(), region: "eu-west-1".into() };
        let expected = r#"importExistingResources: false
labels:
  account: "012345678901"
  managed-by: furrow
  "on": "a: b"
  region: eu-west-1
  release-id: "1.10"
  workspace: prod
name: workspaces/prod/releases/1.10
role: ""
terraformBlueprint:
  directory: "."
  s3Source: s3://b/k.zip
  sha256: "0e1"
"#;
        assert_eq!(deployment_yaml(&release, &site, "s3://b/k.zip"), expected);
    }
}
