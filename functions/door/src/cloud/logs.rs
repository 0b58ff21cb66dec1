//! A run's log as the engines read it: plain text between two marks, by byte offset, with no token.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};
use furrow_api::report;
use furrow_ledger::{Ledger, Result};
use furrow_shared::engine::plan::Changes;
use furrow_shared::engine::tfstate::Outputs;
use furrow_shared::model::{LineKind, Phase, Run, RunId, Status, TokenId, Workspace};
use furrow_shared::refusal::Refusal;
use furrow_shared::text::harmless;
use subtle::ConstantTimeEq;

use super::document::failure;
use super::outputs;
use super::standing::Standing;
use super::visit::find_run;
use crate::door::Door;
use crate::fields::Fields;

pub const PREFIX: &str = "/logs/";
const START: &str = "\u{2}";
const END: char = '\u{3}';
/// The engines drop the first three lines of an apply's.
const DROPPED: &str = "\n\n\n";
const LONGEST_READ: usize = 4 << 20;
const KEPT_BYTES: usize = 64 << 20;

/// What this process has read of each, so that a poll fetches only what is new.
#[derive(Default)]
pub struct Logs(Mutex<HashMap<(RunId, bool), Text>>);

struct Text {
    text: String,
    cursor: Option<String>,
}

/// The engines drop its query, so the signature is in the path. It holds as long as the token that asked for it.
pub async fn path(ledger: &Ledger, token: &TokenId, run: &RunId, phase: Phase) -> Result<String> {
    let named = format!("{token}/{run}/{phase}");
    Ok(format!("{PREFIX}{named}/{}", ledger.signature("log", &named).await?))
}

async fn admit(door: &Door, asked: &str) -> Result<(RunId, Phase)> {
    let (ledger, unknown) = (&door.ledger, || Refusal::not_found("there is no such log"));
    let [token, run, phase, _] = asked.trim_start_matches(PREFIX).split('/').collect::<Vec<_>>()[..] else {
        return Err(unknown().into());
    };
    let (token, run): (TokenId, RunId) = token.parse().ok().zip(run.parse().ok()).ok_or_else(unknown)?;
    let phase = if phase == "apply" { Phase::Apply } else { Phase::Plan };
    if !bool::from(path(ledger, &token, &run, phase).await?.as_bytes().ct_eq(asked.as_bytes())) {
        return Err(unknown().into());
    }
    let reader = door.confirm(ledger.tokens().find(&token).await?).await?.ok_or_else(unknown)?.principal();
    match ledger.access().rights(&reader, true).await?.may_read(&run.workspace()) {
        true => Ok((run, phase)),
        false => Err(unknown().into()),
    }
}

impl Logs {
    pub async fn read(&self, door: &Door, uri: &Uri) -> Response {
        let query = Fields::parse(uri.query());
        let (offset, limit) = (query.get("offset").parse().ok(), query.get("limit").parse().unwrap_or(LONGEST_READ));
        let part = async {
            let (run, phase) = admit(door, uri.path()).await?;
            self.part(&door.ledger, (run, phase), offset, limit.min(LONGEST_READ)).await
        };
        match part.await {
            // A read may end inside a character, which Lambda would mend if it took the body for text.
            Ok(bytes) => ([(header::CONTENT_TYPE, "application/octet-stream")], bytes).into_response(),
            Err(refusal @ furrow_ledger::Error::Refused(_)) => failure(refusal),
            // The engines never repeat a failed read, and take an empty one for "nothing yet".
            Err(error) => {
                tracing::warn!(%error, "could not read a log");
                ().into_response()
            }
        }
    }

    async fn part(
        &self,
        ledger: &Ledger,
        (run, phase): (RunId, Phase),
        offset: Option<usize>,
        limit: usize,
    ) -> Result<Vec<u8>> {
        let (kept, key) = (|| self.0.lock().unwrap_or_else(PoisonError::into_inner), (run, phase == Phase::Apply));
        let opening = if phase == Phase::Apply { format!("{START}{DROPPED}") } else { START.to_owned() };
        let mut log = kept().remove(&key).unwrap_or(Text { text: opening, cursor: None });
        if !log.text.ends_with(END) {
            log.extend(ledger, &key.0, phase).await?;
        }
        let is_first_poll = offset == Some(0);
        let rest = log.text.as_bytes().get(offset.unwrap_or(0)..).unwrap_or_default();
        // An engine whose first reads find text asks for the status at its next empty one, and stops if that has just
        // ended. The opening mark alone makes it wait, and ask only at each tenth.
        let limit = if is_first_poll && !log.text.ends_with(END) { START.len() } else { limit };
        let part = rest[..limit.min(rest.len())].to_vec();
        let mut kept = kept();
        if kept.values().map(|other| other.text.len() + 1024).sum::<usize>() > KEPT_BYTES {
            kept.clear();
        }
        kept.insert(key, log);
        Ok(part)
    }
}

impl Text {
    /// An engine would take a line of JSON for an event, and show nothing of it. A no-break space spoils that.
    fn say(&mut self, text: &str) {
        for line in harmless(text).lines() {
            let is_json = matches!(line.trim(), "null") || (line.trim().starts_with('{') && line.trim().ends_with('}'));
            self.text.extend([line, if is_json { "\u{a0}\n" } else { "\n" }]);
        }
    }

    async fn extend(&mut self, ledger: &Ledger, id: &RunId, phase: Phase) -> Result<()> {
        // The run before its log: a worker stores the whole log before the outcome.
        let ((run, workspace), mut more) = (find_run(ledger, id).await?, true);
        while more {
            let entries;
            (entries, self.cursor, more) = ledger.views().log_page(id, self.cursor.as_deref()).await?;
            let shown = entries.iter().filter(|entry| entry.phase == phase && entry.line.kind != LineKind::Detail);
            shown.for_each(|entry| self.say(&entry.line.message));
        }
        let ending = match phase {
            Phase::Plan if run.plan.is_some() || run.status.has_ended() => {
                plan_ending(ledger, &run, &workspace).await?
            }
            Phase::Apply if run.status.has_ended() => apply_ending(ledger, &run, &workspace).await?,
            _ => return Ok(()),
        };
        let ending = Vec::from_iter(ending.into_iter().chain(self.mishap(&run)));
        ending.iter().for_each(|block| self.say(&format!("\n{}", block.trim_start_matches('\n'))));
        self.text.push(END);
        Ok(())
    }

    /// How a run has ended badly, without the errors that this log has shown.
    fn mishap(&self, Run { id, status, error, follow_up, .. }: &Run) -> Option<String> {
        let is_new = |error: &&String| {
            let first = error.lines().next().unwrap_or_default();
            !self.text.contains(&first[first.find("Error: ").unwrap_or(0)..])
        };
        let why = error.as_ref().filter(is_new).map(|error| format!(": {error}")).unwrap_or_default();
        let next = follow_up.as_ref().map(|next| format!("\nfurrow goes on with run {next}.")).unwrap_or_default();
        (status.has_ended() && !status.is_success()).then(|| format!("Error: run {id} is {status}{why}{next}"))
    }
}

async fn plan_ending(ledger: &Ledger, run: &Run, workspace: &Workspace) -> Result<Vec<String>> {
    let mut blocks = Vec::from_iter(ledger.views().plan_text(run).await?);
    if let Some(judgement) = &run.policy {
        blocks.push(report::of_policies(judgement, &ledger.views().policy_results(run).await?));
    }
    blocks.extend(run.warning.iter().map(|warning| format!("Warning: {warning}")));
    blocks.extend(Standing::of(run, workspace, ledger.now()).obstacle.map(|why| format!("Error: {why}")));
    Ok(blocks)
}

async fn apply_ending(ledger: &Ledger, run: &Run, workspace: &Workspace) -> Result<Vec<String>> {
    let outputs = match run.state_version.filter(|_| run.status == Status::Applied) {
        Some(version) => {
            outputs::redacted(ledger, &workspace.name, ledger.states().find(&workspace.name, version).await?.as_ref())
                .await?
        }
        None => Outputs::new(),
    };
    let lines = outputs.iter().map(|(name, output)| match output.sensitive {
        true => format!("\n{name} = <sensitive>"),
        false => format!("\n{name} = {:#}", output.value),
    });
    // The engine's own line comes before the state is safe.
    let summary = run.changes.filter(|_| run.status == Status::Applied).map(
        |Changes { add, change, destroy, import, .. }| {
            let imported = if import > 0 { format!("{import} imported, ") } else { String::new() };
            format!("Apply complete! Resources: {imported}{add} added, {change} changed, {destroy} destroyed.")
        },
    );
    Ok(summary
        .into_iter()
        .chain((!outputs.is_empty()).then(|| format!("Outputs:\n{}", String::from_iter(lines))))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_can_end_the_log_or_pass_for_an_event() {
        let mut log = Text { text: String::new(), cursor: None };
        log.say("a\u{3}\n  {\"type\": \"planned_change\"}\n null\n{\n");
        assert!(!log.text.contains(END) && log.text.lines().count() == 4);
        assert!(log.text.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_err()));
    }
}
