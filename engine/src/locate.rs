//! Finds the engine and tells exactly which one it is.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use furrow_shared::digest::{sha256, sha256_of_reader};
use furrow_shared::run::EngineIdentity;

use crate::{EngineError, Result, environment};

#[derive(Clone, Debug)]
pub struct Binary {
    pub path: PathBuf,
    pub identity: EngineIdentity,
}

/// `FURROW_ENGINE`, else `tofu`, else `terraform`. What is learned of a file is remembered in `memory`.
pub fn locate(memory: &Path) -> Result<Binary> {
    let path = match std::env::var_os("FURROW_ENGINE").filter(|named| !named.is_empty()) {
        Some(named) => which::which(&named).map_err(|_| unusable(named.as_ref(), "there is no such executable"))?,
        None => which::which("tofu").or_else(|_| which::which("terraform")).map_err(|_| EngineError::NotFound)?,
    };
    Binary::at(std::path::absolute(path)?, memory)
}

impl Binary {
    pub fn at(path: PathBuf, memory: &Path) -> Result<Self> {
        let file = fs_err::metadata(&path)?;
        // The change time moves on any write, and cannot be set back.
        let stamp = format!("{} {} {} {}.{}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec());
        let note = memory.join(format!("engine-{}.json", &sha256(stamp.as_bytes())[..16]));
        if let Some(identity) = std::fs::read(&note).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            return Ok(Self { path, identity });
        }
        let identity = identify(&path)?;
        // A version manager's shim is small, and stays the same while the engine behind it changes.
        if file.len() > 16 << 20 {
            let _ = std::fs::write(note, serde_json::json!(identity).to_string());
        }
        Ok(Self { path, identity })
    }

    /// Older engines report `init` only as text.
    pub(crate) fn has_json_init(&self) -> bool {
        self.identity.numbers() >= if self.identity.name == "opentofu" { [1, 7, 0] } else { [1, 9, 0] }
    }
}

fn identify(path: &Path) -> Result<EngineIdentity> {
    let mut command = Command::new(path);
    let output = command.arg("version").env_clear().envs(environment::inherited()).stdin(Stdio::null()).output();
    let output = output.map_err(|error| unusable(path, &error.to_string()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let found = text.lines().find_map(|line| match line.trim().split_once(" v")? {
        (name @ ("OpenTofu" | "Terraform"), version) => Some((name.to_lowercase(), version.to_owned())),
        _ => None,
    });
    let (name, version) = found.ok_or_else(|| unusable(path, "its `version` names neither OpenTofu nor Terraform"))?;
    Ok(EngineIdentity { name, version, sha256: sha256_of_reader(fs_err::File::open(path)?)? })
}

fn unusable(path: &Path, cause: &str) -> EngineError {
    EngineError::Unusable { path: path.display().to_string(), cause: cause.to_owned() }
}
