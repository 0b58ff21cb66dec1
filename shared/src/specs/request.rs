//! `<workspace>/<release>.request.json`: an upload that names its source instead of holding it.
//!
//! No error here quotes a value: a URL or an overlay file may hold a secret.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use schemars::JsonSchema;

use crate::formats::document::{self, DocumentError, Node, Value};
use crate::model::{Mode, Options, SOURCES_PREFIX, is_address};
use crate::specs::parameters::{self, Parameters, ParametersError, optional_switch, optional_text, texts};

/// A request also takes the engine's options, and the keys of `furrow.yaml`.
pub(crate) const KEYS: [&str; 6] = ["$schema", "version", "source", "mode", "overlay", "overlay_archive"];
const SOURCE_KEYS: [&str; 4] = ["archive", "git", "ref", "directory"];
const UPLOAD_PATTERN: &str = r"^_sources(/(?!\.\.?(/|$))[^/\\]+)+$";

/// `WORKSPACE/RELEASE.request.json` in the uploads bucket. It also takes the keys of `furrow.yaml`, and beats that file.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(title = "furrow request", deny_unknown_fields)]
pub struct Request {
    pub source: Source,
    #[schemars(default, extend("not" = {"enum": ["drift", "instances", "state"]}))]
    pub mode: Mode,
    // Its `directory` is set whether the request gave that here or under `source`.
    #[schemars(flatten)]
    pub parameters: Parameters,
    /// Texts of files, by their path from the configuration directory.
    #[schemars(default)]
    pub overlay: BTreeMap<String, String>,
    /// The key of an upload to lay over the configuration directory, beneath `overlay`.
    #[schemars(pattern(UPLOAD_PATTERN))]
    pub overlay_archive: Option<String>,
    #[schemars(flatten)]
    pub options: Options,
}

/// An archive in the uploads bucket, or a git repository.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(untagged, deny_unknown_fields)]
pub enum Source {
    Archive {
        #[schemars(rename = "archive", pattern(UPLOAD_PATTERN))]
        key: String,
    },
    Git {
        /// An https, http or ssh URL, or `USER@HOST:PATH`.
        #[schemars(rename = "git", pattern(r"\S"))]
        url: String,
        /// A branch, a tag, or a full or short commit. Without it, the default branch.
        #[schemars(rename = "ref", pattern(r"\S"))]
        reference: Option<String>,
    },
}

impl Request {
    pub fn parse(bytes: &[u8]) -> Result<Self, ParametersError> {
        let root = document::parse(bytes)?;
        let mut parameters = Parameters::default();
        let mut own = BTreeMap::new();
        for (key, node) in root.entries("a request")? {
            if KEYS.iter().chain(&Options::KEYS).any(|known| known == key) {
                own.insert(key.as_str(), node);
            } else if !parameters.set(key, node)? {
                let known = [&KEYS[1..], &Options::KEYS, &parameters::KEYS].concat();
                return Err(ParametersError::unknown_key(key, node, &known));
            }
        }
        let absent = Node { line: root.line, value: Value::Null };
        let field = |key: &str| own.get(key).copied().unwrap_or(&absent);
        if optional_text("version", field("version"))?.is_some_and(|version| version != "1") {
            return Err(unsupported(field("version"), "this furrow reads only version 1 of a request"));
        }
        let request = Self {
            source: source(field("source"), &mut parameters)?,
            mode: mode(field("mode"))?,
            parameters,
            overlay: overlay(field("overlay"))?,
            overlay_archive: archive("overlay_archive", field("overlay_archive"))?,
            options: options(field)?,
        };
        let last_option =
            Options::KEYS.into_iter().filter_map(|key| own.get(key).copied()).max_by_key(|node| node.line);
        request.options.check(request.mode).map_err(|refusal| last_option.unwrap_or(&root).error(refusal.message))?;
        Ok(request)
    }
}

fn options<'a>(field: impl Fn(&str) -> &'a Node) -> Result<Options, DocumentError> {
    let (list, switch) = (|key| addresses(key, field(key)), |key| optional_switch(key, field(key)));
    Ok(Options {
        target: list("target")?,
        replace: list("replace")?,
        exclude: list("exclude")?,
        destroy: switch("destroy")?.unwrap_or(false),
        refresh_only: switch("refresh_only")?.unwrap_or(false),
        refresh: switch("refresh")?.unwrap_or(true),
        parallelism: parsed("parallelism", field("parallelism"))?,
        generate_config_out: optional_text("generate_config_out", field("generate_config_out"))?,
        log_level: parsed("log_level", field("log_level"))?,
    })
}

fn parsed<T: FromStr<Err: Display>>(key: &str, node: &Node) -> Result<Option<T>, DocumentError> {
    let parsed = optional_text(key, node)?.map(|text| text.parse()).transpose();
    parsed.map_err(|cause| node.error(format!("`{key}` cannot be read: {cause}")))
}

fn unsupported(node: &Node, cause: &str) -> ParametersError {
    ParametersError::Unsupported { line: node.line, cause: cause.to_owned() }
}

fn source(node: &Node, parameters: &mut Parameters) -> Result<Source, ParametersError> {
    let refusal = || node.error(r#"`source` must be {"archive": "_sources/KEY"} or {"git": "URL", "ref": "REF"}"#);
    let (mut key, mut url, mut reference) = (None, None, None);
    for (name, item) in node.entries("`source`").map_err(|_| refusal())? {
        match name.as_str() {
            "archive" => key = archive(name, item)?,
            "git" => url = optional_text(name, item)?,
            // An unset shell variable leaves it empty, which must not deploy the default branch.
            "ref" if item.text().is_some_and(|text| text.trim().is_empty()) => {
                return Err(item.error("`ref` is empty; leave it out for the default branch").into());
            }
            "ref" => reference = optional_text(name, item)?,
            "directory" => match (optional_text(name, item)?, &parameters.directory) {
                (Some(one), Some(other)) if one != *other => {
                    return Err(item.error("`directory` is given twice; remove one").into());
                }
                (directory, _) => parameters.directory = directory.or(parameters.directory.take()),
            },
            _ => return Err(ParametersError::unknown_key(name, item, &SOURCE_KEYS)),
        }
    }
    match (key, url, reference) {
        (Some(key), None, None) => Ok(Source::Archive { key }),
        (None, Some(url), reference) => Ok(Source::Git { url, reference }),
        _ => Err(refusal().into()),
    }
}

fn archive(name: &str, node: &Node) -> Result<Option<String>, DocumentError> {
    // Some HTTP clients and the embedded home would resolve dots, and so reach other objects.
    let is_confined = |key: &str| {
        key.strip_prefix(SOURCES_PREFIX)
            .is_some_and(|rest| rest.split('/').all(|part| !matches!(part, "" | "." | "..")))
            && !key.contains(|character: char| character.is_control() || character == '\\')
    };
    match optional_text(name, node)? {
        Some(key) if !is_confined(&key) => {
            Err(node.error(format!("`{name}` must be the key of an upload under `{SOURCES_PREFIX}`")))
        }
        key => Ok(key),
    }
}

fn mode(node: &Node) -> Result<Mode, ParametersError> {
    match node.text().map(|text| text.trim().to_lowercase()).as_deref() {
        None if node.value == Value::Null => Ok(Mode::Deploy),
        Some("deploy") => Ok(Mode::Deploy),
        Some("destroy") => Ok(Mode::Destroy),
        Some("preview") => Ok(Mode::Preview),
        _ => Err(unsupported(node, "`mode` must be deploy, destroy or preview")),
    }
}

fn overlay(node: &Node) -> Result<BTreeMap<String, String>, DocumentError> {
    let file = |(path, item): &(String, Node)| match item.text() {
        Some(text) => Ok((path.trim().to_owned(), text.to_owned())),
        None => Err(item.error("each value in `overlay` must be the text of a file")),
    };
    let refusal = |_| node.error("`overlay` must map paths to texts; name an archive in `overlay_archive`");
    node.entries("`overlay`").map_err(refusal)?.iter().map(file).collect()
}

fn addresses(key: &str, node: &Node) -> Result<Vec<String>, DocumentError> {
    let refusal = format!("`{key}` must be a list of addresses, such as `aws_instance.web` or `module.db`");
    let addresses = texts(node, &refusal)?;
    if addresses.iter().all(|text| is_address(text)) { Ok(addresses) } else { Err(node.error(refusal)) }
}
