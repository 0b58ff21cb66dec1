//! OpenTofu's encryption of states and plans, which a source or `TF_ENCRYPTION` sets up.

use std::ffi::OsStr;

use furrow_shared::specs::declarations::{is_configuration_file, state};

use crate::environment::Environment;
use crate::{Directory, Engine, Result};

impl Directory {
    /// The methods for the state and for the plan.
    pub fn encryption(&self, environment: &Environment) -> Result<[Option<String>; 2]> {
        let mut files = self.files(is_configuration_file)?;
        files.extend(environment.get(OsStr::new("TF_ENCRYPTION")).map(|text| match text.to_string_lossy().trim() {
            json if json.starts_with('{') => {
                ("~_override.tf.json".into(), format!(r#"{{"terraform": {{"encryption": {json}}}}}"#).into())
            }
            native => ("~_override.tf".into(), format!("terraform {{\nencryption {{\n{native}\n}}\n}}").into()),
        }));
        Ok(["state", "plan"].map(|what| state::encryption(&files, what)))
    }
}

impl Engine {
    /// Whether the state is encrypted, which `state pull` then undoes.
    pub fn encrypts_state(&self) -> Result<bool> {
        Ok(self.directory.encryption(&self.environment)?[0].is_some())
    }

    /// Of the state, or of the plan that holds a copy of it.
    pub fn uses_encryption(&self) -> Result<bool> {
        Ok(self.directory.encryption(&self.environment)?.iter().any(Option::is_some))
    }

    /// A plan holds the whole state, and furrow stores it. So it gets the state's method, unless it has its own.
    pub fn encrypt_plan_like_state(&self) -> Result<()> {
        let methods = self.directory.encryption(&self.environment)?;
        let ("opentofu", [Some(method), None]) = (&*self.binary.identity.name, methods) else { return Ok(()) };
        let block = serde_json::json!({"terraform": {"encryption": {"plan": {"method": method}}}});
        let file = self.directory.configuration().join("furrow_plan_override.tf.json");
        self.directory.replace_file(&file, block.to_string().as_bytes())
    }
}
