//! What a kind of task must do, and what it has to work with.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use furrow_shared::Timestamp;
use furrow_shared::model::Vault;
use furrow_store::StoreError;
use serde_json::Value;

use crate::block::Block;
use crate::{Declared, Lookup, Recorded};

pub(crate) const WORKSPACE_TAG: &str = "furrow:workspace";

#[async_trait]
pub(crate) trait Task: Send + Sync {
    /// The object that the task describes, if it exists. A secret or a keypair is no object of a cloud's.
    async fn find(&self, _: &Scene<'_>) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Refuses what no plan could make so. A shared object is known to exist by now.
    fn check(&self, _: Option<&Found>, _: &Scene<'_>) -> Result<()> {
        Ok(())
    }

    /// The resource that makes it so. It must be valid even when nothing has been looked up.
    fn lower(&self, found: Option<&Found>, scene: &Scene<'_>) -> Block;
}

/// What holds for every task of a run.
pub struct Ground<'a> {
    pub workspace: &'a str,
    pub import_existing: bool,
    /// A destroy adopts nothing, makes nothing, and is not stopped by a check.
    pub is_destroying: bool,
    pub aws: Option<Lookup>,
    pub google_region: Option<String>,
    pub state: Recorded,
    pub vault: &'a Vault,
    pub now: Timestamp,
}

/// One task's view of the run.
pub(crate) struct Scene<'a> {
    pub ground: &'a Ground<'a>,
    pub(crate) task: &'a Declared,
    /// What the earlier tasks found, by key.
    pub others: &'a BTreeMap<String, Found>,
    pub notes: &'a Mutex<Vec<String>>,
}

#[derive(Clone, Default)]
pub(crate) struct Found {
    /// What the provider imports it by, and keeps as its id.
    pub id: String,
    /// Needed where the id is only a name, which other accounts may use too.
    pub arn: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// An object that has at least the kind's attributes.
    pub values: Value,
}

#[derive(derive_more::From)]
pub(crate) enum Fault {
    Refused(String),
    #[from]
    Lookup(StoreError),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Found {
    pub fn text(&self, name: &str) -> &str {
        self.values[name].as_str().unwrap_or_default()
    }
}

impl Scene<'_> {
    pub fn aws(&self) -> Result<&Lookup> {
        self.ground.aws.as_ref().ok_or_else(|| Fault::Refused("there is no connection to AWS".into()))
    }

    pub fn name(&self) -> &str {
        &self.task.origin.name
    }

    pub fn is_shared(&self) -> bool {
        self.task.shared
    }

    /// The id that the state has for this task.
    pub fn recorded_id(&self) -> Option<&str> {
        self.ground.state.object(&self.task.address()?)?.id.as_deref()
    }

    pub fn note(&self, text: impl Display) {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).push(self.task.origin.error(text).to_string());
    }
}

pub(crate) fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(Fault::Refused(cause.into()))
}

/// For a field that only an object which is still to be created needs.
pub(crate) fn required(field: &str, is_given: bool) -> Result<()> {
    if is_given { Ok(()) } else { refuse(format!("Field is required: {field}, because there is no such object yet")) }
}

pub(crate) fn cannot_change<T>(field: &str, expected: impl Display, actual: impl Display) -> Result<T> {
    refuse(format!("Field cannot be changed: {field}. The task says {expected}, and the object has {actual}"))
}

/// For any field of a shared object.
pub(crate) fn verify<T: PartialEq + Display>(field: &str, expected: Option<T>, actual: T) -> Result<()> {
    match expected.filter(|expected| *expected != actual) {
        Some(expected) => refuse(format!(
            "it is shared, so furrow will not change it, and `{field}` differs: expected {expected}, actual {actual}"
        )),
        None => Ok(()),
    }
}

pub(crate) fn at_most_one(mut matches: Vec<Found>, advice: &str) -> Result<Option<Found>> {
    if matches.len() > 1 {
        let ids = Vec::from_iter(matches.iter().map(|found| found.id.as_str())).join(", ");
        return refuse(format!("the match is ambiguous: {} objects fit ({ids}); {advice}", matches.len()));
    }
    Ok(matches.pop())
}
