//! Finds the providers in a folder that has one of the engines' two mirror layouts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::Tool;

pub(crate) enum Mirrored {
    /// `HOST/NAMESPACE/TYPE/VERSION/PLATFORM/`
    Unpacked(PathBuf),
    /// `HOST/NAMESPACE/TYPE/terraform-provider-TYPE_VERSION_PLATFORM.zip`
    Zipped(PathBuf),
}

/// Of two copies the zip wins, because a lock file from any platform can vouch for it.
pub(crate) fn search(mirror: &Path) -> BTreeMap<Tool, Mirrored> {
    let mut found = BTreeMap::new();
    for entry in walkdir::WalkDir::new(mirror).follow_links(true).min_depth(4).max_depth(5).into_iter().flatten() {
        let inside = entry.path().strip_prefix(mirror).ok().and_then(Path::to_str).unwrap_or_default();
        let parts: Vec<_> = inside.split('/').collect();
        let (version, platform, copy) = match parts[..] {
            [_, _, _, version, platform] if entry.file_type().is_dir() => {
                (version, platform, Mirrored::Unpacked(entry.path().into()))
            }
            [_, _, kind, file] if entry.file_type().is_file() => {
                let build = file.strip_prefix(&format!("terraform-provider-{kind}_"));
                let Some((version, platform)) = build.and_then(|build| build.strip_suffix(".zip")?.split_once('_'))
                else {
                    continue;
                };
                (version, platform, Mirrored::Zipped(entry.path().into()))
            }
            _ => continue,
        };
        let version = version.trim_start_matches('v').to_owned();
        let tool = Tool { name: parts[..3].join("/").to_lowercase(), version, platform: platform.into() };
        if tool.check().is_ok() && !matches!(found.get(&tool), Some(Mirrored::Zipped(_))) {
            found.insert(tool, copy);
        }
    }
    found
}
