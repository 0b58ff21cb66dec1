//! Asks git which files a checkout tracks or ignores.

use std::process::{Command, Stdio};

use crate::paths;

/// A git hook that runs furrow has these set, perhaps for another repository.
const LOCATIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// By their paths in the tree, those of submodules included. None at all if git is absent or refuses.
pub(crate) fn files(checkout: &str) -> Vec<String> {
    list(checkout, &["--cached", "--recurse-submodules"])
}

/// The untracked files and whole folders below `folder` that git ignores, by its user's own patterns too.
pub(crate) fn ignored(folder: &str) -> Vec<String> {
    list(folder, &["--others", "--ignored", "--exclude-standard", "--directory"])
}

fn list(checkout: &str, options: &[&str]) -> Vec<String> {
    let mut git = Command::new("git");
    // The repository's own settings could name a program as its monitor.
    git.args(["-c", "core.fsmonitor=", "ls-files", "-z"]).args(options);
    for name in LOCATIONS {
        git.env_remove(name);
    }
    let listing = match git.current_dir(format!("/{checkout}")).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => output.stdout,
        _ => {
            tracing::debug!("git cannot list the tracked files, so all that .gitignore matches is sealed");
            Vec::new()
        }
    };
    let names = listing.split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name).ok());
    names.map(|name| paths::join(checkout, name.trim_end_matches('/'))).collect()
}
