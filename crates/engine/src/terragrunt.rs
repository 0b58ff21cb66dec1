//! Runs Terragrunt in a unit's directory, with a stand-in as its engine.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tokio::sync::watch;

use crate::environment::Environment;
use crate::process::{Process, Reading};
use crate::{EngineError, Exit, Permit, Result, StandIn};

/// After `TG_` or `TERRAGRUNT_`. They would make it work on other units or files, or reach a backend by itself.
const OVERRULED: &str = "ALL GRAPH FILTER FILTER_AFFECTED CONFIG WORKING_DIR DOWNLOAD DOWNLOAD_DIR TFPATH TF_PATH \
    NO_AUTO_INIT AUTO_INIT PROVIDER_CACHE BACKEND_BOOTSTRAP BACKEND_REQUIRE_BOOTSTRAP FETCH_DEPENDENCY_OUTPUT_FROM_STATE \
    DEPENDENCY_FETCH_OUTPUT_FROM_STATE DESTROY_DEPENDENCIES_CHECK EXPERIMENT EXPERIMENT_MODE EXPERIMENTAL_ENGINE \
    LOG_LEVEL LOG_FORMAT LOG_DISABLE DEBUG INPUTS_DEBUG OUT_DIR JSON_OUT_DIR";
const KEPT_LINES: usize = 2000;

pub struct Terragrunt<'a> {
    program: PathBuf,
    unit: &'a Path,
    /// What it starts with.
    pub environment: Environment,
    permit: watch::Receiver<Permit>,
}

/// How one command went. Nothing in it is masked.
pub struct Said {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: Vec<String>,
}

impl<'a> Terragrunt<'a> {
    /// `FURROW_TERRAGRUNT`, else `terragrunt` on `PATH`.
    pub fn new(
        unit: &'a Path,
        stand_in: &StandIn,
        mut environment: Environment,
        permit: watch::Receiver<Permit>,
    ) -> Result<Self> {
        let named = std::env::var_os("FURROW_TERRAGRUNT").filter(|named| !named.is_empty());
        let program = which::which(named.unwrap_or("terragrunt".into())).map_err(|_| EngineError::NoTerragrunt)?;
        environment.retain(|name, _| {
            let name = name.to_string_lossy();
            let option = name.strip_prefix("TG_").or(name.strip_prefix("TERRAGRUNT_"));
            !OVERRULED.split_whitespace().any(|overruled| option == Some(overruled))
        });
        let fixed = ["TG_NON_INTERACTIVE", "TG_NO_COLOR", "TG_NO_TIPS", "TG_NO_AUTO_PROVIDER_CACHE_DIR"];
        environment.extend(fixed.map(|name| (name.into(), "true".into())));
        environment.insert("TG_LOG_CUSTOM_FORMAT".into(), "%msg".into());
        // It beats a unit's `terraform_binary`.
        environment.insert("TG_TF_PATH".into(), stand_in.program().into());
        Ok(Self { program: std::path::absolute(program)?, unit, environment, permit })
    }

    pub async fn run(&self, arguments: &[&str]) -> Result<Said> {
        let stderr = Mutex::new(Vec::new());
        let on_line = |_, line: &str| {
            let mut lines = stderr.lock().unwrap_or_else(PoisonError::into_inner);
            if lines.len() < KEPT_LINES && !line.trim().is_empty() && !quotes_source(line) {
                lines.push(line.to_owned());
            }
        };
        let process = Process {
            program: &self.program,
            arguments: arguments.iter().map(OsString::from).collect(),
            directory: self.unit,
            environment: &self.environment,
            stdout: Reading::Whole,
        };
        let (exit, stdout) = process.run(&self.permit, &on_line).await?;
        let stderr = stderr.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Said { exit, stdout: String::from_utf8_lossy(&stdout).into_owned(), stderr })
    }
}

/// Such a line of a diagnostic may show an input before it is known which are sensitive.
fn quotes_source(line: &str) -> bool {
    let line = line.trim_start();
    line.split_once(':').is_some_and(|(number, _)| number.parse::<u32>().is_ok())
        || (line.starts_with("with ") && line.contains(" as "))
}
