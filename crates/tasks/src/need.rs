//! What a plan needs of the secret store: the version that it saw, and the one that its apply is to make.
//!
//! HCL reads a value from a file, by a path that comes out of the task's `terraform_data`. While a new version is due
//! that path is unknown, so the engine reads the file only at apply.

use furrow_shared::Timestamp;
use furrow_shared::model::{Hidden, Made, Material, Profile, Vault};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Error;
use crate::block::{Block, text};
use crate::certificate::{self, AUTHORITY};
use crate::task::Scene;
const SECRET_LENGTH: usize = 32;

/// It is kept in a plan's snapshot, so a change of its fields needs defaults.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Need {
    /// Such as `keypair.api`.
    pub task: String,
    pub address: String,
    seen: Option<u64>,
    /// The serial of the version to make.
    due: Option<u64>,
    /// Absent for a secret.
    profile: Option<Profile>,
}

impl Need {
    /// `reason` says why a new version is due, if one is.
    pub(crate) fn block(scene: &Scene<'_>, profile: Option<Profile>, reason: Option<&str>) -> Block {
        let (ground, task) = (scene.ground, scene.task.key());
        let seen = ground.vault.current(&task).map(|(serial, _)| serial);
        let reason = reason.filter(|_| !ground.is_destroying);
        if let Some(reason) = reason {
            scene.note(format!("the apply will make it, because {reason}"));
        }
        let due = reason.map(|_| serial_after(seen, ground.now));
        let mut input = json!({"folder": folder(&task), "serial": due.or(seen).unwrap_or(0).to_string()});
        if let Some(Profile { subject, usages, alternate_names }) = &profile {
            let subject = Vec::from_iter(subject.iter().map(|(key, value)| format!("{key}={value}")));
            for (name, parts) in [("subject", &subject), ("type", usages), ("alternate_names", alternate_names)] {
                input[name] = text(&parts.join(","));
            }
        }
        let need = Self { task, address: scene.task.address().unwrap_or_default(), seen, due, profile };
        Block { need: Some(need), ..Block::default() }.set("input", input)
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    /// Whether the store still has what the plan saw.
    pub fn holds_in(&self, vault: &Vault) -> bool {
        vault.current(&self.task).map(|(serial, _)| serial) == self.seen
    }

    /// Makes what is due and adds it to `vault`. Returns each new version, to be stored in that order.
    pub fn make(&self, vault: &mut Vault, now: Timestamp) -> Result<Vec<(String, u64, Made)>, Error> {
        let Some(serial) = self.due else { return Ok(Vec::new()) };
        let failed = |cause: certificate::Fault| Error::Making { task: self.task.clone(), cause: cause.to_string() };
        let mut made = Vec::new();
        let value = match &self.profile {
            None => Made::Secret(random_text().map_err(|cause| failed(cause.into()))?),
            Some(profile) => {
                let authority = match certificate::authority_in(vault, now) {
                    Some(authority) => authority.clone(),
                    None => {
                        let serial = serial_after(vault.current(AUTHORITY).map(|(serial, _)| serial), now);
                        let authority = certificate::new_authority(serial, now).map_err(failed)?;
                        made.push((AUTHORITY.to_owned(), serial, Made::Keypair(authority.clone())));
                        authority
                    }
                };
                Made::Keypair(certificate::issue(profile, serial, &authority, now).map_err(failed)?)
            }
        };
        made.push((self.task.clone(), serial, value));
        made.iter().for_each(|(task, serial, value)| vault.insert(task, *serial, value.clone()));
        Ok(made)
    }
}

pub(crate) fn folder(task: &str) -> String {
    format!(".furrow-tasks/{task}")
}

/// Serials grow with time, and never go back with a clock.
fn serial_after(seen: Option<u64>, now: Timestamp) -> u64 {
    now.as_microsecond().unsigned_abs().max(seen.map_or(0, |seen| seen + 1))
}

fn random_text() -> Result<Hidden, getrandom::Error> {
    let mut text = String::new();
    while text.len() < SECRET_LENGTH {
        let mut bytes = [0; 256];
        getrandom::fill(&mut bytes)?;
        // Passing over the other bytes keeps all 62 characters equally likely.
        text.extend(bytes.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from));
    }
    text.truncate(SECRET_LENGTH);
    Ok(Hidden(text))
}

/// The files that HCL reads, by their paths in the configuration directory. One is empty until its value is made.
pub fn material_files<'a>(needs: &[Need], vault: &'a Vault) -> Vec<(String, &'a str)> {
    let mut files = Vec::new();
    for Need { task, profile, .. } in needs {
        let parts: &[&str] = if profile.is_some() { &["certificate", "private_key", "authority"] } else { &["value"] };
        for part in parts {
            let material = if profile.is_some() { format!("{task}.{part}").parse() } else { task.parse::<Material>() };
            let value = material.ok().and_then(|material| vault.get(&material));
            files.push((format!("{}/{part}", folder(task)), value.unwrap_or_default()));
        }
    }
    files
}
