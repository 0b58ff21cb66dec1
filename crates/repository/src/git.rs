//! Asks git about the user's checkout, and changes nothing there.

use furrow_source::git::local;

use crate::error::{Error, Result};
use crate::listing::{absolute, upwards};

pub(crate) struct Checkout {
    pub root: String,
}

impl Checkout {
    pub(crate) fn around(folder: &str) -> Option<Self> {
        upwards(folder)
            .last()
            .filter(|root| absolute(root).join(".git").exists())
            .map(|root| Self { root: root.into() })
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut git = local(&self.root);
        git.arg("--no-optional-locks").args(arguments);
        git
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = self.command(arguments).output();
        let output = output.map_err(|error| Error::invalid(format!("cannot run git: {error}; install it")))?;
        match output.status.success() {
            true => Ok(output.stdout),
            false => Err(Error::invalid(format!("git failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
        }
    }

    /// Nothing if git fails, or has nothing to say.
    pub(crate) fn text(&self, arguments: &[&str]) -> Option<String> {
        Some(String::from_utf8_lossy(&self.run(arguments).ok()?).trim().to_owned()).filter(|text| !text.is_empty())
    }
}
