//! Secrets as files that only their owner can read.

use std::path::PathBuf;

use async_trait::async_trait;
use furrow_shared::digest::sha256;

use super::blocking;
use super::files::{copy_atomically, unless_absent};
use crate::{Result, Secrets};

pub struct SecretFiles(pub PathBuf);

impl SecretFiles {
    /// By digest, because some file systems would take `token` and `TOKEN` for one name.
    fn file(&self, path: &str) -> PathBuf {
        self.0.join(sha256(path.as_bytes()))
    }
}

#[async_trait]
impl Secrets for SecretFiles {
    async fn get(&self, path: &str) -> Result<Option<String>> {
        let file = self.file(path);
        blocking(format!("read the secret {path}"), move || unless_absent(fs_err::read_to_string(file))).await
    }

    async fn put(&self, path: &str, value: &str) -> Result<()> {
        let (file, value) = (self.file(path), value.to_owned());
        blocking(format!("write the secret {path}"), move || copy_atomically(value.as_bytes(), &file)).await
    }

    async fn delete(&self, path: &str) -> Result<()> {
        let file = self.file(path);
        blocking(format!("delete the secret {path}"), move || unless_absent(fs_err::remove_file(file)).map(drop)).await
    }
}
