//! What an object in the uploads bucket asks for.

use crate::Timestamp;
use crate::model::{ReleaseName, WorkspaceName};
use crate::refusal::Refusal;

/// Archives under this prefix of the uploads bucket start nothing, and requests may name no others.
pub const SOURCES_PREFIX: &str = "_sources/";
const REQUEST_ENDING: &str = ".request.json";
const ENDINGS: [&str; 5] = [".tar.gz", ".tgz", ".tar", ".zip", REQUEST_ENDING];

/// Word that an object was created.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// Already decoded.
    pub key: String,
    pub version: Option<String>,
    pub at: Timestamp,
    pub uploader: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Upload {
    pub workspace: WorkspaceName,
    pub release: ReleaseName,
    /// It names its source instead of holding it.
    pub is_request: bool,
}

impl Notice {
    /// Nothing for folders, and for what is only kept for requests to name.
    pub fn upload(&self) -> Result<Option<Upload>, Refusal> {
        if self.key.starts_with(SOURCES_PREFIX) || self.key.ends_with('/') {
            return Ok(None);
        }
        let misnamed = || {
            Refusal::invalid("name an upload WORKSPACE/RELEASE, ending in .tar.gz, .tgz, .tar, .zip or .request.json")
        };
        let (workspace, file) = self.key.split_once('/').ok_or_else(misnamed)?;
        let ending = ENDINGS.iter().find(|ending| file.to_ascii_lowercase().ends_with(*ending)).ok_or_else(misnamed)?;
        let release = file[..file.len() - ending.len()].parse()?;
        Ok(Some(Upload { workspace: workspace.parse()?, release, is_request: *ending == REQUEST_ENDING }))
    }

    /// The same for each delivery of one upload, and different for another upload of the same key.
    pub fn identity(&self) -> String {
        format!("{}@{}", self.key, self.version.clone().unwrap_or_else(|| self.at.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upload(key: &str) -> Result<Option<Upload>, Refusal> {
        Notice { key: key.into(), version: None, at: Timestamp::UNIX_EPOCH, uploader: String::new() }.upload()
    }

    #[test]
    fn a_key_names_a_workspace_and_a_release() {
        assert_eq!(upload("prod/v1.2.TAR.GZ").unwrap().unwrap().release.as_str(), "v1.2");
        assert_eq!(upload("_sources/a.zip"), Ok(None));
        assert_eq!(upload("prod/"), Ok(None));
        for bad in ["a.zip", "prod/a.txt", "Prod/a.zip", "prod/x/a.zip", "prod/.zip"] {
            assert!(upload(bad).is_err(), "{bad}");
        }
    }
}
