//! Names a state by where its backend keeps it, so that a `terraform_remote_state` can be matched to a workspace.

use std::collections::BTreeSet;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::sha256;

/// The arguments of the engines' backends that tell one state from another, besides `workspaces.name`.
pub const ARGUMENTS: [&str; 11] = [
    "organization",
    "storage_account_name",
    "container_name",
    "bucket",
    "namespace",
    "schema_name",
    "prefix",
    "key",
    "path",
    "secret_suffix",
    "address",
];

/// The backend's type, a colon and a digest. An address may hold a password, so the arguments are not kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize, JsonSchema)]
pub struct Place(String);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Place {
    /// Of a data source's `backend`, `config` and `workspace`. An empty workspace is the default one.
    pub fn of(kind: &str, config: &Value, workspace: &str) -> Self {
        let rest = [text(&config["workspaces"]["name"]), if workspace.is_empty() { "default" } else { workspace }];
        let parts = Vec::from_iter(ARGUMENTS.iter().map(|name| text(&config[name])).chain(rest));
        Self(format!("{kind}:{}", sha256(parts.join("|").as_bytes())))
    }

    /// Of a `local` backend that spells its path so.
    pub fn of_file(path: impl ToString) -> Self {
        Self::of("local", &serde_json::json!({"path": path.to_string()}), "")
    }

    /// Each way to name the state that a backend with these arguments has for that workspace of the engine's.
    pub fn all_of(kind: &str, config: &Value, workspace: &str) -> BTreeSet<Self> {
        let kind = if kind == "cloud" { "remote" } else { kind };
        let mut all = BTreeSet::from([Self::of(kind, config, workspace)]);
        if kind == "remote" && config["workspaces"]["name"].is_string() {
            all.insert(Self::of(kind, config, ""));
        }
        if kind == "s3" && !matches!(workspace, "" | "default") {
            let prefix = config["workspace_key_prefix"].as_str().unwrap_or("env:");
            let key = format!("{prefix}/{workspace}/{}", text(&config["key"]));
            all.insert(Self::of(kind, &serde_json::json!({"bucket": config["bucket"], "key": key}), ""));
        }
        all
    }

    /// What every place of that type of backend starts with.
    pub fn prefix(kind: &str) -> String {
        format!("{kind}:")
    }

    /// The engine's own way to the same text as [`Self::of`], from three expressions.
    pub(crate) fn expression(kind: &str, config: &str, workspace: &str) -> String {
        let names = Vec::from_iter(ARGUMENTS.map(|name| format!("{name:?}"))).join(", ");
        let arguments = format!(r#"[for furrow_name in [{names}] : try(coalesce({config}[furrow_name]), "")]"#);
        let rest = format!(r#"[try(coalesce({config}.workspaces.name), ""), coalesce({workspace}, "default")]"#);
        format!(r#"format("%s:%s", {kind}, sha256(join("|", concat({arguments}, {rest}))))"#)
    }
}
