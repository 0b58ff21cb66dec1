//! What Terragrunt would have given the engine. It lies beside the saved plan, so the apply gets the same.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Preparation {
    /// Where Terragrunt has put the unit and its module, from the unit.
    pub directory: PathBuf,
    /// What Terragrunt added: the inputs, and `env_vars`.
    pub environment: BTreeMap<String, String>,
    /// Each `-var=` and `-var-file=`, weakest first.
    pub variables: Vec<String>,
    /// Each `-backend-config=`.
    pub backend: Vec<String>,
    pub parallelism: Option<String>,
}

impl Preparation {
    /// From the engine's directory.
    pub fn variable_files(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter_map(|flag| flag.strip_prefix("-var-file="))
    }

    /// Those of `-var`, by name.
    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|flag| flag.strip_prefix("-var=")?.split_once('='))
    }
}
