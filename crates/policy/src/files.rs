//! Reads a set from a folder.

use std::path::Path;

use furrow_shared::limits::MIB;
use furrow_shared::text;
use walkdir::WalkDir;

use crate::{Files, PolicyError, Result};

const MOST_ENTRIES: usize = 20_000;
const MOST_BYTES: u64 = 64 * MIB;
const ENDINGS: [&str; 6] = [".rego", ".json", ".yaml", ".yml", "policies.hcl", "scalr-policy.hcl"];

/// They hold other people's files.
const SKIPPED: [&str; 3] = [".git", ".terraform", ".terragrunt-cache"];

/// Its policies, data files and manifests. Of hidden folders it takes only policies, and it takes no hidden file, which
/// is an editor's. `folder` may be one file too.
pub fn read(folder: &Path) -> Result<Files> {
    let unreadable = |error: &dyn std::fmt::Display| PolicyError(error.to_string());
    let is_visible = |entry: &walkdir::DirEntry| match entry.file_name().to_string_lossy() {
        _ if entry.depth() == 0 => true,
        name if entry.file_type().is_dir() => !SKIPPED.contains(&&*name),
        name => !name.starts_with('.'),
    };
    let (mut files, mut bytes) = (Files::new(), 0);
    for (count, entry) in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_visible).enumerate() {
        let entry = entry.map_err(|error| unreadable(&error))?;
        let inside = entry.path().strip_prefix(folder).ok().filter(|_| entry.depth() > 0);
        let path = inside.map_or(entry.file_name(), Path::as_os_str).to_string_lossy().into_owned();
        let endings = if path.split('/').any(|name| name.starts_with('.')) { &ENDINGS[..1] } else { &ENDINGS };
        let is_wanted = entry.file_type().is_file() && endings.iter().any(|ending| path.ends_with(ending));
        bytes += if is_wanted { entry.metadata().map_err(|error| unreadable(&error))?.len() } else { 0 };
        if count >= MOST_ENTRIES || bytes > MOST_BYTES {
            return Err(PolicyError(format!(
                "{} has over {MOST_ENTRIES} files or {} MiB of policies and data; name the folder of the policies alone",
                folder.display(),
                MOST_BYTES / MIB
            )));
        }
        if is_wanted {
            let text = text::decode(&fs_err::read(entry.path()).map_err(|error| unreadable(&error))?);
            let text = text.map_err(|error| PolicyError(format!("{path}: {error}")))?;
            files.insert(path, text.replace("\r\n", "\n"));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_policy_in_a_hidden_folder_counts_and_an_editors_file_does_not() {
        let root = tempfile::tempdir().unwrap();
        for name in ["a.rego", "._a.rego", ".team/b.rego", ".github/ci.yml", ".terraform/c.rego"] {
            fs_err::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs_err::write(root.path().join(name), "").unwrap();
        }
        assert_eq!(Vec::from_iter(super::read(root.path()).unwrap().into_keys()), [".team/b.rego", "a.rego"]);
    }
}
