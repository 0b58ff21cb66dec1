//! The project file: a `furrow.yaml` that lists a repository's workspaces.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use crate::formats::document::{self, DocumentError, Node, Value};
use crate::formats::hcl::is_identifier;
use crate::model::{Settings, WorkspaceName};
use crate::specs::parameters::{self, Parameters, ParametersError, WORKSPACES, optional_text};
use crate::text;

const KEYS: [&str; 3] = ["name", "backend_config", "engine_workspace"];
/// In these, braces can mean nothing else, so an unknown word is a mistake.
const STRICT: [&str; 6] = ["name", "var_files", "inputs", "after", "backend_config", "engine_workspace"];

/// The folder names that an entry's `{word}`s stand for.
pub type Words = BTreeMap<String, String>;

/// One workspace. Each `{word}` in `directory` matches folder names, and is filled in in the other values.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "directory"]))]
pub struct Entry {
    /// The workspace's name.
    #[schemars(with = "String")]
    pub name: WorkspaceName,
    #[schemars(flatten)]
    pub parameters: Parameters,
    /// The settings that the configuration's backend block leaves out.
    #[schemars(default)]
    pub backend_config: BTreeMap<String, String>,
    /// The engine's own workspace, which `terraform.workspace` reads.
    pub engine_workspace: Option<String>,
}

/// An entry as it was written.
#[derive(Debug)]
pub struct Pattern {
    pub line: usize,
    /// As it was typed.
    pub directory: String,
    pub segments: Vec<Segment>,
    /// Roughly the bytes that each of its matches takes.
    pub weight: usize,
    node: Node,
}

/// One name of an entry's `directory`.
#[derive(Debug, PartialEq, Eq)]
pub enum Segment {
    Plain(String),
    Word { before: String, word: String, after: String },
}

/// Also true of a broken file that was meant as one, so that its mistake is reported.
pub fn is_project_file(bytes: &[u8]) -> bool {
    match document::parse(bytes) {
        Ok(root) => root.entries("").is_ok_and(|entries| entries.iter().any(|(key, _)| key == WORKSPACES)),
        Err(_) => {
            let text = text::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
            text.lines().any(|line| line.trim_start_matches([' ', '{', '"']).starts_with(WORKSPACES))
        }
    }
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Pattern>, ParametersError> {
    let mut patterns = Vec::new();
    for (key, node) in document::parse(bytes)?.entries("the file")? {
        match (key.as_str(), &node.value) {
            (WORKSPACES, Value::List(items)) => patterns = items.iter().map(Pattern::read).collect::<Result<_, _>>()?,
            (WORKSPACES, _) => {
                return Err(node.error("`workspaces` must be a list; start each entry with `- `").into());
            }
            (key, _) if parameters::KEYS.contains(&key) || KEYS.contains(&key) => {
                return Err(node.error(format!("`{key}` is beside `workspaces`; move it into an entry")).into());
            }
            _ => return Err(ParametersError::unknown_key(key, node, &[WORKSPACES])),
        }
    }
    Ok(patterns)
}

impl Pattern {
    fn read(node: &Node) -> Result<Self, ParametersError> {
        let entries = node.entries("an entry of `workspaces`")?;
        let known = [&KEYS[..], &parameters::KEYS].concat();
        if let Some((key, item)) = entries.iter().find(|(key, _)| !known.contains(&key.as_str())) {
            return Err(ParametersError::unknown_key(key, item, &known));
        }
        let (directory, at) = required(node, "directory")?;
        required(node, "name")?;
        let typed = directory.replace('\\', "/");
        if typed.starts_with(['/', '~']) || typed.split('/').any(|name| name == "..") {
            let cause = format!("the directory `{directory}` leaves the repository; give it from this file's folder");
            return Err(at.error(cause).into());
        }
        let names = typed.split('/').filter(|name| !matches!(*name, "" | "."));
        let segments = names.map(|name| segment(name, at)).collect::<Result<_, _>>()?;
        Ok(Self { line: node.line, directory, segments, weight: weight(node), node: node.clone() })
    }

    /// The entry for one match.
    pub fn fill(&self, words: &Words) -> Result<Entry, DocumentError> {
        let mut node = self.node.clone();
        if let Value::Map(entries) = &mut node.value {
            for (key, item) in entries {
                fill(item, words, STRICT.contains(&key.as_str()))?;
            }
        }
        let (name, at) = required(&node, "name")?;
        let (name, mut parameters) = (parameters::workspace(&name, at)?, Parameters::default());
        // They become the workspace's settings, so the settings' own rules judge them.
        let mut settings = Settings::default();
        for (key, item) in node.entries("")? {
            if key == "backend_config" {
                for (name, item) in item.entries("`backend_config`")? {
                    let key = format!("backend_config.{name}");
                    let text = optional_text(&key, item)?.unwrap_or_default();
                    settings.set(&key, &text).map_err(|cause| item.error(cause.to_string()))?;
                }
            } else if key == "engine_workspace" {
                settings.engine_workspace = optional_text(key, item)?;
            } else {
                parameters.set(key, item)?;
            }
        }
        let Settings { backend_config, engine_workspace, .. } = settings;
        Ok(Entry { name, parameters, backend_config, engine_workspace })
    }
}

fn required<'a>(entry: &'a Node, key: &str) -> Result<(String, &'a Node), DocumentError> {
    let missing = || entry.error(format!("the entry has no `{key}`; add one"));
    let (_, node) = entry.entries("")?.iter().find(|(name, _)| name == key).ok_or_else(missing)?;
    if matches!(node.value, Value::Map(_)) {
        return Err(node.error(format!("`{key}` must be a single value; put one that starts with `{{` in quotes")));
    }
    Ok((optional_text(key, node)?.ok_or_else(missing)?, node))
}

/// What comes before the first `{word}`, the word, and the rest. `${word}` is the engine's.
fn split_word(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let rest = &text[at + 1..];
        let (word, after) = rest.split_at(rest.find(['{', '}'])?);
        let after = after.strip_prefix('}')?;
        (is_identifier(word) && !text[..at].ends_with('$')).then_some((&text[..at], word, after))
    })
}

fn segment(name: &str, node: &Node) -> Result<Segment, DocumentError> {
    match split_word(name) {
        None => Ok(Segment::Plain(name.to_owned())),
        Some((_, _, after)) if split_word(after).is_some() => {
            Err(node.error(format!("`{name}` could split a folder's name in several ways; use one word for a folder")))
        }
        Some((before, word, after)) => {
            Ok(Segment::Word { before: before.into(), word: word.into(), after: after.into() })
        }
    }
}

fn fill(node: &mut Node, words: &Words, is_strict: bool) -> Result<(), DocumentError> {
    match &mut node.value {
        Value::Null => Ok(()),
        Value::List(items) => items.iter_mut().try_for_each(|item| fill(item, words, is_strict)),
        Value::Map(entries) => entries.iter_mut().try_for_each(|(_, item)| fill(item, words, is_strict)),
        Value::Scalar { text, .. } => {
            let (mut filled, mut rest) = (String::new(), text.as_str());
            while let Some((before, word, after)) = split_word(rest) {
                match words.get(word) {
                    Some(name) => filled.extend([before, name]),
                    None if is_strict => {
                        let cause =
                            format!("`{{{word}}}` is not in the entry's `directory`; add it there, or correct it");
                        return Err(DocumentError::at(node.line, cause));
                    }
                    None => filled.extend([before, "{", word, "}"]),
                }
                rest = after;
            }
            *text = filled + rest;
            Ok(())
        }
    }
}

fn weight(node: &Node) -> usize {
    size_of::<Node>()
        + match &node.value {
            Value::Null => 0,
            // A word may become a name of this many bytes.
            Value::Scalar { text, .. } => text.len() + 255 * text.matches('{').count(),
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(entries) => entries.iter().map(|(key, item)| key.len() + weight(item)).sum(),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(text: &str) -> Result<Entry, String> {
        let patterns = parse(format!("workspaces:\n- {text}").as_bytes()).map_err(|error| error.to_string())?;
        patterns[0].fill(&[("env".into(), "prod".into())].into()).map_err(|error| error.to_string())
    }

    #[test]
    fn words_are_filled_in() {
        let text = "{name: '{env}-a', directory: 'x/{env}', inputs: {v: '{env}-b.o'}, watch: ['{env}/*.{a}'], \
                    backend_config: {key: '{env}/${env}'}, engine_workspace: '{env}'}";
        let entry = entry(text).unwrap();
        assert_eq!(entry.parameters.inputs["v"].workspace.to_string(), "prod-b");
        assert_eq!(entry.parameters.watch, ["prod/*.{a}"]);
        assert_eq!(entry.backend_config["key"], "prod/${env}");
        assert_eq!(entry.engine_workspace.as_deref(), Some("prod"));
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for (text, cause) in [
            ("{name: a}", "no `directory`"),
            ("{name: {env}, directory: a}", "in quotes"),
            ("{name: '{x}', directory: a}", "`{x}` is not in"),
            ("{name: a, directory: ../a}", "leaves the repository"),
            ("{name: a, directory: '{a}-{b}'}", "several ways"),
            ("{name: a, directory: a, input: {}}", "did you mean `inputs`"),
        ] {
            let error = entry(text).unwrap_err();
            assert!(error.starts_with("line 2: ") && error.contains(cause), "{error}");
        }
    }
}
