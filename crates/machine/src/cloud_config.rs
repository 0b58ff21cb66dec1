//! A cloud-init document. cloud-init writes its files, then installs its packages, then runs its commands.

use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::failure::{Failure, Result};

const LARGEST_FILE: usize = 256 << 10;

#[derive(Default)]
pub struct CloudConfig {
    packages: Vec<(String, Option<String>)>,
    commands: Vec<Vec<String>>,
    files: Vec<WrittenFile>,
    /// Directories whose commands depend on their not being there yet.
    tested_for_absence: Vec<String>,
}

struct WrittenFile {
    path: String,
    base64: String,
    mode: u32,
}

pub fn argv<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

impl CloudConfig {
    pub fn install(&mut self, name: &str, version: Option<&str>) {
        self.packages.push((name.to_owned(), version.map(str::to_owned)));
    }

    pub fn run(&mut self, command: Vec<String>) {
        self.commands.push(command);
    }

    pub fn run_once(&mut self, command: Vec<String>) {
        if !self.commands.contains(&command) {
            self.run(command);
        }
    }

    pub fn make_parent(&mut self, path: &str) {
        if let Some(parent) = Path::new(path).parent().and_then(Path::to_str).filter(|parent| *parent != "/") {
            self.run_once(argv(["mkdir", "-p", "-m", "0755", parent]));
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
        self.files.push(WrittenFile { path: path.to_owned(), base64: BASE64_STANDARD.encode(contents), mode });
        Ok(())
    }
}

impl fmt::Display for CloudConfig {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "#cloud-config\npackage_update: {}", !self.packages.is_empty())?;
        let package = |(name, version): &(String, Option<String>)| match version {
            Some(version) => list(&argv([name, version])),
            None => quoted(name),
        };
        let file = |WrittenFile { path, base64, mode }: &WrittenFile| {
            let (path, rest) = (quoted(path), "encoding: b64\n  owner: \"root:root\"");
            format!("path: {path}\n  content: \"{base64}\"\n  {rest}\n  permissions: \"{mode:04o}\"")
        };
        let sections = [
            ("packages", Vec::from_iter(self.packages.iter().map(package))),
            ("runcmd", self.commands.iter().map(|command| list(command)).collect()),
            ("write_files", self.files.iter().map(file).collect()),
        ];
        for (key, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            writeln!(out, "{key}:\n- {}", items.join("\n- "))?;
        }
        Ok(())
    }
}

fn list(words: &[String]) -> String {
    format!("[{}]", Vec::from_iter(words.iter().map(|word| quoted(word))).join(", "))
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
