//! A task file, `tasks: [{kind: …, name: …, …}]`, as entries that each kind reads its own fields from.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

use crate::formats::document::{self, DocumentError, Node, Value, advice};

pub const CLOUD_KINDS: [&str; 11] = [
    "vpc",
    "internet_gateway",
    "ssh_key",
    "dns_zone",
    "dns_name",
    "load_balancer",
    "load_balancer_health_check",
    "iam_instance_profile",
    "google_ip_address",
    "secret",
    "keypair",
];
pub const MACHINE_KINDS: [&str; 3] = ["file", "package", "service"];

/// Whether a file of a source holds cloud tasks. Like the engine, this passes over hidden files.
pub fn is_task_file(name: &str) -> bool {
    !name.starts_with('.') && [".tasks.yaml", ".tasks.yml"].iter().any(|end| name.to_ascii_lowercase().ends_with(end))
}

/// Names the file, the line, the task if there is one, and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TaskError(String);

pub type Result<T> = std::result::Result<T, TaskError>;

/// Which task this is, and where it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: String,
    pub line: usize,
    pub kind: String,
    pub name: String,
}

impl Origin {
    pub fn error(&self, cause: impl Display) -> TaskError {
        self.error_at(self.line, cause)
    }

    fn error_at(&self, line: usize, cause: impl Display) -> TaskError {
        TaskError(format!("{}, line {line}: {} `{}`: {cause}", self.file, self.kind, self.name))
    }
}

/// One task as written. A field that is absent or null is unset, which is not the same as empty.
#[derive(Clone, Debug)]
pub struct Entry {
    pub origin: Origin,
    fields: Vec<(String, Node)>,
}

/// Reads a file whose tasks must all be of `kinds`, which is [`CLOUD_KINDS`] or [`MACHINE_KINDS`].
pub fn read(file: &str, bytes: &[u8], kinds: &[&str]) -> Result<Vec<Entry>> {
    let in_file = |error: DocumentError| TaskError(format!("{file}, {error}"));
    let root = document::parse(bytes).map_err(in_file)?;
    let tasks = list_of_tasks(&root).map_err(in_file)?;
    let entries: Vec<_> = tasks.iter().map(|task| entry(file, task).map_err(in_file)).collect::<Result<_>>()?;
    for Entry { origin, .. } in &entries {
        let kind = origin.kind.as_str();
        let cause = match () {
            () if kinds.contains(&kind) => continue,
            () if MACHINE_KINDS.contains(&kind) => {
                "this is a machine task; move it to a file for `furrow machine`, whose name does not end in .tasks.yaml"
                    .to_owned()
            }
            () if CLOUD_KINDS.contains(&kind) => {
                "this task belongs to a workspace; move it to a *.tasks.yaml file for `furrow apply`".to_owned()
            }
            () => unknown("kind", kind, kinds),
        };
        return Err(origin.error(cause));
    }
    require_unique(entries.iter().map(|entry| &entry.origin))?;
    Ok(entries)
}

pub fn require_unique<'a>(mut origins: impl Iterator<Item = &'a Origin>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let twin = origins.find(|origin| !seen.insert((&origin.kind, &origin.name)));
    twin.map_or(Ok(()), |origin| Err(origin.error("another task has this kind and name; remove or rename one")))
}

fn list_of_tasks(root: &Node) -> std::result::Result<&[Node], DocumentError> {
    const SHAPE: &str = "a task file is `tasks:` followed by a list, each item of which starts with `- kind:`";
    let Value::Map(entries) = &root.value else { return Err(root.error(SHAPE)) };
    if let Some((key, node)) = entries.iter().find(|(key, _)| key != "tasks") {
        return Err(node.error(unknown("key", key, &["tasks"])));
    }
    match entries.first().map(|(_, node)| node) {
        Some(Node { value: Value::List(tasks), .. }) => Ok(tasks),
        Some(Node { value: Value::Null, .. }) => Ok(&[]),
        other => Err(other.unwrap_or(root).error(SHAPE)),
    }
}

fn entry(file: &str, task: &Node) -> std::result::Result<Entry, DocumentError> {
    let fields = task.entries("a task")?.to_vec();
    let text = |field: &str| {
        let found = fields.iter().find(|(key, _)| key == field).and_then(|(_, node)| node.text());
        found.filter(|text| !text.trim().is_empty()).map(str::to_owned)
    };
    let kind = text("kind").ok_or_else(|| task.error("Field is required: kind"))?;
    let name = text("name").ok_or_else(|| task.error(format!("{kind}: Field is required: name")))?;
    Ok(Entry { origin: Origin { file: file.to_owned(), line: task.line, kind, name }, fields })
}

fn unknown(what: &str, given: &str, known: &[&str]) -> String {
    format!("unknown {what} `{given}`; {}", advice(given, known, &format!("{what}s")))
}

impl Entry {
    /// Refuses any field but `kind`, `name` and these.
    pub fn allow(&self, known: &[&str]) -> Result<()> {
        let all = [known, &["kind", "name"]].concat();
        let stranger = self.fields.iter().find(|(key, _)| !all.contains(&key.as_str()));
        stranger.map_or(Ok(()), |(key, node)| Err(self.origin.error_at(node.line, unknown("field", key, &all))))
    }

    pub fn node(&self, field: &str) -> Option<&Node> {
        self.fields.iter().find(|(key, node)| key == field && node.value != Value::Null).map(|(_, node)| node)
    }

    /// An error at the line of `field`, which is named before the cause.
    pub fn error(&self, field: &str, cause: impl Display) -> TaskError {
        self.origin.error_at(self.node(field).map_or(self.origin.line, |node| node.line), format!("`{field}` {cause}"))
    }

    pub fn required<T>(&self, field: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.origin.error(format!("Field is required: {field}")))
    }

    /// Exactly as typed, so `0600` stays `0600`.
    pub fn text(&self, field: &str) -> Result<Option<String>> {
        let single = || self.error(field, "must be a single value; quote one that starts with `{` or `[`");
        self.node(field).map(|node| node.text().map(str::to_owned).ok_or_else(single)).transpose()
    }

    /// `expected` completes "must be …".
    pub fn parsed<T: FromStr>(&self, field: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: String| text.trim().parse().map_err(|_| self.error(field, format!("must be {expected}")));
        self.text(field)?.map(parse).transpose()
    }

    pub fn flag(&self, field: &str) -> Result<Option<bool>> {
        let parse = |text: String| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.error(field, "must be true or false")),
        };
        self.text(field)?.map(parse).transpose()
    }

    pub fn list(&self, field: &str) -> Result<Option<&[Node]>> {
        self.node(field)
            .map(|node| match &node.value {
                Value::List(items) => Ok(&items[..]),
                _ => Err(self.error(field, "must be a list, such as `[a, b]`")),
            })
            .transpose()
    }

    pub fn texts(&self, field: &str) -> Result<Option<Vec<String>>> {
        let text = |item: &Node| {
            item.text().map(str::to_owned).ok_or_else(|| self.error(field, "must be a list of single values"))
        };
        self.list(field)?.map(|items| items.iter().map(text).collect()).transpose()
    }
}
