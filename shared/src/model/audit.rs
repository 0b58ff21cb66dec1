//! The record of who changed a setting, a secret or a grant, read a state, or decided on a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::principal::BY_TOKEN;
use crate::model::{Actor, Pattern, Principal};
use crate::text::shorten;

const SUBJECT_BYTES: usize = 2000;

/// It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    /// Ids sort by time.
    pub id: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub by: Actor,
    /// The unique id of that user or role.
    pub by_id: String,
    /// The name of the API's operation, such as `set-settings`.
    pub action: String,
    /// A workspace's name, or the pattern of a grant or a shared secret.
    pub on: Pattern,
    /// The settings, secret, grant, state version or run.
    pub subject: String,
}

impl AuditEntry {
    /// `unique` tells it from other entries of the same millisecond.
    pub fn new(at: Timestamp, unique: &str, who: &Principal, action: &str, on: Pattern, subject: &str) -> Self {
        Self {
            id: format!("{:015}-{unique}", at.as_millisecond()),
            at,
            by: who.actor(),
            by_id: who.id().to_owned(),
            action: action.to_owned(),
            on,
            subject: shorten(subject, SUBJECT_BYTES),
        }
    }

    /// `who` is a name as the entry shows it, a unique id, or a role's ARN.
    pub fn is_by(&self, who: &str) -> bool {
        let name = self.by.to_string();
        let maker = name.split(BY_TOKEN).next().unwrap_or_default();
        name == who || maker == who || Principal::with_id(maker, &self.by_id).is(who)
    }
}
