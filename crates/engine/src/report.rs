//! How one command went, gathered from what it says.

use std::collections::BTreeSet;

use furrow_shared::engine::phrases::{Problem, is_failed_check};
use furrow_shared::model::{Line, LineKind, is_built_in};

use crate::Exit;
use crate::events::Sign;
use crate::process::Pipe;

const KEPT_DIAGNOSTICS: usize = 50;
const KEPT_TEXT_BYTES: usize = 1 << 16;

/// Its text is not masked.
#[derive(Debug, Default)]
pub struct Report {
    pub exit: Exit,
    pub errors: Vec<Problem>,
    /// Failed checks first. If there were too many to keep, the last says so.
    pub warnings: Vec<String>,
    /// Only of commands that print data.
    pub stdout: Vec<u8>,
    /// Whether the engine began to work on any resource.
    pub touched_resources: bool,
    /// A whole plan went by, and nothing in it. The exit status alone cannot tell, since wrappers change it.
    pub is_surely_empty: bool,
    /// The providers' creates that began and did not complete.
    pub unfinished_creations: BTreeSet<String>,
    /// The engine's last state, if it had nowhere to write it.
    pub dumped_state: Option<String>,
    pub(crate) untold: Vec<Line>,
}

#[derive(Default)]
pub(crate) struct Heard {
    /// As far as it is known before the command ends.
    pub report: Report,
    failed_checks: Vec<String>,
    warnings: Vec<String>,
    warning_count: usize,
    stderr: String,
    /// Some errors come as text on stdout, even under `-json`.
    plain_error: String,
    has_change: bool,
    has_summary: bool,
}

impl Heard {
    pub fn note(&mut self, pipe: Pipe, line: &Line, sign: Option<Sign>) {
        // A data source is read with the same events.
        self.report.touched_resources |=
            line.kind == LineKind::ApplyStart && line.resource.as_ref().is_none_or(|subject| subject.action != "read");
        let is_plain_error =
            line.kind == LineKind::Info && (line.message.starts_with("Error") || !self.plain_error.is_empty());
        let text =
            if pipe == Pipe::Err { Some(&mut self.stderr) } else { is_plain_error.then_some(&mut self.plain_error) };
        if let Some(text) = text.filter(|text| text.len() < KEPT_TEXT_BYTES) {
            text.extend([&line.message, "\n"]);
        }
        if line.kind == LineKind::Warning {
            self.warning_count += 1;
            let kept = if is_failed_check(&line.message) { &mut self.failed_checks } else { &mut self.warnings };
            kept.extend((kept.len() < KEPT_DIAGNOSTICS).then(|| line.message.clone()));
        }
        match sign {
            Some(Sign::Problem(problem)) => self.keep(problem),
            Some(Sign::Change) => self.has_change = true,
            Some(Sign::Summary) => self.has_summary = true,
            Some(Sign::Dump(state)) => self.report.dumped_state = Some(state),
            // Its provider has answered, so the state has it.
            Some(Sign::Provisioning(address)) => _ = self.report.unfinished_creations.remove(&address),
            None => {}
        }
        let creations = &mut self.report.unfinished_creations;
        match line.resource.as_ref().filter(|subject| subject.action == "create" && !is_built_in(&subject.r#type)) {
            Some(subject) if line.kind == LineKind::ApplyStart => _ = creations.insert(subject.address.clone()),
            Some(subject) if line.kind == LineKind::ApplyComplete => _ = creations.remove(&subject.address),
            _ => {}
        }
    }

    /// However many errors come first, the caller must learn that the state may be incomplete.
    fn keep(&mut self, problem: Problem) {
        let is_loss = |problem: &Problem| problem.is_unanswered_call() || problem.is_unsaved_state();
        let errors = &mut self.report.errors;
        if errors.len() < KEPT_DIAGNOSTICS || (is_loss(&problem) && !errors.iter().any(is_loss)) {
            errors.push(problem);
        }
    }

    /// An engine that reports an error has failed, whatever status a wrapper around it gives.
    pub fn conclude(mut self, mut exit: Exit, stdout: Vec<u8>, is_engine: bool) -> Report {
        let errors = &mut self.report.errors;
        let has_error = !errors.is_empty() || self.stderr.lines().any(|line| line.starts_with("Error: "));
        if is_engine && has_error && exit == Exit::Code(0) {
            exit = Exit::Code(1);
        }
        if errors.is_empty() {
            let text = [self.stderr.trim(), self.plain_error.trim()].into_iter().find(|text| !text.is_empty());
            errors.extend(text.map(Problem::of_text));
        }
        let mut warnings = [self.failed_checks, self.warnings].concat();
        let left_out = self.warning_count - warnings.len();
        warnings.extend((left_out > 0).then(|| format!("Warning: {left_out} more warnings are in the log")));
        let is_surely_empty = exit == Exit::Code(0) && self.has_summary && !self.has_change;
        Report { exit, warnings, stdout, is_surely_empty, ..self.report }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn report(events: impl IntoIterator<Item = Value>, code: i32) -> Report {
        let mut heard = Heard::default();
        for mut event in events {
            event["@message"] = json!("");
            let (line, sign) = crate::events::read(&event.to_string());
            heard.note(Pipe::Out, &line, sign);
        }
        heard.conclude(Exit::Code(code), Vec::new(), true)
    }

    fn diagnostic(severity: &str, summary: &str) -> Value {
        json!({"type": "diagnostic", "diagnostic": {"severity": severity, "summary": summary}})
    }

    #[test]
    fn a_providers_death_and_a_failed_check_are_kept_however_late_they_come() {
        let many = |severity| std::iter::repeat_n(diagnostic(severity, "Other"), 2 * KEPT_DIAGNOSTICS);
        let died = report(many("error").chain([diagnostic("error", "Plugin did not respond")]), 1);
        assert!(died.errors.iter().any(Problem::is_unanswered_call));
        let warned = report(many("warning").chain([diagnostic("warning", "Check block assertion failed")]), 0);
        assert!(is_failed_check(&warned.warnings[0]) && warned.warnings.last().unwrap().contains("50 more"));
    }

    #[test]
    fn the_events_and_not_the_exit_status_say_how_a_plan_went() {
        let summary = || json!({"type": "change_summary"});
        let outputs = |action| json!({"type": "outputs", "outputs": {"a": {"action": action}}});
        assert!(report([summary(), outputs("noop")], 0).is_surely_empty);
        assert!(!report([summary(), outputs("update")], 0).is_surely_empty);
        assert!(!report([json!({"type": "planned_change"}), summary()], 0).is_surely_empty);
        assert!(!report([], 0).is_surely_empty);
        assert_eq!(report([diagnostic("error", "Bad")], 0).exit, Exit::Code(1));
    }
}
