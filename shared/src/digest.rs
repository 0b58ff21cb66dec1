//! SHA-256 in the one spelling that furrow stores: lower-case hex.

use std::io::{self, Read};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A key for digests that readers see. A plain digest would confirm a guess at what it is of.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DigestKey(pub String);

impl DigestKey {
    /// A runner gets only its workspace's, which tells nothing of the home's or of another's.
    pub fn of_workspace(&self, name: &str) -> Self {
        Self(self.digest("workspace", name))
    }

    /// `purpose` keeps the digests of one kind from telling anything about those of another.
    pub fn digest(&self, purpose: &str, text: &str) -> String {
        // HMAC takes a key of any length.
        let Ok(mac) = Hmac::<Sha256>::new_from_slice(self.0.as_bytes()) else { return String::new() };
        hex::encode(mac.chain_update(purpose).chain_update([0]).chain_update(text).finalize().into_bytes())
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn is_sha256(text: &str) -> bool {
    text.len() == 64 && is_hex(text)
}

pub(crate) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub fn sha256_of_reader(mut reader: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&buffer[..length]),
        }
    }
}
