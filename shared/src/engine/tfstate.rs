//! Reads the engines' state files. furrow stores their bytes unchanged; this is only a view of them.

mod address;
pub mod marks;
pub mod mentions;
pub mod outline;
mod surgery;
mod v3;
mod v4;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::surgery::{OldObject, restore_deposed, vacate};
use crate::limits::STATE_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub serial: u64,
    pub lineage: String,
    pub engine_version: Option<String>,
    /// Absent when OpenTofu has encrypted the state, or when it is too large or too deep to be indexed.
    pub contents: Option<Contents>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    /// Managed objects only, with no sensitive value.
    pub resources: Vec<Resource>,
    /// In clear, sensitive ones too.
    pub outputs: Outputs,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resource {
    pub address: String,
    pub r#type: String,
    pub id: Option<String>,
    pub arn: Option<String>,
    pub tags: Tags,
    pub tainted: bool,
    /// The key of a replaced object that is still to be destroyed.
    pub deposed: Option<String>,
}

pub type Tags = BTreeMap<String, String>;

/// `KEY=VALUE`, or a bare `KEY` for any value.
pub fn has_tag(tags: &Tags, tag: &str) -> bool {
    match tag.split_once('=') {
        Some((key, value)) => tags.get(key).is_some_and(|found| found == value),
        None => tags.contains_key(tag),
    }
}

pub type Outputs = BTreeMap<String, Output>;

/// The shape of the engine's `output -json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    #[serde(default)]
    pub sensitive: bool,
    #[serde(default)]
    pub r#type: Value,
    #[serde(default)]
    pub value: Value,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum StateError {
    #[error("the state is empty")]
    Empty,
    #[error("the state nests its values too deeply")]
    TooDeep,
    #[error("the state is cut short at line {0}")]
    Truncated(usize),
    /// The parser's own message is dropped, because it quotes values.
    #[error("this is not a state file: it stops making sense at line {line}, column {column}")]
    Malformed { line: usize, column: usize },
    #[error("this is not a state file: it has no `{0}`")]
    Missing(&'static str),
    #[error("this is the engine's note of which backend it uses, not a state; `tofu state pull` gives the state")]
    BackendRecord,
    #[error("state format {0} is too old; refresh it once with Terraform 0.11 or 0.12, which upgrades it")]
    TooOld(u64),
    #[error("state format {0} is newer than the formats 3 and 4 that this furrow reads; upgrade furrow")]
    TooNew(u64),
    #[error("the state has a resource under the key {0:?}, which is not an address")]
    BadAddress(String),
}

impl From<serde_json::Error> for StateError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() {
            return Self::Truncated(error.line());
        }
        if error.to_string().starts_with("recursion limit") {
            return Self::TooDeep;
        }
        Self::Malformed { line: error.line(), column: error.column() }
    }
}

impl State {
    pub fn parse(bytes: &[u8]) -> Result<Self, StateError> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<u64>,
            serial: Option<u64>,
            #[serde(default)]
            lineage: String,
            terraform_version: Option<String>,
            backend: Option<serde::de::IgnoredAny>,
            encryption_version: Option<serde::de::IgnoredAny>,
        }

        match bytes.trim_ascii_start().first() {
            None => return Err(StateError::Empty),
            Some(b'{') => {}
            Some(_) => return Err(StateError::Malformed { line: 1, column: 1 }),
        }
        let header: Header = serde_json::from_slice(bytes)?;
        if header.backend.is_some() {
            return Err(StateError::BackendRecord);
        }
        let contents = match header.version {
            _ if header.encryption_version.is_some() => None,
            None => return Err(StateError::Missing("version")),
            // Its objects exist, so it must be stored whatever it holds.
            Some(3 | 4) if bytes.len() as u64 > STATE_BYTES => None,
            Some(3) => Some(v3::read(bytes)?),
            Some(4) => v4::read(bytes)
                .map(Some)
                .or_else(|error| if error == StateError::TooDeep { Ok(None) } else { Err(error) })?,
            Some(old @ 0..3) => return Err(StateError::TooOld(old)),
            Some(new) => return Err(StateError::TooNew(new)),
        };
        let serial = header.serial.ok_or(StateError::Missing("serial"))?;
        Ok(Self { serial, lineage: header.lineage, engine_version: header.terraform_version, contents })
    }

    /// Unknown when the state is encrypted.
    pub fn resource_count(&self) -> Option<u64> {
        self.contents.as_ref().map(|contents| contents.resources.len() as u64)
    }
}

/// What furrow keeps of a state that is encrypted in the user's own backend, from which it gets it only in clear.
pub fn stand_in(serial: u64, lineage: &str) -> Vec<u8> {
    format!(r#"{{"encryption_version":"not kept","serial":{serial},"lineage":{}}}"#, Value::from(lineage)).into_bytes()
}

/// Fills in what old states keep as flat strings, such as `tags.Name`.
fn describe_flat(attributes: &BTreeMap<String, String>, resource: &mut Resource) {
    resource.id = attributes.get("id").cloned().or(resource.id.take());
    resource.arn = attributes.get("arn").cloned();
    let is_list = attributes.contains_key("tags.#") && !attributes.keys().any(|key| is_named_tag(key));
    for (key, value) in attributes {
        match key.strip_prefix("tags.") {
            None | Some("%" | "#") => {}
            Some(_) if is_list => resource.tags.extend([split_list_tag(value)]),
            Some(name) => resource.tags.extend([(name.to_owned(), value.clone())]),
        }
    }
}

fn is_named_tag(key: &str) -> bool {
    key.strip_prefix("tags.").is_some_and(|name| name != "#" && !name.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Some clouds keep tags as a list of `key:value` or bare `key`.
pub(crate) fn split_list_tag(entry: &str) -> (String, String) {
    let (key, value) = entry.split_once(':').filter(|(key, _)| !key.is_empty()).unwrap_or((entry, ""));
    (key.to_owned(), value.to_owned())
}

#[cfg(test)]
mod tests;
