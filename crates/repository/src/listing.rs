//! Finds the project file, and matches its entries against folder names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use furrow_shared::limits::MIB;
use furrow_shared::model::WorkspaceName;
use furrow_shared::specs::project::{self, Entry, Pattern, Segment, Words};
use furrow_source::{Files, PARAMETER_FILES, is_plannable, paths};

use crate::error::{Error, Result};

const MOST_WORKSPACES: usize = 10_000;
/// Of all the names that the entries' words are tried on.
const MOST_NAMES: usize = 1_000_000;
const FILLED_BYTES: usize = 128 * MIB as usize;

#[derive(Clone, Debug)]
pub(crate) struct ProjectFile {
    pub root: String,
    pub name: &'static str,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    pub entry: Entry,
    pub line: usize,
    /// Its directory, once links are followed.
    pub folder: String,
}

/// Where `path` is on the disk, once links are followed.
pub(crate) fn locate(path: &Path) -> Result<String> {
    let real = fs_err::canonicalize(path)?;
    let text = real.to_str().ok_or_else(|| Error::invalid(format!("{} is not UTF-8; rename it", real.display())))?;
    Ok(text.trim_start_matches('/').to_owned())
}

pub(crate) fn absolute(path: &str) -> PathBuf {
    Path::new("/").join(path)
}

/// The folder itself, and each above it up to the root of its git checkout.
pub(crate) fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| {
        let is_last = folder.is_empty() || absolute(folder).join(".git").exists();
        (!is_last).then(|| paths::split(folder).0)
    })
}

pub(crate) fn holds_configuration(files: &Files, folder: &str) -> bool {
    files.list(folder).iter().any(|name| is_plannable(name))
}

impl ProjectFile {
    pub(crate) fn nearest(start: &Path) -> Result<Option<Self>> {
        Ok(upwards(&locate(start)?).find_map(|folder| Self::in_folder(&Files::default(), folder)))
    }

    pub(crate) fn in_folder(files: &Files, root: &str) -> Option<Self> {
        PARAMETER_FILES.into_iter().find_map(|name| {
            let bytes = files.read(root, name).filter(|bytes| project::is_project_file(bytes))?;
            Some(Self { root: root.to_owned(), name, bytes })
        })
    }

    pub(crate) fn error(&self, line: usize, cause: impl std::fmt::Display) -> Error {
        Error::in_file(self.name, format!("line {line}: {cause}"))
    }

    pub(crate) fn list(&self, files: &Files) -> Result<BTreeMap<WorkspaceName, Listed>> {
        let (mut all, mut names, mut weight) = (BTreeMap::<_, Listed>::new(), 0, 0usize);
        for pattern in project::parse(&self.bytes).map_err(|error| Error::in_file(self.name, error))? {
            let (line, typed) = (pattern.line, &pattern.directory);
            for (folder, words) in self.matches(files, &pattern, &mut names)? {
                let Some(shown) = paths::below(&self.root, &folder) else {
                    return Err(self.error(line, format!("a link takes `{typed}` out of the repository; move it in")));
                };
                weight += pattern.weight;
                if all.len() == MOST_WORKSPACES || weight > FILLED_BYTES {
                    let limits = format!("{MOST_WORKSPACES} workspaces, or {} MiB of entries", FILLED_BYTES >> 20);
                    return Err(self.error(line, format!("the file passes the limit of {limits}; split the project")));
                }
                let which = if words.is_empty() { String::new() } else { format!(" (for `{shown}`)") };
                let entry =
                    pattern.fill(&words).map_err(|error| Error::in_file(self.name, format!("{error}{which}")))?;
                if let Some(other) = all.get(&entry.name) {
                    let (name, first) = (&entry.name, paths::relative(&self.root, &other.folder));
                    let taken = format!("`{name}`{which} is already the name of `{first}` on line {}", other.line);
                    return Err(self.error(line, format!("{taken}; give each workspace its own name")));
                }
                all.insert(entry.name.clone(), Listed { entry, line, folder });
            }
        }
        Ok(all)
    }

    fn matches(&self, files: &Files, pattern: &Pattern, names: &mut usize) -> Result<Vec<(String, Words)>> {
        let mut found = vec![(self.root.clone(), Words::new())];
        for segment in &pattern.segments {
            for (folder, words) in std::mem::take(&mut found) {
                let Segment::Word { before, word, after } = segment else {
                    if let Segment::Plain(name) = segment {
                        found.extend(files.folder(&folder, name).map(|folder| (folder, words)));
                    }
                    continue;
                };
                for name in files.list(&folder) {
                    *names += 1;
                    if *names > MOST_NAMES {
                        let cause =
                            format!("the entries search over {MOST_NAMES} names; use fewer words in `directory`");
                        return Err(self.error(pattern.line, cause));
                    }
                    let text = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
                    if let Some(text) = text.filter(|text| !text.is_empty() && !name.starts_with('.'))
                        && words.get(word).is_none_or(|earlier| earlier == text)
                        && let Some(folder) = files.folder(&folder, &name)
                    {
                        let mut words = words.clone();
                        words.insert(word.clone(), text.to_owned());
                        found.push((folder, words));
                    }
                }
            }
        }
        let has_words = pattern.segments.iter().any(|segment| matches!(segment, Segment::Word { .. }));
        let problem = match (has_words, found.is_empty()) {
            (true, _) => "matches no folder that holds a configuration",
            (false, true) => "does not exist",
            (false, false) => "holds no configuration",
        };
        found.retain(|(folder, _)| holds_configuration(files, folder));
        if found.is_empty() {
            let advice = "give it from this file's folder, or remove the entry";
            return Err(self.error(pattern.line, format!("the directory `{}` {problem}; {advice}", pattern.directory)));
        }
        Ok(found)
    }
}
