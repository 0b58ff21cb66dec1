//! git in the user's own checkout.

use std::process::{Command, Stdio};

/// A git hook that runs furrow has these set, perhaps for another repository.
const LOCATIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// `folder` is a path from the disk's root.
pub fn local(folder: &str) -> Command {
    let mut git = Command::new("git");
    // The repository's own settings could name a program as its monitor.
    git.args(["-c", "core.fsmonitor="]).current_dir(format!("/{folder}")).stdin(Stdio::null());
    for name in LOCATIONS {
        git.env_remove(name);
    }
    git
}
