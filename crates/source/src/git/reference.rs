//! What a branch, tag or commit that a user named means in one repository.

use std::collections::BTreeMap;

use crate::git::command::Git;
use crate::git::{GitError, Result};

/// Git allows four, but then a mistyped tag such as `2024` could happen to name a commit.
const SHORTEST_COMMIT: usize = 7;

pub(crate) enum Target {
    /// The full name of a ref, or a full commit id.
    Exact(String),
    ShortCommit(String),
}

pub(crate) struct Found {
    pub target: Target,
    pub uses_sha256: bool,
}

/// Refuses what git would read as an option, a pattern, a refspec or an expression.
pub(crate) fn check(name: &str) -> Result<()> {
    let is_syntax = |c: char| c.is_control() || c.is_whitespace() || ":?*[\\^~".contains(c);
    let is_name = (1..=1024).contains(&name.len())
        && !(name.starts_with(['-', '+', '/'])
            || name.contains(is_syntax)
            || name.contains("..")
            || name.contains("@{"));
    let why = "`ref` must be the name of a branch or a tag, or a commit id; leave it out for the default branch";
    if is_name { Ok(()) } else { Err(GitError::Reference(why.into())) }
}

pub(crate) fn missing(git: &Git, name: &str) -> GitError {
    GitError::Reference(match name {
        "HEAD" => format!("{} has no default branch; push a commit, or name a `ref`", git.url),
        _ => format!("{} has no branch, tag or single commit `{name}`; check its spelling, and push it", git.url),
    })
}

pub(crate) fn find(git: &Git, name: &str) -> Result<Found> {
    let is_hexadecimal = name.bytes().all(|byte| byte.is_ascii_hexdigit());
    // A commit id comes first, so that nobody can put a branch of that name in its place.
    if is_hexadecimal && [40, 64].contains(&name.len()) {
        return Ok(Found { target: Target::Exact(name.to_ascii_lowercase()), uses_sha256: name.len() == 64 });
    }
    let candidates = match name == "HEAD" || name.starts_with("refs/") {
        true => vec![name.to_owned()],
        false => vec![format!("refs/heads/{name}"), format!("refs/tags/{name}")],
    };
    let peeled = format!("refs/tags/{name}^{{}}");
    let patterns = candidates.iter().map(String::as_str).chain([&peeled, "HEAD"]);
    let listing = git.run(&Vec::from_iter(["ls-remote", "origin"].into_iter().chain(patterns)))?;
    let ids: BTreeMap<_, _> =
        listing.lines().filter_map(|line| line.split_once('\t')).map(|(id, of)| (of, id)).collect();
    let commit = |of: &str| ids.get(format!("{of}^{{}}").as_str()).or(ids.get(of));
    let target = match Vec::from_iter(candidates.iter().filter(|candidate| commit(candidate).is_some()))[..] {
        [branch, tag] if commit(branch) != commit(tag) => {
            let why = format!("`{name}` is both a branch and a tag of {}; write `{branch}` or `{tag}`", git.url);
            return Err(GitError::Reference(why));
        }
        [found, ..] => Target::Exact(found.clone()),
        [] if is_hexadecimal && name.len() >= SHORTEST_COMMIT => Target::ShortCommit(name.to_ascii_lowercase()),
        [] => return Err(missing(git, name)),
    };
    Ok(Found { target, uses_sha256: ids.values().any(|id| id.len() == 64) })
}
