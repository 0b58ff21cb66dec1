//! What `secret` and `keypair` tasks make, and how other tasks and people name its parts.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `secret.NAME`, or `keypair.NAME.` and then `certificate`, `private_key` or `authority`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Material {
    Secret(String),
    Certificate(String),
    PrivateKey(String),
    /// The certificate of the authority that signed this keypair.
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

impl fmt::Display for Material {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(formatter, "secret.{name}"),
            Self::Certificate(name) => write!(formatter, "keypair.{name}.certificate"),
            Self::PrivateKey(name) => write!(formatter, "keypair.{name}.private_key"),
            Self::Authority(name) => write!(formatter, "keypair.{name}.authority"),
        }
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
