//! The checkout as it was at a commit, from a few calls of git however many workspaces there are.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Stdio;

use furrow_shared::limits::{MIB, UNPACKED_BYTES};
use furrow_source::{Earlier, Files, paths};

use crate::error::{Error, Result};
use crate::git::Checkout;

const DEFAULTS: [&str; 4] = ["origin/main", "origin/master", "main", "master"];
/// A render looks into no larger file, so its id can stand for its content.
const LARGEST_KEPT: u64 = 16 * MIB;

/// The reference as people know it, and the commit where HEAD's history left it.
pub(crate) fn base(checkout: &Checkout, since: Option<&str>) -> Result<(String, String)> {
    let commit = |name: &str| {
        checkout.text(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
    };
    // Its own message tells of a checkout that git will not read.
    checkout.run(&["rev-parse", "--git-dir"])?;
    let head =
        commit("HEAD").ok_or_else(|| Error::invalid("the repository has no commit to compare with; make one"))?;
    let (name, tip) = match since {
        Some(name) => commit(name).map(|tip| (name.to_owned(), tip)).ok_or_else(|| {
            Error::invalid(format!("git knows no commit `{name}`; fetch it, or give --since a branch, tag or commit"))
        })?,
        None => {
            let remote = checkout.text(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]);
            let mut names = remote.into_iter().chain(DEFAULTS.map(str::to_owned));
            names.find_map(|name| commit(&name).map(|tip| (name, tip))).unwrap_or(("HEAD".to_owned(), head.clone()))
        }
    };
    let base = checkout.text(&["merge-base", &tip, &head]).ok_or_else(|| {
        Error::invalid(format!(
            "`{name}` and HEAD share no history here; in a shallow clone, run `git fetch --unshallow`"
        ))
    })?;
    Ok((name, base))
}

/// Files that git ignores count as unchanged, since it has no past for them.
pub(crate) fn files_at(checkout: &Checkout, commit: &str) -> Result<Files> {
    let fields =
        |bytes: Vec<u8>| Vec::from_iter(String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from));
    let mut changed = BTreeMap::new();
    for name in fields(checkout.run(&["ls-files", "-z", "--others", "--exclude-standard"])?) {
        // Another repository is listed as a folder.
        let earlier = if name.ends_with('/') { Earlier::Unknown } else { Earlier::Absent };
        changed.insert(paths::join(&checkout.root, name.trim_end_matches('/')), earlier);
    }
    let diff = ["diff", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none", commit, "--"];
    let (listing, mut blobs) = (fields(checkout.run(&diff)?), Vec::new());
    for [record, name] in listing.as_chunks().0 {
        let path = paths::join(&checkout.root, name);
        match Vec::from_iter(record.trim_start_matches(':').split(' '))[..] {
            ["160000", ..] | [_, "160000", ..] => drop(changed.insert(path, Earlier::Unknown)),
            ["000000", ..] => drop(changed.insert(path, Earlier::Absent)),
            [mode, _, id, ..] => blobs.push((path, mode, id)),
            _ => return Err(Error::invalid("git's list of changes cannot be read; use git 2.31 or later")),
        }
    }
    let contents = read(checkout, &Vec::from_iter(blobs.iter().map(|(_, _, id)| *id))).map_err(|error| {
        Error::invalid(format!("git cannot give the files of {commit}: {error}; fetch that commit"))
    })?;
    for ((path, mode, _), bytes) in blobs.into_iter().zip(contents) {
        let earlier = match mode {
            "120000" => Earlier::Link(String::from_utf8_lossy(&bytes).into_owned()),
            _ => Earlier::File { bytes, executable: mode == "100755" },
        };
        changed.insert(path, earlier);
    }
    Ok(Files::before(changed))
}

fn read(checkout: &Checkout, ids: &[&str]) -> io::Result<Vec<Vec<u8>>> {
    let mut command = checkout.command(&["cat-file", "--batch"]);
    let mut git = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let contents = git.stdin.take().zip(git.stdout.take()).map(|(mut input, output)| {
        let (mut output, mut room) = (BufReader::new(output), UNPACKED_BYTES);
        let one = |id: &&str| {
            input.write_all(format!("{id}\n").as_bytes())?;
            let (mut heading, mut bytes) = (String::new(), Vec::new());
            output.read_line(&mut heading)?;
            let size = heading.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
            let size = size.ok_or_else(|| io::Error::other(heading.trim().to_owned()))?;
            if size <= LARGEST_KEPT.min(room) {
                room -= size;
                (&mut output).take(size).read_to_end(&mut bytes)?;
            } else {
                io::copy(&mut (&mut output).take(size), &mut io::sink())?;
                bytes.extend(id.bytes());
            }
            output.read_exact(&mut [0]).map(|()| bytes)
        };
        ids.iter().map(one).collect()
    });
    git.wait()?;
    contents.unwrap_or_else(|| Err(io::ErrorKind::BrokenPipe.into()))
}
