//! The engines: their releases, what each can do, and what they print and store.

mod capabilities;
pub mod phrases;
pub mod place;
pub mod plan;
pub mod tfstate;
mod version_file;

use std::str::FromStr;

use derive_more::Display;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::capabilities::{Capability, ENGINES};
pub use self::version_file::Pin;

/// One exact release, such as `opentofu@1.11.5` or `terraform@1.9.8`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{name}@{version}")]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^(opentofu|tofu|terraform)@v?[0-9]{1,5}\.[0-9]{1,5}\.[0-9]{1,5}(-[A-Za-z0-9]{1,31})?$"))]
pub struct EngineChoice {
    /// `opentofu` or `terraform`.
    pub name: String,
    pub version: String,
}

impl FromStr for EngineChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || {
            format!(
                "expected an engine and its whole version, such as opentofu@1.11.5 or terraform@1.9.8, not {text:?}"
            )
        };
        let (name, version) = text.split_once('@').ok_or_else(expected)?;
        let name = match name.trim().to_ascii_lowercase().as_str() {
            "tofu" | "opentofu" => "opentofu",
            "terraform" => "terraform",
            _ => return Err(expected()),
        };
        let version = version.trim().trim_start_matches('v');
        let (release, suffix) = version.split_once('-').unwrap_or((version, "0"));
        let is_number = |part: &str| (1..6).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_version = release.split('.').map(is_number).eq([true; 3])
            && (1..32).contains(&suffix.len())
            && suffix.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_version { Ok(Self { name: name.to_owned(), version: version.to_owned() }) } else { Err(expected()) }
    }
}

impl TryFrom<String> for EngineChoice {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<EngineChoice> for String {
    fn from(choice: EngineChoice) -> Self {
        choice.to_string()
    }
}

/// Major, minor and patch.
pub(crate) fn numbers(version: &str) -> [u64; 3] {
    let mut parts = version.split(['.', '-', '+']).map(|part| part.parse().unwrap_or_default());
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[display("{name}@{version}")]
pub struct EngineIdentity {
    /// `opentofu` or `terraform`.
    pub name: String,
    pub version: String,
    pub sha256: String,
}

impl EngineIdentity {
    pub fn release(&self) -> EngineChoice {
        EngineChoice { name: self.name.clone(), version: self.version.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_one_exact_release() {
        assert_eq!("Tofu@v1.9.0-rc1".parse::<EngineChoice>().unwrap().to_string(), "opentofu@1.9.0-rc1");
        for wrong in ["terraform", "terraform@1.9", "terraform@latest", "pulumi@1.2.3", "terraform@1.2.3-../x"] {
            assert!(wrong.parse::<EngineChoice>().is_err(), "{wrong}");
        }
    }
}
