//! What an import did, and what applying its files will do.

use std::path::PathBuf;

use serde::Serialize;

use crate::Reason;

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub server: String,
    pub imported: Vec<Imported>,
    pub skipped: Vec<Skipped>,
    pub failed: Vec<Failed>,
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Imported {
    /// The kind, as `--resources` names it.
    pub resource: String,
    pub id: String,
    pub address: String,
    /// Why it is a `kubernetes_manifest`, although the provider has a type for its kind.
    pub manifest_because: Option<String>,
    /// What the first apply does besides importing it.
    pub update: Option<Update>,
}

#[derive(Debug, Serialize)]
pub struct Update {
    /// Unset fields that get the value which applies already. With none, only the state changes.
    pub defaults: Vec<String>,
    pub restarts_pods: bool,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub resource: String,
    pub reason: Reason,
    pub count: usize,
}

/// An object that was wanted, and that no configuration adopts unchanged.
#[derive(Debug, Serialize)]
pub struct Failed {
    pub resource: String,
    pub id: String,
    pub cause: String,
}
