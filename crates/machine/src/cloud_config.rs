//! A cloud-init document. cloud-init writes its files, then installs its packages, then runs its commands.

use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Failure, Result};

const LARGEST_FILE: usize = 256 << 10;

#[derive(Default)]
pub struct CloudConfig {
    // The items of the three sections, in YAML.
    packages: Vec<String>,
    commands: Vec<String>,
    files: Vec<String>,
    /// Directories whose commands depend on their not being there yet.
    tested_for_absence: Vec<String>,
}

impl CloudConfig {
    pub fn install(&mut self, name: &str, version: Option<&str>) {
        self.packages.push(version.map_or_else(|| quoted(name), |version| list(&[name, version])));
    }

    pub fn run(&mut self, command: &[impl AsRef<str>]) {
        self.commands.push(list(command));
    }

    pub fn run_once(&mut self, command: &[&str]) {
        if !self.commands.contains(&list(command)) {
            self.run(command);
        }
    }

    pub fn make_parent(&mut self, path: &str) {
        if let Some(parent) = Path::new(path).parent().and_then(Path::to_str).filter(|parent| *parent != "/") {
            self.run_once(&["mkdir", "-p", "-m", "0755", parent]);
        }
    }

    pub fn forbid_writing_in(&mut self, directory: &str) {
        self.tested_for_absence.push(directory.to_owned());
    }

    pub fn write(&mut self, path: &str, contents: &str, mode: u32) -> Result<()> {
        if let Some(directory) = self.tested_for_absence.iter().find(|above| Path::new(path).starts_with(above)) {
            return Err(Failure::Refused(format!(
                "cloud-init would make {directory} for this file, and then find that it exists; \
                 remove that directory's `if_not_exists`"
            )));
        }
        if contents.len() > LARGEST_FILE {
            return Err(Failure::Refused(format!(
                "a file in a cloud-init document is limited to {} KiB; serve it from a URL, with `source` and `hash`",
                LARGEST_FILE >> 10
            )));
        }
        let (path, base64) = (quoted(path), BASE64_STANDARD.encode(contents));
        let rest = "encoding: b64\n  owner: \"root:root\"";
        self.files.push(format!("path: {path}\n  content: \"{base64}\"\n  {rest}\n  permissions: \"{mode:04o}\""));
        Ok(())
    }
}

impl fmt::Display for CloudConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "#cloud-config\npackage_update: {}", !self.packages.is_empty())?;
        let sections = [("packages", &self.packages), ("runcmd", &self.commands), ("write_files", &self.files)];
        for (key, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            writeln!(out, "{key}:\n- {}", items.join("\n- "))?;
        }
        Ok(())
    }
}

/// One command that needs a shell, for a condition or to stop at a failure.
///
/// A user's text reaches the shell only as a positional parameter, so none of it is ever read as code.
#[derive(Default)]
pub struct Script {
    lines: Vec<String>,
    words: Vec<String>,
}

impl Script {
    /// What to write in a line to mean `text`.
    pub fn word(&mut self, text: &str) -> String {
        let at = self.words.iter().position(|word| word == text).unwrap_or_else(|| {
            self.words.push(text.to_owned());
            self.words.len() - 1
        });
        if at < 9 { format!("\"${}\"", at + 1) } else { format!("\"${{{}}}\"", at + 1) }
    }

    pub fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    pub fn command(&mut self, argv: &[String]) {
        let line = Vec::from_iter(argv.iter().map(|text| self.word(text))).join(" ");
        self.line(line);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn into_argv(self) -> Vec<String> {
        let shell = ["sh".to_owned(), "-ec".to_owned(), self.lines.join("; "), "furrow".to_owned()];
        shell.into_iter().chain(self.words).collect()
    }
}

fn list(words: &[impl AsRef<str>]) -> String {
    format!("[{}]", Vec::from_iter(words.iter().map(|word| quoted(word.as_ref()))).join(", "))
}

/// Always quoted, because cloud-init reads YAML 1.1, where `no` and `1:30` are not text. Always ASCII, because user
/// data passes through programs that disagree about encodings.
fn quoted(text: &str) -> String {
    let spell = |character| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(spell)))
}
