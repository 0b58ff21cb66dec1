//! Who asks for something, and whether a workspace lets them approve.

use std::collections::BTreeSet;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Bearer, Settings};
use crate::refusal::Refusal;

/// Between the name of a token's maker and its own.
pub(super) const BY_TOKEN: &str = " (token ";

/// A caller whose identity is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Principal {
    /// `name` is an ARN from the API, or a unique id from SQS or S3. `id` is that of the IAM user or role, and leaves
    /// out a session's name, which the caller chooses freely.
    Aws { name: String, id: String },
    /// A user of a connected repository's forge. `name` is `@` and their login.
    Forge { name: String, id: String },
    /// Someone who has signed in at the front door, or shown a token there.
    Bearer(Box<Bearer>),
    /// The user of an embedded home.
    Local(String),
    /// A workspace's setting that queues runs.
    Setting(&'static str),
}

/// Who caused a step of a run: a person's name, `setting:` and a setting's, or `furrow`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(from = "String", into = "String")]
pub enum Actor {
    Person(String),
    #[display("setting:{_0}")]
    Setting(String),
    #[display("furrow")]
    Furrow,
}

impl From<String> for Actor {
    fn from(text: String) -> Self {
        match text.strip_prefix("setting:") {
            Some(key) => Self::Setting(key.to_owned()),
            None if text == "furrow" => Self::Furrow,
            None => Self::Person(text),
        }
    }
}

impl From<Actor> for String {
    fn from(actor: Actor) -> Self {
        actor.to_string()
    }
}

/// The ARN of the role that `arn` is, or is a session of.
pub(super) fn role_without_path(arn: &str, kind: &str) -> Option<String> {
    let [_, partition, _, _, account, resource] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else { return None };
    let path = resource.strip_prefix(kind)?;
    let name = if kind == "role/" { path.rsplit('/').next() } else { path.split('/').next() };
    Some(format!("arn:{partition}:iam::{account}:role/{}", name?))
}

impl Principal {
    /// From a name that is its own id, such as `AIDA…`, `AROA…:session` or S3's `AWS:AIDA…`.
    pub fn named(name: &str) -> Self {
        Self::with_id(name, name)
    }

    pub fn with_id(name: &str, id: &str) -> Self {
        let id = id.strip_prefix("AWS:").unwrap_or(id);
        let id = if id.starts_with("arn:") { id } else { id.split(':').next().unwrap_or(id) };
        Self::Aws { name: name.to_owned(), id: id.to_owned() }
    }

    /// The same by whichever way the caller comes in.
    pub fn id(&self) -> &str {
        match self {
            Self::Aws { id, .. } | Self::Forge { id, .. } | Self::Local(id) => id,
            Self::Bearer(bearer) => &bearer.id,
            Self::Setting(_) => "setting",
        }
    }

    pub fn actor(&self) -> Actor {
        match self {
            Self::Aws { name, .. } | Self::Forge { name, .. } | Self::Local(name) => Actor::Person(name.clone()),
            Self::Bearer(bearer) => Actor::Person(match bearer.chain.last().and_then(|pass| pass.name.as_ref()) {
                Some(token) => format!("{}{BY_TOKEN}{token})", bearer.name),
                None => bearer.name.clone(),
            }),
            Self::Setting(key) => Actor::Setting((*key).to_owned()),
        }
    }

    /// What a grant can name: a session's role, a user's ARN, or else the id.
    pub fn lasting_name(&self) -> String {
        match self {
            Self::Aws { name, .. } if let Some(role) = role_without_path(name, "assumed-role/") => role,
            Self::Aws { name, .. } if name.starts_with("arn:") => name.clone(),
            Self::Forge { name, .. } => name.clone(),
            Self::Bearer(bearer) => role_without_path(&bearer.name, "assumed-role/").unwrap_or(bearer.name.clone()),
            _ => self.id().to_owned(),
        }
    }

    /// Only the API says a caller's ARN, and for a role it says the session's, which has no path.
    pub fn is(&self, listed: &str) -> bool {
        let (name, id) = match self {
            Self::Aws { name, id } => (name, id),
            Self::Bearer(bearer) if bearer.name.starts_with("arn:") => (&bearer.name, &bearer.id),
            Self::Bearer(bearer) => return bearer.is(listed),
            Self::Forge { name, .. } => return listed.eq_ignore_ascii_case(name),
            _ => return listed == self.id(),
        };
        listed == id
            || (listed == name && listed.starts_with("arn:"))
            || role_without_path(listed, "role/").is_some_and(|listed| listed == self.lasting_name())
    }

    /// `submitters` are the ids of all who asked for the run's changes.
    pub fn may_approve(&self, settings: &Settings, submitters: &BTreeSet<String>) -> Result<(), Refusal> {
        let (name, id) = (self.actor(), self.id());
        let entry = if let Self::Aws { .. } = self { id.to_owned() } else { self.lasting_name() };
        if !settings.approvers.is_empty() && !settings.approvers.iter().any(|listed| self.is(listed)) {
            return Err(Refusal::forbidden(format!(
                "{name} is not among the workspace's `approvers`; ask one of them, or have an administrator add {entry}"
            )));
        }
        if !settings.allow_self_approval && submitters.contains(id) {
            return Err(Refusal::forbidden(format!(
                "{name} submitted this run, and the workspace has `allow_self_approval=false`; ask someone else to approve it"
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROLE: &str = "arn:aws:iam::111111111111:role/team/release";

    fn through_api(role: &str, session: &str) -> Principal {
        Principal::with_id(
            &format!("arn:aws:sts::111111111111:assumed-role/{role}/{session}"),
            &format!("AROA{role}:{session}"),
        )
    }

    #[test]
    fn an_approver_is_known_by_id_everywhere_and_by_arn_through_the_api() {
        let allows = |listed: &str, who: Principal| {
            who.may_approve(&Settings { approvers: vec![listed.into()], ..Settings::default() }, &BTreeSet::new())
                .is_ok()
        };
        assert!(allows(ROLE, through_api("release", "a")) && allows("AROArelease", through_api("release", "a")));
        assert!(allows("AROArelease", Principal::named("AROArelease:a")));
        assert!(!allows(ROLE, Principal::named("AROArelease:a")));
        assert!(!allows(ROLE, through_api("other", "release")));
        assert!(!allows(&ROLE.replace('1', "2"), through_api("release", "a")));
        assert!(!allows("AIDAADA", Principal::named("AROAother:AIDAADA")));
    }

    #[test]
    fn another_session_or_another_door_is_the_same_submitter() {
        let settings = Settings { allow_self_approval: false, ..Settings::default() };
        let submitters = BTreeSet::from([Principal::named("AWS:AROAci:upload").id().to_owned()]);
        assert!(through_api("ci", "other").may_approve(&settings, &submitters).is_err());
        assert!(Principal::named("AROAci:queue").may_approve(&settings, &submitters).is_err());
        assert!(through_api("release", "upload").may_approve(&settings, &submitters).is_ok());
    }
}
