//! What can be done about a run now. The rules themselves are tried, so that no second copy of them can drift.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Change, Intent, Verdict};
use crate::Timestamp;
use crate::model::{Principal, Run, Workspace};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunAction {
    Approve,
    Abort,
    Cancel,
    Retry,
}

/// For a caller who has every right, and may approve.
pub fn allowed_actions(run: &Run, workspace: &Workspace, now: Timestamp) -> Vec<RunAction> {
    let allows = |verdict| {
        let mut trial = Change::new(workspace.clone(), now);
        (trial.workspace.settings.approvers, trial.workspace.settings.allow_self_approval) = (Vec::new(), true);
        trial.expire();
        trial.decide(run, verdict, &Principal::Local(String::new())).is_ok()
    };
    let tried = [
        (RunAction::Approve, allows(Verdict::Approve)),
        (RunAction::Abort, allows(Verdict::Abort)),
        (RunAction::Cancel, allows(Verdict::Cancel)),
        (RunAction::Retry, Intent::retry(run.clone(), workspace).is_ok()),
    ];
    tried.into_iter().filter_map(|(action, is_allowed)| is_allowed.then_some(action)).collect()
}
