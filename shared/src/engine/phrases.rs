//! Every phrase by which furrow understands what an engine, or a provider through it, has said.
//!
//! A diagnostic also quotes the user: a line of the source, a command, a value, a condition's message. Those words say
//! nothing of what happened, so no phrase is looked for in them.

use std::collections::HashSet;

/// This warning is about the run's own copy of the lock file, which nobody commits.
pub const ABOUT_THE_RUNS_LOCK_FILE: &str = "Warning: Incomplete lock file information";

pub const NO_SUCH_OBJECT: &str = "No instance found for the given address";

/// Codes by which a cloud turns a request away for now. Like the lists below, it is in lower case.
const THROTTLING_CODES: &[&str] = &[
    "throttlingexception",
    "throttling:",
    "requestlimitexceeded",
    "rate exceeded",
    "toomanyrequests",
    "serviceunavailable",
    "statuscode: 429",
    "statuscode: 503",
];

/// The same in plain words, which count only beside their status.
const REFUSALS: &[&str] = &[
    "429 too many requests",
    "429: too many requests",
    "503 service unavailable",
    "503: service unavailable",
    "error acquiring the state lock",
];

/// Too loose for retrying a whole run, and enough for reading one object again.
const HASTE: &[&str] = &[
    "throttl",
    "rate limit",
    "ratelimit",
    "too many",
    "quota exceeded",
    "slow down",
    "slowdown",
    " 429",
    "connection reset by peer",
];

/// Outages, which leave it open whether the request was carried out.
/// An unknown host is absent on purpose: it is far more often a typing error.
const OUTAGES: &[&str] = &[
    "502 bad gateway",
    "502: bad gateway",
    "504 gateway timeout",
    "504: gateway timeout",
    "statuscode: 500",
    "statuscode: 502",
    "statuscode: 504",
    "connection reset by peer",
    "connection refused",
    "i/o timeout",
    "tls handshake timeout",
    "client.timeout exceeded",
    "temporary failure in name resolution",
];

/// Parts of summaries whose detail is the user's own message or value.
const JUDGEMENTS_OF_THE_SOURCE: &[&str] = &[
    "condition failed",
    "Check block assertion",
    "Invalid value for",
    "Invalid function argument",
    "Invalid index",
    "Error in function call",
];

/// What the engines say, in lower case, when a schema lacks a type or a provider cannot be reached.
const SIGNS_OF_THE_PROXY: &[&str] =
    &["resource type", "data source", "ephemeral resource", "list resource", "action type", "schema", "plugin"];

const MISSING_PATHS: &[&str] =
    &["no file exists at", "Unreadable module directory", "no such file or directory", "could not archive missing"];

/// One error of a command.
#[derive(Clone, Debug, Default)]
pub struct Problem {
    /// All of it, as a person is shown it.
    pub text: String,
    pub summary: String,
    pub detail: String,
}

impl Problem {
    /// From all that a command with no events printed about its failure.
    pub fn of_text(text: &str) -> Self {
        let is_source = |line: &&str| line.split_once(':').is_some_and(|(line, _)| line.trim().parse::<u64>().is_ok());
        let summary = text.lines().find_map(|line| line.strip_prefix("Error: ")).unwrap_or_default();
        let detail = Vec::from_iter(text.lines().filter(|line| !is_source(line))).join("\n");
        Self { text: text.to_owned(), summary: summary.to_owned(), detail }
    }

    fn is_of_provisioner(&self) -> bool {
        self.summary.ends_with("provisioner error")
    }

    /// Whether the engine or a provider says `phrase`.
    fn says(&self, phrase: &str) -> bool {
        self.summary.contains(phrase) || (!self.quotes_the_user() && self.detail.contains(phrase))
    }

    fn quotes_the_user(&self) -> bool {
        self.is_of_provisioner() || JUDGEMENTS_OF_THE_SOURCE.iter().any(|part| self.summary.contains(part))
    }

    /// A call to a provider got no answer, and so may have been half done. When a provider dies, the wording depends on
    /// whether the engine first notices its socket or its process.
    pub fn is_unanswered_call(&self) -> bool {
        self.says("Plugin did not respond")
            || (self.says("(*GRPCProvider).") && !self.says("Unsupported plugin method"))
    }

    /// The engine could save its state nowhere.
    pub fn is_unsaved_state(&self) -> bool {
        self.says("Failed to persist state") || self.says("Failed to serialize state")
    }

    pub fn is_locked_state(&self) -> bool {
        self.says("Error acquiring the state lock")
    }

    /// AWS has refused a call for want of a right. A false alarm only costs a line of advice.
    pub fn is_denied(&self) -> bool {
        ["AccessDenied", "UnauthorizedOperation", "not authorized to", "StatusCode: 403"]
            .iter()
            .any(|sign| self.text.contains(sign))
    }

    pub fn is_stale_plan(&self) -> bool {
        self.summary == "Saved plan is stale"
    }

    pub fn is_missing_provider(&self) -> bool {
        self.says("provider packages")
    }

    pub fn is_wrong_checksum(&self) -> bool {
        self.says("checksum")
    }

    /// A file or a module was looked for by a path that leads upwards, and is not there.
    pub fn is_missing_path_above(&self) -> bool {
        MISSING_PATHS.iter().any(|sign| self.text.contains(sign)) && self.text.contains("../")
    }

    /// A false alarm only costs time.
    pub fn may_be_the_proxys_doing(&self) -> bool {
        let text = self.text.to_lowercase();
        SIGNS_OF_THE_PROXY.iter().any(|sign| text.contains(sign))
    }

    /// Once resources have been touched an outage needs a person, because a retry could make an object twice.
    fn may_pass(&self, touched_resources: bool) -> bool {
        if self.is_of_provisioner() {
            // Its object is tainted, so a retry makes it again. Only a cloud's own code, printed by the command and
            // not written in it, is worth that.
            let detail = self.detail.to_lowercase();
            let (command, output) = detail.rsplit_once(". output: ").unwrap_or((&detail, ""));
            return THROTTLING_CODES.iter().any(|code| output.contains(code) && !command.contains(code));
        }
        let words = without_quotations(&format!("{}\n{}", self.summary, self.detail)).to_lowercase();
        let signs = THROTTLING_CODES.iter().chain(REFUSALS).chain(OUTAGES.iter().filter(|_| !touched_resources));
        !self.quotes_the_user() && signs.into_iter().any(|sign| words.contains(sign))
    }
}

/// Whether a provider's error may be a cloud's answer to too many reads at once. A false alarm only costs time.
pub fn may_come_of_haste(text: &str) -> bool {
    let words = without_quotations(text).to_lowercase();
    THROTTLING_CODES.iter().chain(REFUSALS).chain(HASTE).any(|sign| words.contains(sign))
}

/// True when there are errors and each of them may pass by itself. One lasting error would fail the retry too.
pub fn may_pass(errors: &[Problem], touched_resources: bool) -> bool {
    !errors.is_empty() && errors.iter().all(|error| error.may_pass(touched_resources))
}

/// Providers name an object as `(NAME):` and a value as ` "VALUE"`. Some give their cloud's answer as `Code="CODE"`.
fn without_quotations(text: &str) -> String {
    let mut parts = Vec::from_iter(text.split("):"));
    for part in parts.iter_mut().rev().skip(1) {
        *part = part.rsplit_once('(').map_or(part, |(before, _)| before);
    }
    let text = parts.join(":");
    let mut values = text.split(" \"");
    let first = values.next();
    first.into_iter().chain(values.map(|part| part.split_once('"').map_or(part, |(_, after)| after))).collect()
}

pub fn is_failed_check(warning: &str) -> bool {
    warning.starts_with("Warning: Check block assertion failed")
}

/// The addresses of which a plan's text says that they have changed from outside.
pub fn changed_outside(plan_text: &str) -> HashSet<&str> {
    let headings = plan_text.lines().filter_map(|line| line.strip_prefix("  # "));
    let addresses =
        headings.filter_map(|line| line.strip_suffix(" has changed").or(line.strip_suffix(" has been deleted")));
    addresses.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(summary: &str, detail: &str) -> Problem {
        let text = format!("Error: {summary}\n  on main.tf line 1:\n    a = \"ThrottlingException\"\n{detail}");
        Problem { text, summary: summary.into(), detail: detail.into() }
    }

    fn provisioner(command: &str, output: &str) -> Problem {
        problem(
            "local-exec provisioner error",
            &format!("Error running command '{command}': exit status 1. Output: {output}"),
        )
    }

    #[test]
    fn one_lasting_error_outweighs_passing_ones() {
        let throttled = problem("creating VPC (main): api error RequestLimitExceeded: slow down", "");
        assert!(may_pass(std::slice::from_ref(&throttled), true));
        assert!(!may_pass(&[throttled, problem("Missing expression", "")], false));
        assert!(!may_pass(&[], false));
    }

    #[test]
    fn an_outage_passes_only_before_anything_is_touched() {
        for text in [
            r#"Get "https://example.com/a": read tcp: i/o timeout"#,
            "net/http: request canceled while waiting for connection (Client.Timeout exceeded while awaiting headers)",
        ] {
            let outage = [problem("Failed to query available provider packages", text)];
            assert!(may_pass(&outage, false) && !may_pass(&outage, true), "{text}");
        }
    }

    #[test]
    fn quoted_words_do_not_make_a_lasting_error_pass() {
        for lasting in [
            problem("Unsupported argument", "An argument named a is not expected here."),
            problem("Resource precondition failed", "503 Service Unavailable"),
            problem("Invalid value for variable", "Rate exceeded"),
            problem("creating SSM Parameter (/alarms/ThrottlingException): StatusCode: 400, ValidationException", ""),
            problem(r#"expected name to be one of ["a"], got "429 Too Many Requests""#, ""),
            problem("creating a page: Service Unavailable is no valid title", ""),
            provisioner("echo ThrottlingException; exit 1", "ThrottlingException"),
            provisioner("cat maintenance.html; exit 1", "503 Service Unavailable"),
            Problem::of_text("Error: Invalid block\n\n  on main.tf line 2:\n   2: Rate exceeded\n"),
        ] {
            assert!(!may_pass(std::slice::from_ref(&lasting), false), "{lasting:?}");
        }
        assert!(may_pass(&[provisioner("aws s3 ls", "An error occurred (ThrottlingException)")], true));
        assert!(may_pass(&[Problem::of_text("An error occurred (ThrottlingException) when calling")], false));
    }

    #[test]
    fn a_providers_death_is_known_in_each_wording_and_not_from_a_commands_output() {
        let call = "plugin6.(*GRPCProvider).ApplyResourceChange";
        for (error, is_death) in [
            (problem("Plugin did not respond", &format!("It failed to respond to the {call} call.")), true),
            (problem("Request cancelled", &format!("The {call} request was cancelled.")), true),
            (problem("Plugin error", &format!("The plugin returned an unexpected error from {call}: EOF")), true),
            (problem("Unsupported plugin method", &format!("The {call} method is not supported.")), false),
            (problem("creating a bucket: Request cancelled", ""), false),
            (provisioner("tofu apply", "Error: Plugin did not respond"), false),
        ] {
            assert_eq!(error.is_unanswered_call(), is_death, "{error:?}");
        }
        let nested = provisioner("tofu apply p", "Error: Saved plan is stale\nError: Failed to persist state");
        assert!(!nested.is_stale_plan() && !nested.is_unsaved_state());
        assert!(Problem::of_text("\nError: Saved plan is stale\n\nThe given plan file").is_stale_plan());
    }
}
