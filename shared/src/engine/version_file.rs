//! The files by which version managers choose an engine.

use super::{ENGINES, EngineChoice};
use crate::refusal::Refusal;
use crate::text;

/// Each with the engine that it is for, unless its lines say.
const FILES: [(&str, Option<&str>); 3] =
    [(".opentofu-version", Some("opentofu")), (".terraform-version", Some("terraform")), (".tool-versions", None)];

/// What one file asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub file: &'static str,
    pub name: &'static str,
    /// A whole version, its first numbers, or a manager's own word such as `latest`.
    pub version: String,
}

impl Pin {
    /// Those of one folder, whose files `read` gives by name.
    pub fn all_in(read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Vec<Self>, Refusal> {
        let mut pins = Vec::new();
        for (file, engine) in FILES {
            let Some(bytes) = read(file) else { continue };
            let text = text::decode(&bytes).map_err(|error| Refusal::invalid(format!("{file}: {error}")))?;
            let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
            let named = lines.filter(|line| !line.is_empty()).filter_map(|line| {
                let mut words = line.split_whitespace();
                match (engine, words.next()?) {
                    (Some(name), _) => Some((name, line)),
                    (None, "terraform") => Some(("terraform", words.next()?)),
                    (None, "opentofu" | "tofu") => Some(("opentofu", words.next()?)),
                    _ => None,
                }
            });
            let pin = |(name, version): (_, &str)| Self { file, name, version: version.chars().take(64).collect() };
            pins.extend(named.take(if engine.is_some() { 1 } else { 2 }).map(pin));
        }
        Ok(pins)
    }

    /// Nothing unless it names one release, which is all that furrow can download.
    pub fn exact(&self) -> Option<EngineChoice> {
        format!("{}@{}", self.name, self.version).parse().ok()
    }

    /// The same file, as if it named just that release.
    pub fn settled_on(self, engine: &EngineChoice) -> Self {
        let name = ENGINES.into_iter().map(|(name, _)| name).find(|name| *name == engine.name).unwrap_or(self.name);
        Self { name, version: engine.version.clone(), ..self }
    }

    /// A manager's own word, or a constraint, is left to the manager: any version of that engine meets it here.
    pub fn is_met_by(&self, engine: &EngineChoice) -> bool {
        let version = self.version.trim_start_matches('v');
        match self.exact() {
            Some(exact) => exact == *engine,
            None if version.starts_with(|first: char| first.is_ascii_digit()) => {
                self.name == engine.name && engine.version.starts_with(&format!("{}.", version.trim_end_matches(".x")))
            }
            None => self.name == engine.name,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pins(file: &str, text: &str) -> Vec<String> {
        let pins = Pin::all_in(|name| (name == file).then(|| text.into())).unwrap();
        pins.iter().map(|pin| pin.exact().map_or(format!("any {}", pin.name), |exact| exact.to_string())).collect()
    }

    #[test]
    fn each_file_is_read_as_people_save_it() {
        assert_eq!(pins(".terraform-version", "\u{feff}# ours\r\n\r\n v1.9.8 \r\n"), ["terraform@1.9.8"]);
        assert_eq!(pins(".opentofu-version", "latest-allowed"), ["any opentofu"]);
        assert_eq!(pins(".opentofu-version", "\n"), [""; 0]);
        let tools = "terraform-docs 0.1.0\nnodejs 20.1.0\nterraform\t1.5.7 1.4.0 # old\nopentofu 1.9.1\n";
        assert_eq!(pins(".tool-versions", tools), ["terraform@1.5.7", "opentofu@1.9.1"]);
    }

    #[test]
    fn first_numbers_are_met_by_their_own_releases_only() {
        let pin = Pin { file: "", name: "terraform", version: "1.1".into() };
        let is_met = |engine: &str| pin.is_met_by(&engine.parse().unwrap());
        assert!(is_met("terraform@1.1.9") && !is_met("terraform@1.15.5") && !is_met("opentofu@1.1.9"));
    }
}
