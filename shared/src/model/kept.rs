//! Files that an apply wrote in its directory, which would otherwise go with the worker's disk.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::limits::MIB;

/// What one apply may leave, and what is carried from run to run.
pub const KEPT_BYTES: u64 = 64 * MIB;
pub const KEPT_FILES: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct KeptFile {
    /// From the configuration directory. It may start with `..`.
    pub path: String,
    pub mode: u32,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub content: Vec<u8>,
    /// Of the file that the release had at this path. A later release with another is the user's edit, and wins.
    pub source_sha256: Option<String>,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
