//! What `secret` and `keypair` tasks make, and how other tasks and people name its parts.

use std::collections::BTreeMap;
use std::str::FromStr;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::model::Hidden;

/// `secret.NAME`, or `keypair.NAME.` and then `certificate`, `private_key` or `authority`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^(secret\.[\w-]+|keypair\.[\w-]+\.(certificate|private_key|authority))$"))]
pub enum Material {
    #[display("secret.{_0}")]
    Secret(String),
    #[display("keypair.{_0}.certificate")]
    Certificate(String),
    #[display("keypair.{_0}.private_key")]
    PrivateKey(String),
    /// The certificate of the authority that signed this keypair.
    #[display("keypair.{_0}.authority")]
    Authority(String),
}

/// The name of a secret or keypair becomes part of a variable's name and of a stored key.
pub fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

impl Material {
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::PrivateKey(_))
    }

    /// The task that makes it, such as `keypair.api`.
    pub fn task(&self) -> String {
        match self {
            Self::Secret(name) => format!("secret.{name}"),
            Self::Certificate(name) | Self::PrivateKey(name) | Self::Authority(name) => format!("keypair.{name}"),
        }
    }
}

impl FromStr for Material {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.split('.').collect::<Vec<_>>()[..] {
            ["secret", name] if is_name(name) => Self::Secret(name.into()),
            ["keypair", name, "certificate"] if is_name(name) => Self::Certificate(name.into()),
            ["keypair", name, "private_key"] if is_name(name) => Self::PrivateKey(name.into()),
            ["keypair", name, "authority"] if is_name(name) => Self::Authority(name.into()),
            _ => return Err("write `secret.NAME`, or `keypair.NAME.` and certificate, private_key or authority".into()),
        })
    }
}

impl TryFrom<String> for Material {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Material> for String {
    fn from(material: Material) -> Self {
        material.to_string()
    }
}

/// One version of what a task made, as it is stored. A keypair is one value, so its parts always belong together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Made {
    Secret(Hidden),
    Keypair(Keypair),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Keypair {
    pub certificate: String,
    pub private_key: Hidden,
    pub authority: String,
    pub profile: Profile,
    pub expires_at: Timestamp,
}

/// What a certificate says, each part in one spelling, so that equal profiles mean equal certificates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub subject: Vec<(String, String)>,
    pub usages: Vec<String>,
    pub alternate_names: Vec<String>,
}

/// Every version of what a workspace's tasks have made, by task and serial. The highest serial is current.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Vault(BTreeMap<String, BTreeMap<u64, Made>>);

impl Vault {
    /// The name of one version in the secret store.
    pub fn stored_name(task: &str, serial: u64) -> String {
        format!("{task}.{serial}")
    }

    /// The task and serial of a stored name.
    pub fn split_name(name: &str) -> Option<(&str, u64)> {
        let (task, serial) = name.rsplit_once('.')?;
        Some((task, serial.parse().ok()?))
    }

    pub fn insert(&mut self, task: &str, serial: u64, made: Made) {
        self.0.entry(task.to_owned()).or_default().insert(serial, made);
    }

    pub fn current(&self, task: &str) -> Option<(u64, &Made)> {
        self.0.get(task)?.last_key_value().map(|(serial, made)| (*serial, made))
    }

    pub fn get(&self, material: &Material) -> Option<&str> {
        Some(match (material, self.current(&material.task())?.1) {
            (Material::Secret(_), Made::Secret(value)) => &value.0,
            (Material::Certificate(_), Made::Keypair(keypair)) => &keypair.certificate,
            (Material::PrivateKey(_), Made::Keypair(keypair)) => &keypair.private_key.0,
            (Material::Authority(_), Made::Keypair(keypair)) => &keypair.authority,
            _ => return None,
        })
    }

    /// What must be masked. An earlier version may still be in a state.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.0.values().flat_map(BTreeMap::values).map(|made| match made {
            Made::Secret(value) | Made::Keypair(Keypair { private_key: value, .. }) => value.0.clone(),
        })
    }
}
