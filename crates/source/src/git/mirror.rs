//! Checks out a commit, or what merging it would give, beside the commit that it is to be compared with.

use std::path::Path;

use furrow_shared::model::Commit;

use crate::git::checkout::{FETCH, TIME_LIMIT, fetch_submodules, start_repository};
use crate::git::command::Git;
use crate::git::{Environment, GitError, Result};

/// Enough to reach where most branches began.
const DEPTH: &str = "--depth=100";

/// A new repository with one remote. Its submodules come apart, because they must not get that remote's credential.
pub struct Mirror<'a>(Git<'a>);

impl<'a> Mirror<'a> {
    pub fn new(url: &str, environment: &Environment, folder: &'a Path) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        Git::new(url, environment, folder, TIME_LIMIT).map(Self)
    }

    fn fetch(&self, arguments: &[&str]) -> Result<()> {
        self.0.run(&[&FETCH, arguments].concat()).map(drop)
    }

    fn start(&self, depth: &str, commit: &Commit) -> Result<()> {
        let format = if commit.as_str().len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        start_repository(&self.0, format)?;
        self.fetch(&[depth, "origin", commit.as_str()])?;
        self.0.run(&["checkout", "--quiet", "--detach", commit.as_str()]).map(drop)
    }

    /// Whether `earlier` could be fetched too. After a forced push the remote may have dropped it.
    pub fn check_out(&self, commit: &Commit, earlier: Option<&Commit>) -> Result<bool> {
        self.start("--depth=1", commit)?;
        earlier.map_or(Ok(false), |earlier| succeeds(self.fetch(&["--depth=1", "origin", earlier.as_str()])))
    }

    /// Nothing once `head` is merged into `base`, and otherwise the paths that conflict.
    pub fn merge(&self, base: &Commit, head: &Commit) -> Result<Option<Vec<String>>> {
        self.start(DEPTH, base)?;
        let (base, head) = (base.as_str(), head.as_str());
        self.fetch(&[DEPTH, "origin", head])?;
        if !succeeds(self.0.run(&["merge-base", base, head]))? && self.0.folder.join(".git/shallow").exists() {
            self.fetch(&["--unshallow", "origin", base, head])?;
        }
        let identity = ["-c", "user.name=furrow", "-c", "user.email=furrow@localhost"];
        if succeeds(self.0.run(&[&identity[..], &["merge", "--quiet", "--no-edit", head]].concat()))? {
            return Ok(None);
        }
        let conflicts = self.0.run(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
        Ok(Some(conflicts.split_terminator('\0').map(str::to_owned).collect()))
    }

    pub fn fetch_submodules(&self) -> Result<()> {
        fetch_submodules(&self.0)
    }
}

fn succeeds<T>(result: Result<T>) -> Result<bool> {
    match result {
        Err(GitError::Failed { .. }) => Ok(false),
        other => other.map(|_| true),
    }
}
