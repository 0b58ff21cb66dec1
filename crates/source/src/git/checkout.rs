//! Puts the files of one commit in a folder.

use std::io::{Error, ErrorKind};
use std::path::Path;
use std::time::Duration;

use crate::git::command::Git;
use crate::git::reference::{self, Target};
use crate::git::{Environment, GitError, Result};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5 * 60);
pub(super) const FETCH: [&str; 4] = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];

/// [`checkout_within`] five minutes.
pub fn checkout(url: &str, reference: Option<&str>, environment: &Environment, destination: &Path) -> Result<String> {
    checkout_within(url, reference, environment, destination, TIME_LIMIT)
}

/// Checks out a branch, a tag, a commit or else the default branch, with its submodules, and returns the full commit.
///
/// `environment` is all that git gets. `destination` is absent or empty, and a failure removes it.
pub fn checkout_within(
    url: &str,
    reference: Option<&str>,
    environment: &Environment,
    destination: &Path,
    limit: Duration,
) -> Result<String> {
    let git = Git::new(url, environment, destination, limit)?;
    let name = reference.map_or("HEAD", str::trim);
    reference::check(name)?;
    fs_err::create_dir_all(destination)?;
    if fs_err::read_dir(destination)?.next().is_some() {
        return Err(Error::new(ErrorKind::AlreadyExists, format!("{} is not empty", destination.display())).into());
    }
    fill(&git, name).inspect_err(|_| drop(fs_err::remove_dir_all(destination)))
}

fn fill(git: &Git, name: &str) -> Result<String> {
    // Made before the remote is asked, or git would read the settings of a repository around the folder.
    start_repository(git, "--object-format=sha1")?;
    let found = reference::find(git, name)?;
    if found.uses_sha256 {
        fs_err::remove_dir_all(git.folder.join(".git"))?;
        start_repository(git, "--object-format=sha256")?;
    }
    let revision = fetch(git, &found.target)?;
    let commit = match git.run(&["rev-parse", "--verify", "--quiet", &format!("{revision}^{{commit}}")]) {
        Err(GitError::Failed { .. }) => Err(reference::missing(git, name)),
        other => other,
    }?;
    git.run(&["checkout", "--quiet", "--detach", &commit])?;
    fetch_submodules(git)?;
    Ok(commit)
}

pub(super) fn start_repository(git: &Git, format: &str) -> Result<()> {
    git.run(&["init", "--quiet", "--template=", format])?;
    git.run(&["config", "remote.origin.url", &git.url]).map(drop)
}

/// Returns what names the commit afterwards.
fn fetch<'a>(git: &Git, target: &'a Target) -> Result<&'a str> {
    let fetch = |arguments: &[&str]| git.run(&[&FETCH, arguments].concat());
    // A server may refuse a shallow fetch, or a commit that is not the tip of a branch.
    let commit = match target {
        Target::Exact(name) => match fetch(&["--depth=1", "origin", name]) {
            Err(GitError::Failed { .. }) if name.bytes().all(|byte| byte.is_ascii_hexdigit()) => name,
            Err(GitError::Failed { .. }) => return fetch(&["origin", name]).map(|_| "FETCH_HEAD"),
            other => return other.map(|_| "FETCH_HEAD"),
        },
        Target::ShortCommit(digits) => digits,
    };
    // Kept where git does not look for names, so that none of them can stand in for the commit.
    fetch(&["origin", "+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*"])?;
    Ok(commit)
}

pub(super) fn fetch_submodules(git: &Git) -> Result<()> {
    if !git.folder.join(".gitmodules").exists() {
        return Ok(());
    }
    let update = ["submodule", "--quiet", "update", "--init", "--recursive", "--checkout"];
    match git.run(&[&update[..], &["--depth=1"]].concat()) {
        Err(GitError::Failed { .. }) => {
            git.run(&["submodule", "--quiet", "deinit", "--all", "--force"])?;
            let shallow_clones = git.folder.join(".git/modules");
            if shallow_clones.exists() {
                fs_err::remove_dir_all(shallow_clones)?;
            }
            git.run(&[&update[..], &["--no-recommend-shallow"]].concat()).map(drop)
        }
        other => other.map(drop),
    }
}
