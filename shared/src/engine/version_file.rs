//! The files by which version managers choose an engine.

use super::{ENGINES, EngineChoice};
use crate::refusal::Refusal;
use crate::text;

/// Each with the engine that it is for, unless its lines say.
const FILES: [(&str, Option<&str>); 3] =
    [(".opentofu-version", Some("opentofu")), (".terraform-version", Some("terraform")), (".tool-versions", None)];

const WORDS: [&str; 7] =
    ["latest", "latest-stable", "latest-pre", "latest-allowed", "min-required", "min-allowed", "system"];

/// What one file asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    pub file: &'static str,
    pub name: &'static str,
    /// A whole version, its first numbers, a constraint, or a manager's own word such as `latest`.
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
        format!("{}@{}", self.name, self.version.trim_start_matches(['=', ' '])).parse().ok()
    }

    /// The same file, as if it named just that release.
    pub fn settled_on(self, engine: &EngineChoice) -> Self {
        let name = ENGINES.into_iter().map(|(name, _)| name).find(|name| *name == engine.name).unwrap_or(self.name);
        Self { name, version: engine.version.clone(), ..self }
    }

    /// A word such as `latest` is left to the manager: any version of that engine meets it here.
    pub fn is_met_by(&self, engine: &EngineChoice) -> bool {
        let is_met =
            |version: semver::Version| self.version.split(',').all(|term| meets(&version, term.trim()) == Some(true));
        self.name == engine.name
            && match self.version.split_once(':') {
                Some(("latest", pattern)) => {
                    regex_lite::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&engine.version))
                }
                _ => WORDS.contains(&self.version.as_str()) || engine.version.parse().is_ok_and(is_met),
            }
    }
}

/// One term of a constraint, as `required_version` has it. First numbers alone are met by their own releases.
fn meets(version: &semver::Version, term: &str) -> Option<bool> {
    let (sign, bound) = term.split_at(term.find(|next: char| next.is_alphanumeric())?);
    let bound = bound.trim_start_matches('v').trim_end_matches(".x");
    let dots = bound.matches('.').count();
    let whole: semver::Version = format!("{bound}{}", ".0".repeat(2usize.saturating_sub(dots))).parse().ok()?;
    let shares = |count: usize| {
        [version.major, version.minor, version.patch][..count.min(3)]
            == [whole.major, whole.minor, whole.patch][..count.min(3)]
    };
    Some(match sign.trim() {
        "" => shares(dots + 1) && (dots < 2 || *version == whole),
        "=" => *version == whole,
        "!=" => *version != whole,
        ">" => *version > whole,
        ">=" => *version >= whole,
        "<" => *version < whole,
        "<=" => *version <= whole,
        "~>" => *version >= whole && shares(dots),
        _ => return None,
    })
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
    fn a_pin_is_met_by_its_own_releases_only() {
        let engines = ["terraform@1.1.9", "terraform@1.9.8", "terraform@1.15.5", "opentofu@1.1.9"];
        for (version, expected) in [
            ("1.1", "1.1.9"),
            ("v1.9.x", "1.9.8"),
            ("= 1.9.8", "1.9.8"),
            ("~> 1.9.0", "1.9.8"),
            ("~>1.9", "1.9.8 1.15.5"),
            (">= 1.1, < 1.10, != 1.1.9", "1.9.8"),
            ("latest:^1.9", "1.9.8"),
            ("latest", "1.1.9 1.9.8 1.15.5"),
            ("garbage", ""),
        ] {
            let pin = Pin { file: "", name: "terraform", version: version.into() };
            let met = engines.iter().filter(|engine| pin.is_met_by(&engine.parse().unwrap()));
            assert_eq!(Vec::from_iter(met.map(|engine| engine.trim_start_matches("terraform@"))).join(" "), expected);
        }
    }
}
