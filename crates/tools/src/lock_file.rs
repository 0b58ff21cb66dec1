//! Reads `.terraform.lock.hcl`, and checks a provider against it in the engine's stead.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Result, Tool, ToolError};

const NAME: &str = ".terraform.lock.hcl";

#[derive(Default)]
pub(crate) struct LockFile {
    /// By the provider's address.
    pub providers: BTreeMap<String, Lock>,
}

#[derive(Default)]
pub(crate) struct Lock {
    pub version: String,
    constraints: Option<String>,
    hashes: BTreeSet<String>,
}

fn h1(digest: &str) -> String {
    format!("h1:{}", BASE64_STANDARD.encode(hex::decode(digest).unwrap_or_default()))
}

/// Words, marks and quoted texts, without the comments. The format has no expressions, and a parser of all HCL would
/// recurse as deep as a source told it to.
fn tokens(mut text: &str) -> Option<Vec<&str>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start_matches(|blank: char| blank.is_whitespace() || blank == '\u{feff}');
        let (length, is_comment) = match text.as_bytes() {
            [] => return Some(tokens),
            [b'#', ..] | [b'/', b'/', ..] => (text.find('\n').unwrap_or(text.len()), true),
            [b'/', b'*', ..] => (text[2..].find("*/")? + 4, true),
            [b'"', ..] => (text[1..].find('"')? + 2, false),
            [b'{' | b'}' | b'[' | b']' | b'=' | b',', ..] => (1, false),
            _ => (text.find(|letter: char| !letter.is_ascii_alphabetic()).filter(|length| *length > 0)?, false),
        };
        tokens.extend((!is_comment).then(|| &text[..length]));
        text = &text[length..];
    }
}

fn unquoted(token: &str) -> Option<String> {
    token.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains(['\\', '$', '%', '\n'])).map(Into::into)
}

fn parse(text: &str) -> Option<LockFile> {
    let (tokens, mut file) = (tokens(text)?, LockFile::default());
    for block in tokens.split_inclusive(|token| *token == "}") {
        let ["provider", address, "{", attributes @ .., "}"] = block else { return None };
        let (mut attributes, mut lock) = (attributes, Lock::default());
        while let [name, "=", value, rest @ ..] = attributes {
            attributes = rest;
            match (*name, *value) {
                ("version", _) => lock.version = unquoted(value)?,
                ("constraints", _) => lock.constraints = Some(unquoted(value)?),
                ("hashes", "[") => {
                    let end = rest.iter().position(|token| *token == "]")?;
                    for hash in rest[..end].iter().filter(|token| **token != ",") {
                        lock.hashes.insert(unquoted(hash)?);
                    }
                    attributes = &rest[end + 1..];
                }
                _ => return None,
            }
        }
        if !attributes.is_empty()
            || lock.version.is_empty()
            || file.providers.insert(unquoted(address)?, lock).is_some()
        {
            return None;
        }
    }
    Some(file)
}

impl LockFile {
    /// With no file, nothing is locked.
    pub fn read(configuration: &Path) -> Result<Self> {
        let text = match fs_err::read(configuration.join(NAME)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            other => other?,
        };
        parse(&String::from_utf8_lossy(&text)).ok_or_else(|| {
            ToolError::invalid(format!(
                "{NAME} is not as an engine writes it; restore it, or delete it and run `tofu providers lock` or `terraform providers lock`"
            ))
        })
    }

    /// Writes the run's copy, in which the engine finds no hashes for the providers that furrow answers for.
    pub fn write(&self, configuration: &Path, is_checked_here: impl Fn(&str) -> bool) -> Result<()> {
        let path = configuration.join(NAME);
        // It may be a link to a file that other directories share.
        let _ = std::fs::remove_file(&path);
        let mut text = String::new();
        for (address, Lock { version, constraints, hashes }) in &self.providers {
            text += &format!("provider \"{address}\" {{\n  version = \"{version}\"\n");
            text.extend(constraints.iter().map(|constraints| format!("  constraints = \"{constraints}\"\n")));
            if !hashes.is_empty() && !is_checked_here(address) {
                text += &format!("  hashes = {}\n", serde_json::json!(hashes));
            }
            text += "}\n";
        }
        if !text.is_empty() {
            fs_err::write(path, text)?;
        }
        Ok(())
    }

    pub fn hashes(&self, address: &str) -> BTreeSet<String> {
        self.providers.get(address).map(|lock| lock.hashes.clone()).unwrap_or_default()
    }

    pub fn has_digest(&self, address: &str, digest: &str) -> bool {
        self.hashes(address).contains(&h1(digest))
    }

    /// `zip_hashes` includes the hash of the package's zip, so the lock file must have every one of them.
    pub fn check(&self, tool: &Tool, digest: &str, zip_hashes: &BTreeSet<String>) -> Result<()> {
        let hashes = self.hashes(&tool.name);
        if hashes.is_empty()
            || hashes.contains(&h1(digest))
            || (!zip_hashes.is_empty() && zip_hashes.is_subset(&hashes))
        {
            return Ok(());
        }
        Err(ToolError::NotLocked(tool.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<LockFile> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(NAME), text).unwrap();
        LockFile::read(folder.path())
    }

    #[test]
    fn a_package_needs_its_own_hash_or_every_hash_that_its_zip_might_have() {
        let (tool, digest) = (Tool::for_host("h/n/t", "1.0.0"), "ab".repeat(32));
        let accepts = |locked: &[&str], zips: &[&str]| {
            let lock = read(&format!("provider \"h/n/t\" {{\n version = \"1.0.0\"\n hashes = {locked:?}\n}}")).unwrap();
            lock.check(&tool, &digest, &zips.iter().map(|hash| hash.to_string()).collect()).is_ok()
        };
        assert!(accepts(&[], &[]));
        assert!(accepts(&["h1:mac", &h1(&digest)], &[]));
        assert!(accepts(&["h1:mac", "zh:a", "zh:b"], &["zh:a", "zh:b"]));
        assert!(!accepts(&["h1:mac"], &["zh:a"]));
        assert!(!accepts(&["zh:a"], &["zh:a", "zh:b"]));
        // The engines let this one pass unchecked.
        assert!(!accepts(&["zh:a"], &[]));
    }

    #[test]
    fn comments_and_line_endings_hide_no_hash() {
        let text = "\u{feff}# \"\r\nprovider \"h/n/t\" { // }\r\n version = \"1\" /* ] */\r\n hashes = [\"h1:a//b\", # mac\r\n\"zh:c\",]\r\n}";
        assert_eq!(read(text).unwrap().hashes("h/n/t"), ["h1:a//b", "zh:c"].map(String::from).into());
    }

    #[test]
    fn a_damaged_lock_file_is_not_taken_for_an_empty_one() {
        let entry = |rest: &str| format!("provider \"h/n/t\" {{\n version = \"1\"\n {rest}\n}}\n");
        let nested = entry(&format!("hashes = {}", "[\n".repeat(100_000)));
        for text in
            ["<<<<<<< HEAD".into(), entry("hashes = \"h1:x\""), entry("hashes = [1]"), entry("").repeat(2), nested]
        {
            assert!(read(&text).is_err_and(|error| error.to_string().contains(NAME)), "{text:.80}");
        }
    }
}
