//! Reads a set from a folder.

use std::path::Path;

use furrow_shared::limits::MIB;
use furrow_shared::text;
use walkdir::WalkDir;

use crate::{Files, PolicyError, Result};

const MOST_ENTRIES: usize = 20_000;
const MOST_BYTES: u64 = 64 * MIB;
const ENDINGS: [&str; 6] = [".rego", ".json", ".yaml", ".yml", "policies.hcl", "scalr-policy.hcl"];

/// Its policies, data files and manifests, but for the hidden ones. `folder` may be one file too.
pub fn read(folder: &Path) -> Result<Files> {
    let unreadable = |error: &dyn std::fmt::Display| PolicyError(error.to_string());
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
    let (mut files, mut bytes) = (Files::new(), 0);
    for (count, entry) in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(is_visible).enumerate() {
        let entry = entry.map_err(|error| unreadable(&error))?;
        let inside = entry.path().strip_prefix(folder).ok().filter(|_| entry.depth() > 0);
        let path = inside.map_or(entry.file_name(), Path::as_os_str).to_string_lossy().into_owned();
        let is_wanted = entry.file_type().is_file() && ENDINGS.iter().any(|ending| path.ends_with(ending));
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
