//! Puts providers where the engine looks for them, either as they are or behind the proxy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use furrow_proxy::Schema;
use serde_json::Value;

use crate::directory::{configuration_files_in, json_or_default};
use crate::process::{Process, Reading, own_binary};
use crate::{Directory, Engine, Exit, Result};

/// Prefixes of variables that differ from run to run, and that no schema depends on.
const INCIDENTAL: &[&str] =
    &["TF_VAR_", "TF_HTTP_", "TF_WORKSPACE", "TF_LOG", "FURROW_", "GIT_", "SSH_", "SHLVL", "OLDPWD"];

/// A provider's unpacked package, and its place under `.terraform/providers`.
pub struct Link {
    pub place: PathBuf,
    pub package: PathBuf,
    pub program: PathBuf,
}

impl Directory {
    /// It is in the snapshot, so an apply sees just the schema that its plan saw.
    fn cut_schema(&self, index: usize) -> PathBuf {
        self.path().join(format!("provider-{index}.schema"))
    }

    /// The root and each module, wherever `init` found it, by its path of calls.
    pub fn modules(&self) -> BTreeMap<String, PathBuf> {
        let root = self.configuration();
        let record: Value = json_or_default(&root.join(".terraform/modules/modules.json"));
        let modules = record["Modules"].as_array().into_iter().flatten();
        let modules = modules.filter_map(|module| Some((module["Key"].as_str()?, module["Dir"].as_str()?)));
        modules.chain([("", ".")]).map(|(key, folder)| (key.to_owned(), root.join(folder))).collect()
    }

    pub fn configuration_files(&self) -> Vec<PathBuf> {
        let folders = BTreeSet::from_iter(self.modules().into_values());
        folders.iter().flat_map(|folder| configuration_files_in(folder)).collect()
    }

    pub fn configuration_texts(&self) -> Result<Vec<Vec<u8>>> {
        Ok(self.configuration_files().iter().map(fs_err::read).collect::<std::io::Result<_>>()?)
    }

    /// Cuts the schema of the `index`th provider to the types that `texts` name.
    pub fn store_schema(&self, index: usize, whole: &Path, texts: &[Vec<u8>]) -> Result<()> {
        Ok(Schema::read(whole)?.cut_to(texts)?.write(&self.cut_schema(index))?)
    }

    /// False after an upgrade of furrow that changed the format.
    pub fn has_schemas(&self, count: usize) -> bool {
        (0..count).all(|index| Schema::read(&self.cut_schema(index)).is_ok())
    }
}

impl Engine {
    /// `proxied` needs a stored schema for each link. The run's lock file must have no hashes for them.
    pub fn link_providers(&self, links: &[Link], proxied: bool) -> Result<()> {
        for (index, Link { place, package, program }) in links.iter().enumerate() {
            // This does not follow an earlier link into the cache.
            let _ = std::fs::remove_dir_all(place);
            fs_err::create_dir_all(place.parent().unwrap_or(place))?;
            match proxied {
                true => furrow_proxy::install(place, program, &self.directory.cut_schema(index))?,
                false => fs_err::os::unix::fs::symlink(package, place)?,
            }
        }
        self.is_proxied.store(proxied, Ordering::Relaxed);
        Ok(())
    }

    pub fn is_proxied(&self) -> bool {
        self.is_proxied.load(Ordering::Relaxed)
    }

    /// What a provider's schema may depend on besides its files. An argument that has a default in the environment is
    /// required only while that variable is unset, and some providers have switches for features. No secret is in it.
    pub fn schema_conditions(&self) -> String {
        let variables = self.environment.iter().map(|(name, value)| (name.to_string_lossy(), value.to_string_lossy()));
        variables
            .filter(|(name, value)| !value.is_empty() && !INCIDENTAL.iter().any(|prefix| name.starts_with(prefix)))
            .map(|(name, value)| match value.to_ascii_lowercase().as_str() {
                switch @ ("0" | "1" | "true" | "false" | "on" | "off" | "yes" | "no") => format!("{name}={switch}\n"),
                _ => format!("{name}\n"),
            })
            .collect()
    }

    /// Asks the provider `program` for its whole schema, in the engine's environment. True if `to` now has it.
    pub async fn capture_schema(&self, program: &Path, to: &Path) -> bool {
        let Ok(furrow) = own_binary() else { return false };
        let process = Process {
            program: &furrow,
            arguments: vec![furrow_proxy::CAPTURE_ARGUMENT.into(), program.into(), to.into()],
            directory: &self.directory.configuration(),
            environment: &self.environment,
            stdout: Reading::Lines,
        };
        // A provider traces each of its types on stderr.
        let on_line = |_, line: &str| {
            if line.starts_with("furrow") {
                tracing::warn!("{line}");
            }
        };
        matches!(process.run(&self.permit, &on_line).await, Ok((Exit::Code(0), _)))
    }
}
