//! Finds the engine and tells exactly which one it is.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use furrow_shared::digest::{sha256, sha256_of_reader};
use furrow_shared::engine::{Capability, EngineIdentity};
use furrow_shared::text::shorten;

use crate::environment::Environment;
use crate::{EngineError, Result};

/// No engine is smaller, and the stand-ins that version managers call by an engine's name are.
const SMALLEST_ENGINE_BYTES: u64 = 48 << 20;

#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub identity: EngineIdentity,
}

/// Where and how an engine is going to run. A version manager chooses by both.
pub struct Surroundings<'a> {
    pub directory: &'a Path,
    pub environment: &'a Environment,
    /// A folder that remembers what has been learned of real engines.
    pub memory: &'a Path,
}

impl Surroundings<'_> {
    /// `FURROW_ENGINE`, else `tofu`, else `terraform`.
    pub fn own_engine(&self) -> Result<Binary> {
        let path = match std::env::var_os("FURROW_ENGINE").filter(|named| !named.is_empty()) {
            Some(named) => which::which(&named).map_err(|_| unusable(named.as_ref(), "there is no such executable"))?,
            None => which::which("tofu").or_else(|_| which::which("terraform")).map_err(|_| EngineError::NotFound)?,
        };
        self.engine_at(std::path::absolute(path)?)
    }

    /// All that `PATH` has of `opentofu` or `terraform`, in its order.
    pub fn engines_named(&self, name: &str) -> impl Iterator<Item = Binary> {
        let paths = which::which_all(if name == "opentofu" { "tofu" } else { name }.to_owned()).into_iter().flatten();
        paths.filter_map(|path| self.engine_at(std::path::absolute(path).ok()?).ok())
    }

    pub fn engine_at(&self, path: PathBuf) -> Result<Binary> {
        let file = fs_err::metadata(&path)?;
        // A wrapper or a shim stays the same while the engine behind it changes. Some are links to their manager.
        let real_name = fs_err::canonicalize(&path)?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if file.len() < SMALLEST_ENGINE_BYTES || !["tofu", "terraform"].iter().any(|name| real_name.contains(name)) {
            return Ok(Binary { identity: self.identify(&path)?, path });
        }
        // The change time moves on any write, and cannot be set back.
        let stamp = format!("{} {} {} {}.{}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        let note = self.memory.join(format!("engine-{}.json", &sha256(stamp.as_bytes())[..16]));
        if let Some(identity) = std::fs::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(Binary { path, identity });
        }
        let identity = self.identify(&path)?;
        let _ = std::fs::write(note, serde_json::json!(identity).to_string());
        Ok(Binary { path, identity })
    }

    fn identify(&self, path: &Path) -> Result<EngineIdentity> {
        let mut command = Command::new(path);
        command.arg("version").current_dir(self.directory).env_clear().envs(self.environment).stdin(Stdio::null());
        let output = command.output().map_err(|error| unusable(path, &error.to_string()))?;
        let text = String::from_utf8_lossy(&output.stdout);
        let found = text.lines().find_map(|line| match line.trim().split_once(" v")? {
            (name @ ("OpenTofu" | "Terraform"), version) => Some((name.to_lowercase(), version.to_owned())),
            _ => None,
        });
        let (name, version) = found.ok_or_else(|| {
            let said = shorten(String::from_utf8_lossy(&output.stderr).trim(), 500);
            let said = if said.is_empty() { said } else { format!(", and says {said:?}") };
            unusable(path, &format!("its `version` names neither OpenTofu nor Terraform{said}"))
        })?;
        Ok(EngineIdentity { name, version, sha256: sha256_of_reader(fs_err::File::open(path)?)? })
    }
}

impl Binary {
    pub(crate) fn can(&self, capability: Capability) -> bool {
        self.identity.release().can(capability)
    }
}

fn unusable(path: &Path, cause: &str) -> EngineError {
    EngineError::Unusable { path: path.display().to_string(), cause: cause.to_owned() }
}
