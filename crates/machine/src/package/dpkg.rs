//! dpkg, on the root's own database.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::program::{self, system_tool};
use crate::root::{Root, make_directories};

/// Otherwise dpkg asks what to do with a configuration file that a task has written.
pub const KEEP_SETTINGS: &str = "--force-confold";
pub const STATE_FORMAT: &str = r"${db:Status-Status} ${Version}\n";
const DATABASE: &str = "/var/lib/dpkg";
const UNKNOWN_PACKAGE: i32 = 1;

fn option(name: &str, path: &Path) -> OsString {
    OsString::from_iter([name.as_ref(), "=".as_ref(), path.as_os_str()])
}

fn query(root: &Root) -> Result<Command> {
    let mut command = system_tool("dpkg-query");
    if root.foreign().is_some() {
        command.arg(option("--admindir", &root.follow(DATABASE)?));
    }
    Ok(command)
}

/// One for each architecture. A package that is removed, or only half installed, has none.
pub fn installed_versions(root: &Root, name: &str) -> Result<Vec<String>> {
    let mut command = query(root)?;
    let answer = program::ask(command.args(["-W", "-f", STATE_FORMAT, name]))?;
    if !matches!(answer.status.code(), Some(0 | UNKNOWN_PACKAGE)) {
        return Err(program::failed(&command, &answer));
    }
    Ok(program::stdout(&answer).lines().filter_map(|line| line.strip_prefix("installed ")).map(Into::into).collect())
}

pub fn paths(root: &Root, name: &str) -> Result<Vec<PathBuf>> {
    let listing = program::stdout(&program::ask(query(root)?.args(["-L", name]))?);
    Ok(listing.lines().filter(|line| line.starts_with('/')).map(Into::into).collect())
}

/// The name and version in a `.deb`.
pub fn identify(archive: &Path) -> Result<(String, String)> {
    let field = |name| program::run(system_tool("dpkg-deb").arg("--field").arg(archive).arg(name));
    Ok((field("Package")?, field("Version")?))
}

pub fn install(root: &Root, archive: &Path) -> Result<()> {
    let mut command = system_tool("dpkg");
    if let Some(directory) = root.foreign() {
        require_no_way_out(root, archive)?;
        let (database, log) = (root.follow(DATABASE)?, root.follow("/var/log/dpkg.log")?);
        for needed in [&database.join("info"), &database.join("updates"), log.parent().unwrap_or(directory)] {
            make_directories(needed)?;
        }
        command.args([option("--root", directory), option("--admindir", &database), option("--log", &log)]);
        command.arg("--force-not-root");
    }
    program::run(command.args([KEEP_SETTINGS, "-i"]).arg(archive)).map(drop)
}

/// dpkg unpacks through an absolute link as this machine sees it, whatever its `--root`.
fn require_no_way_out(root: &Root, archive: &Path) -> Result<()> {
    for part in ["info", "updates", "triggers"] {
        root.require_no_way_out(&Path::new(DATABASE).join(part), "dpkg")?;
    }
    let unpacked = tempfile::tempfile_in(archive.parent().unwrap_or(root.directory()))?;
    program::run(system_tool("dpkg-deb").arg("--fsys-tarfile").arg(archive).stdout(unpacked.try_clone()?))?;
    std::io::Seek::rewind(&mut &unpacked)?;
    for entry in tar::Archive::new(unpacked).entries_with_seek()? {
        if let Some(parent) = entry?.path()?.parent() {
            root.require_no_way_out(parent, "dpkg")?;
        }
    }
    Ok(())
}
