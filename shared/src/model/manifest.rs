//! `deployment.yaml` and `results.json`, the two documents beside a release's zip.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::model::{Release, Runner};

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
    use crate::model::Contents;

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
