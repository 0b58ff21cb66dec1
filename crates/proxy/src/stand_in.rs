//! The folder that the engine takes for a provider's package.
//!
//! The engine passes a provider no arguments, so the proxy knows itself by the name it is run under, and finds the rest
//! beside that name.

use std::io;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::symlink;

use crate::provider::PROGRAM_PREFIX;
use crate::{Result, Schema};

/// The engine's environment needs this. Both of the proxy's sockets are out of other users' reach instead.
pub const ENGINE_VARIABLE: (&str, &str) = ("TF_DISABLE_PLUGIN_TLS", "1");

const PROVIDER: &str = "provider";
const SCHEMA: &str = "schema";

/// Makes `folder` a package that stands for the provider `program` for as long as this process lives.
pub fn install(folder: &Path, program: &Path, schema: &Path) -> io::Result<()> {
    fs_err::create_dir_all(folder)?;
    symlink(running_image()?, folder.join(program.file_name().ok_or(io::ErrorKind::InvalidInput)?))?;
    symlink(program, folder.join(PROVIDER))?;
    symlink(schema, folder.join(SCHEMA))
}

/// Where there is a `/proc`, it stays this version of furrow even if an upgrade replaces the file.
fn running_image() -> io::Result<PathBuf> {
    std::fs::canonicalize("/proc/self").map(|process| process.join("exe")).or_else(|_| std::env::current_exe())
}

/// The stand-in that `program` is in, if it is in one.
pub(crate) fn folder_of(program: &Path) -> Option<&Path> {
    let is_provider = program.file_name()?.to_string_lossy().starts_with(PROGRAM_PREFIX);
    program.parent().filter(|_| is_provider)
}

pub(crate) fn read(folder: &Path) -> Result<(PathBuf, Schema)> {
    Ok((fs_err::read_link(folder.join(PROVIDER))?, Schema::read(&folder.join(SCHEMA))?))
}
