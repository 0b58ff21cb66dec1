//! What furrow tells the outside. An event holds no text of an engine's, and policies see only masked plans, so it holds no secret.

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::engine::plan::Changes;
use crate::model::{Actor, AuditEntry, Judgement, Mode, ReleaseName, Run, RunId, Status, WorkspaceName};

pub const EVENT_SOURCE: &str = "furrow";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    #[serde(rename = "detail-type")]
    pub kind: EventType,
    pub detail: Detail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventType {
    #[serde(rename = "Run Status Changed")]
    Status,
    #[serde(rename = "Drift Found")]
    Drift,
    #[serde(rename = "Setting Changed")]
    Setting,
    #[serde(rename = "Secret Changed")]
    Secret,
    #[serde(rename = "Grant Changed")]
    Grant,
    #[serde(rename = "Policy Changed")]
    Policy,
    /// A plan that waits has been judged again, or its denial overridden.
    #[serde(rename = "Policy Result Changed")]
    Judgement,
    #[serde(rename = "Repository Changed")]
    Repository,
    #[serde(rename = "Repository Failing")]
    RepositoryFailing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Detail {
    Run(RunDetail),
    Audit(AuditEntry),
    Failure { id: String, repository: String, problem: String, at: Timestamp, needs_person: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunDetail {
    /// The same each time that this event is delivered.
    pub id: String,
    pub workspace: WorkspaceName,
    pub run: RunId,
    /// The status's place in the run's trail, from 0. Events may arrive in any order.
    pub step: usize,
    pub status: Status,
    pub at: Timestamp,
    pub by: Option<Actor>,
    pub mode: Mode,
    pub release: Option<ReleaseName>,
    pub changes: Option<Changes>,
    pub needs_person: bool,
    /// Its page, where there is a shared dashboard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Box<Judgement>>,
}

impl Event {
    /// Those of a run's steps from `first` on.
    pub fn of(run: &Run, first: usize) -> Vec<Self> {
        let has_failed = matches!(run.status, Status::Failed | Status::Interrupted | Status::Lost);
        let is_waiting =
            run.status == Status::Planned || run.left_copy_behind || (has_failed && run.follow_up.is_none());
        let steps = Vec::from_iter(run.trail.iter().enumerate().skip(first).map(|(index, step)| RunDetail {
            id: format!("{}/{index}", run.id),
            workspace: run.workspace.clone(),
            run: run.id.clone(),
            step: index,
            status: step.status,
            at: step.at,
            by: step.by.clone(),
            mode: run.mode,
            release: run.release.clone(),
            changes: run.changes,
            // A plan that a setting approves at once has a later step already.
            needs_person: is_waiting && index + 1 == run.trail.len(),
            url: None,
            policy: run.policy.clone(),
        }));
        let drift = steps.last().filter(|_| (run.mode, run.status) == (Mode::Drift, Status::Previewed));
        let drift = drift.map(|last| RunDetail { id: format!("{}/drift", run.id), needs_person: true, ..last.clone() });
        let of = |kind| move |detail| Self { kind, detail: Detail::Run(detail) };
        steps.into_iter().map(of(EventType::Status)).chain(drift.map(of(EventType::Drift))).collect()
    }

    /// `unique` tells it from others of the same step.
    pub fn of_judgement(run: &Run, unique: &str) -> Option<Self> {
        let Detail::Run(last) = Self::of(run, run.trail.len().checked_sub(1)?).into_iter().next()?.detail else {
            return None;
        };
        let detail = RunDetail { id: format!("{}/policy/{unique}", run.id), needs_person: false, ..last };
        Some(Self { kind: EventType::Judgement, detail: Detail::Run(detail) })
    }
}
