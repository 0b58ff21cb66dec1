//! Unit files: their names, their places, and the files that they depend on.

use std::path::Path;

use crate::{Result, Root};

const ADMINISTRATORS: &str = "/etc/systemd/system";
const WRITTEN_IN: &str = "/lib/systemd/system";
/// In systemd's order of precedence.
const FOUND_IN: [&str; 3] = [ADMINISTRATORS, WRITTEN_IN, "/usr/lib/systemd/system"];
const TYPES: [&str; 9] = ["service", "socket", "timer", "path", "mount", "automount", "swap", "target", "slice"];

/// Like systemctl, this takes a name with no type for a service.
fn file_name(name: &str) -> String {
    let has_type = name.rsplit_once('.').is_some_and(|(_, ending)| TYPES.contains(&ending));
    if has_type { name.to_owned() } else { format!("{name}.service") }
}

pub fn path(name: &str) -> String {
    format!("{WRITTEN_IN}/{}", file_name(name))
}

/// Another file, which systemd prefers to the one at [`path`].
pub fn overriding(root: &Root, name: &str) -> Result<Option<String>> {
    let other = format!("{ADMINISTRATORS}/{}", file_name(name));
    let place = root.follow(&other)?;
    Ok((place.is_file() && place != root.follow(path(name))?).then_some(other))
}

pub fn is_drop_in(path: &Path, name: &str) -> bool {
    let folder = format!("{}.d", file_name(name));
    FOUND_IN.iter().any(|directory| path.starts_with(Path::new(directory).join(&folder)))
}

pub fn installed(root: &Root, name: &str) -> Result<Option<String>> {
    for directory in FOUND_IN {
        let place = root.follow(format!("{directory}/{}", file_name(name)))?;
        if place.is_file() {
            return Ok(Some(String::from_utf8_lossy(&fs_err::read(place)?).into_owned()));
        }
    }
    Ok(None)
}

/// Each environment file, and the program of each `ExecStart`.
pub fn dependencies(definition: &str) -> Vec<String> {
    let dependency = |line: &str| {
        let (key, value) = line.split_once('=')?;
        match (key.trim(), value.trim()) {
            ("EnvironmentFile", file) => Some(file.trim_start_matches('-').to_owned()),
            ("ExecStart", command) => {
                let first = shlex::Shlex::new(command).next()?;
                Some(first.trim_start_matches(['-', '@', '+', '!', ':']).to_owned())
            }
            _ => None,
        }
    };
    definition.replace("\\\n", " ").lines().filter_map(dependency).filter(|path| path.starts_with('/')).collect()
}
