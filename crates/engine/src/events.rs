//! Reads the engine's `-json` stream. Unknown types and lines that are not JSON are normal.

use std::collections::BTreeMap;
use std::fmt::Write;

use furrow_journal::Event as News;
use furrow_shared::engine::phrases::Problem;
use furrow_shared::model::{Line, LineKind, Subject};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "@level", default)]
    level: String,
    #[serde(default)]
    r#type: String,
    hook: Option<Hook>,
    diagnostic: Option<Diagnostic>,
    #[serde(default)]
    outputs: BTreeMap<String, OutputChange>,
    state: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct OutputChange {
    action: Option<String>,
}

/// What an event tells besides its line.
pub(crate) enum Sign {
    Problem(Problem),
    /// The plan does something.
    Change,
    /// The plan is complete.
    Summary,
    /// Of the object at this address.
    Provisioning(String),
    /// The state, which the engine prints when it can write it neither to its backend nor to its disk.
    Dump(String),
}

#[derive(Deserialize)]
struct Hook {
    resource: Option<Address>,
    action: Option<String>,
    id_key: Option<String>,
    id_value: Option<String>,
    elapsed_seconds: Option<u64>,
}

#[derive(Deserialize)]
struct Address {
    addr: String,
    resource_type: String,
}

#[derive(Deserialize)]
struct Diagnostic {
    severity: String,
    summary: String,
    #[serde(default)]
    detail: String,
    address: Option<String>,
    range: Option<Range>,
    snippet: Option<Snippet>,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u64,
}

#[derive(Deserialize)]
struct Snippet {
    context: Option<String>,
    code: String,
}

pub(crate) fn read(text: &str) -> (Line, Option<Sign>) {
    let Ok(event) = serde_json::from_str::<Event>(text) else {
        // An event in a shape that is new to furrow may still hold values that only its message leaves out.
        let message = serde_json::from_str::<serde_json::Value>(text).ok();
        let message = message.as_ref().and_then(|event| event["@message"].as_str());
        // It may be about a change, too.
        return (Line::new(LineKind::Info, message.unwrap_or(text)), message.map(|_| Sign::Change));
    };
    if let Some(diagnostic) = event.diagnostic {
        let text = diagnostic.to_text();
        if diagnostic.severity != "error" {
            return (Line::new(LineKind::Warning, text), None);
        }
        let Diagnostic { summary, detail, .. } = diagnostic;
        return (Line::new(LineKind::Error, &text), Some(Sign::Problem(Problem { text, summary, detail })));
    }
    let changes_outputs =
        event.outputs.values().any(|output| output.action.as_ref().is_some_and(|verb| verb != "noop"));
    let sign = match event.r#type.as_str() {
        "change_summary" => Some(Sign::Summary),
        "provision_start" => {
            event.hook.as_ref().and_then(|hook| Some(Sign::Provisioning(hook.resource.as_ref()?.addr.clone())))
        }
        _ if let Some(state) = event.state => Some(Sign::Dump(state.get().to_owned())),
        kind => (kind.starts_with("planned_") || changes_outputs).then_some(Sign::Change),
    };
    let kind = match event.r#type.as_str() {
        "apply_start" => LineKind::ApplyStart,
        "apply_progress" => LineKind::ApplyProgress,
        "apply_complete" => LineKind::ApplyComplete,
        "apply_errored" => LineKind::ApplyErrored,
        "provision_progress" | "provision_errored" | "refresh_start" => LineKind::Info,
        _ if event.level == "error" => LineKind::Info,
        _ => LineKind::Detail,
    };
    let resource = event.hook.filter(|_| event.r#type.starts_with("apply_")).and_then(|hook| {
        let Address { addr, resource_type } = hook.resource?;
        Some(Subject {
            address: addr,
            r#type: resource_type,
            action: hook.action.unwrap_or_default(),
            id: hook.id_value.filter(|id| !id.is_empty() && hook.id_key.is_some()),
            seconds: hook.elapsed_seconds,
        })
    });
    (Line { kind, message: event.message.trim().trim_start_matches("[reset]").to_owned(), resource }, sign)
}

/// The address, the action and the news, if the journal needs them.
pub(crate) fn of_object<'a>(line: &'a Line, sign: Option<&'a Sign>) -> Option<(&'a str, &'a str, News)> {
    if let Some(Sign::Provisioning(address)) = sign {
        return Some((address, "", News::Provisioning));
    }
    let subject = line.resource.as_ref()?;
    let event = match line.kind {
        LineKind::ApplyStart => News::Started,
        LineKind::ApplyComplete => News::Completed { id: subject.id.clone() },
        LineKind::ApplyErrored => News::Failed,
        _ => return None,
    };
    Some((&subject.address, &subject.action, event))
}

impl Diagnostic {
    fn to_text(&self) -> String {
        let mut text = format!("{}: {}", if self.severity == "error" { "Error" } else { "Warning" }, self.summary);
        if let Some(address) = &self.address {
            let _ = write!(text, "\n  with {address}");
        }
        if let Some(Range { filename, start }) = &self.range {
            let _ = write!(text, "\n  on {filename} line {}", start.line);
            // The engine quotes variable files whether or not their values are sensitive.
            let is_configuration = [".tf", ".tofu"].iter().any(|ending| filename.ends_with(ending));
            if let Some(Snippet { context, code }) = self.snippet.as_ref().filter(|_| is_configuration) {
                text.extend(context.iter().map(|context| format!(", in {context}")));
                text.extend(code.lines().next().map(|line| format!(":\n    {}", line.trim())));
            }
        }
        if !self.detail.is_empty() {
            let _ = write!(text, "\n{}", self.detail.trim_end());
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn diagnostic(filename: &str) -> String {
        let diagnostic = json!({
            "severity": "error", "summary": "Bad", "detail": "Why.",
            "range": {"filename": filename, "start": {"line": 3}},
            "snippet": {"context": "locals", "code": "  x = 1"},
        });
        read(&json!({"@message": "Error: Bad", "type": "diagnostic", "diagnostic": diagnostic}).to_string()).0.message
    }

    #[test]
    fn a_diagnostic_quotes_configuration_but_never_a_variable_file() {
        assert_eq!(diagnostic("main.tf"), "Error: Bad\n  on main.tf line 3, in locals:\n    x = 1\nWhy.");
        assert_eq!(diagnostic("a.tfvars.json"), "Error: Bad\n  on a.tfvars.json line 3\nWhy.");
    }

    #[test]
    fn an_event_of_an_unknown_shape_shows_only_its_message() {
        assert_eq!(read(r#"{"@message": "hello", "hook": {"action": {"token": "s3cret"}}}"#).0.message, "hello");
        assert_eq!(read("panic: oh no").0.message, "panic: oh no");
    }
}
