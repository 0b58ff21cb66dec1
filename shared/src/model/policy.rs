//! Policy sets, and what they have found in a plan.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::digest::sha256;
use crate::engine::plan::Changes;
use crate::model::{Actor, Mode, Pattern, PolicyName, Run};
use crate::text::{plural, shorten};

/// A run shares one item with its workspace.
const RESULTS_IN_A_RUN: usize = 20;

/// The product whose shape of `input` a set was written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyInput {
    #[default]
    Conftest,
    Hcp,
    Scalr,
}

/// One version of a set of policies, and where it is in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicySet {
    pub name: PolicyName,
    /// Counts the pushes that changed anything. No number is used twice for one name.
    pub version: u64,
    pub on: Pattern,
    /// All that it finds is a warning.
    pub advisory: bool,
    pub input: PolicyInput,
    /// Of its files.
    pub sha256: String,
    /// How many rules furrow reads in it.
    pub rules: usize,
    pub pushed_by: Actor,
    #[schemars(with = "String")]
    pub pushed_at: Timestamp,
}

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyLevel {
    Warn,
    Review,
    Deny,
    /// The set could not be evaluated, which blocks as a denial does.
    Error,
}

/// One message of one rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyResult {
    pub level: PolicyLevel,
    pub set: PolicyName,
    /// Such as `main.deny`. Empty for an error.
    pub rule: String,
    pub message: String,
    /// The resource of the plan that the message names.
    pub address: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyStatus {
    /// There may be warnings.
    Passed,
    /// Only a person who has seen the plan may approve it.
    Review,
    Denied,
    /// It was denied, and an administrator has allowed it.
    Overridden,
}

/// What the policy sets of a workspace have made of one plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub status: PolicyStatus,
    pub sets: Vec<JudgedBy>,
    pub errors: usize,
    pub denials: usize,
    pub reviews: usize,
    pub warnings: usize,
    /// The gravest few. The query `changes` has more.
    pub results: Vec<PolicyResult>,
    /// Of all its results.
    pub results_sha256: String,
    /// Of its errors and denials. An override holds for as long as this stays the same.
    pub denials_sha256: String,
    pub r#override: Option<PolicyOverride>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JudgedBy {
    pub name: PolicyName,
    pub version: u64,
    pub on: Pattern,
    pub denies: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyOverride {
    pub by: Actor,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub reason: String,
}

/// What a policy finds under `data.furrow`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunFacts {
    pub run: String,
    pub workspace: String,
    pub mode: Mode,
    pub release: Option<String>,
    pub submitted_by: Option<String>,
    pub submitted_at: String,
    pub is_destroy: bool,
    pub refresh: bool,
    pub refresh_only: bool,
    pub target: Vec<String>,
    pub replace: Vec<String>,
    pub changes: Changes,
    pub commit: Option<String>,
    pub subject: Option<String>,
    pub branch: Option<String>,
    pub directory: Option<String>,
}

impl PolicyResult {
    pub fn blocks(&self) -> bool {
        self.level >= PolicyLevel::Deny
    }

    /// The set and the rule.
    pub fn origin(&self) -> String {
        if self.rule.is_empty() { self.set.to_string() } else { format!("{}: {}", self.set, self.rule) }
    }

    /// Each resource's results together, with the resource of the gravest first.
    pub fn by_address(results: &[Self]) -> Vec<(Option<&str>, Vec<&Self>)> {
        let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
        results.iter().for_each(|result| groups.entry(result.address.as_deref()).or_default().push(result));
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, results)| Reverse(results.iter().map(|result| result.level).max()));
        groups
    }
}

impl Judgement {
    /// Puts `results` in order too, the gravest first.
    pub fn new(sets: &[PolicySet], results: &mut [PolicyResult]) -> Self {
        results.sort_by_key(|result| Reverse(result.level));
        let count = |level| results.iter().filter(|result| result.level == level).count();
        let denials = &results[..results.partition_point(PolicyResult::blocks)];
        let digest = |results: &[PolicyResult]| sha256(serde_json::json!(results).to_string().as_bytes());
        let judged_by = |set: &PolicySet| JudgedBy {
            name: set.name.clone(),
            version: set.version,
            on: set.on.clone(),
            denies: denials.iter().any(|denial| denial.set == set.name),
        };
        Self {
            status: match results.first().map(|gravest| gravest.level) {
                None | Some(PolicyLevel::Warn) => PolicyStatus::Passed,
                Some(PolicyLevel::Review) => PolicyStatus::Review,
                Some(PolicyLevel::Deny | PolicyLevel::Error) => PolicyStatus::Denied,
            },
            sets: sets.iter().map(judged_by).collect(),
            errors: count(PolicyLevel::Error),
            denials: count(PolicyLevel::Deny),
            reviews: count(PolicyLevel::Review),
            warnings: count(PolicyLevel::Warn),
            results: results.iter().take(RESULTS_IN_A_RUN).cloned().collect(),
            results_sha256: digest(results),
            denials_sha256: digest(denials),
            r#override: None,
        }
    }

    pub fn is_denied(&self) -> bool {
        self.status == PolicyStatus::Denied
    }

    /// Whether judging the plan again by these would give nothing new. An error may have been a passing one.
    pub fn is_current(&self, sets: &[PolicySet]) -> bool {
        let is_same =
            self.sets.iter().map(|set| (&set.name, set.version)).eq(sets.iter().map(|set| (&set.name, set.version)));
        is_same && (self.errors == 0 || self.r#override.is_some())
    }

    pub fn count(&self) -> usize {
        self.errors + self.denials + self.reviews + self.warnings
    }

    /// Such as `denied (2 denials, 1 warning)`.
    pub fn headline(&self) -> String {
        let counts =
            [(self.errors, "error"), (self.denials, "denial"), (self.reviews, "review"), (self.warnings, "warning")];
        let counts = Vec::from_iter(counts.iter().filter(|it| it.0 > 0).map(|(count, noun)| plural(*count, noun)));
        let status =
            if self.status == PolicyStatus::Review { "to be reviewed".to_owned() } else { self.status.to_string() };
        if counts.is_empty() { status } else { format!("{status} ({})", counts.join(", ")) }
    }

    /// Such as `base v3, tags v1`.
    pub fn versions(&self) -> String {
        Vec::from_iter(self.sets.iter().map(|set| format!("{} v{}", set.name, set.version))).join(", ")
    }

    /// The gravest result, in one short line.
    pub fn gravest(&self) -> String {
        let Some(first) = self.results.first() else { return String::new() };
        let peers = if first.blocks() { self.errors + self.denials } else { self.reviews };
        let more = if peers > 1 { format!(", and {} more", peers - 1) } else { String::new() };
        format!("{} ({}){more}", shorten(&first.message, 300), first.origin())
    }
}

impl RunFacts {
    pub fn of(run: &Run) -> Self {
        let (provenance, options) = (run.provenance.clone().unwrap_or_default(), &run.options);
        Self {
            run: run.id.to_string(),
            workspace: run.workspace.to_string(),
            mode: run.mode,
            release: run.release.as_ref().map(ToString::to_string),
            submitted_by: run.trail.first().and_then(|step| step.by.clone()).map(String::from),
            submitted_at: run.order.at.to_string(),
            is_destroy: options.destroys(run.mode),
            refresh: options.refresh,
            refresh_only: options.refresh_only,
            target: options.target.clone(),
            replace: options.replace.clone(),
            changes: run.changes.unwrap_or_default(),
            commit: run.commit.clone().or(provenance.commit),
            subject: provenance.subject,
            branch: provenance.branch,
            directory: provenance.directory,
        }
    }
}
