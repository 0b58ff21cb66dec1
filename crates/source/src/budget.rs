//! The limits on a source's size, counted as it is read.

use furrow_shared::limits::{ARCHIVE_BYTES, ARCHIVE_ENTRIES, MIB, NESTING_LEVELS, UNPACKED_BYTES};

use crate::error::{Fault, Result};
use crate::paths;

/// A release must unpack on any worker, and macOS allows no more than this.
pub(crate) const PATH_BYTES: usize = 1024;
const NAME_BYTES: usize = 255;
/// Paths are all that a render holds in memory for the whole source.
const ALL_PATHS_BYTES: u64 = 16 * MIB;

#[derive(Default)]
pub(crate) struct Budget {
    entries: u64,
    path_bytes: u64,
    bytes: u64,
}

impl Budget {
    /// Counts a link's target among the paths. The next [`Self::spend`] checks the sum.
    pub(crate) fn spend_on_target(&mut self, target: &str) {
        self.path_bytes += target.len() as u64;
    }

    /// Counts one file, folder or link, before any of its content is read.
    pub(crate) fn spend(&mut self, path: &str, size: u64) -> Result<()> {
        self.entries += 1;
        self.path_bytes += path.len() as u64;
        self.bytes = self.bytes.saturating_add(size);
        let limit = if self.entries > ARCHIVE_ENTRIES {
            format!("{},000 entries", ARCHIVE_ENTRIES / 1000)
        } else if self.bytes > UNPACKED_BYTES {
            format!("{} GiB unpacked", UNPACKED_BYTES / (1024 * MIB))
        } else if path.len() > PATH_BYTES {
            format!("{PATH_BYTES} bytes in a path")
        } else if path.split('/').any(|name| name.len() > NAME_BYTES) {
            format!("{NAME_BYTES} bytes in a name")
        } else if paths::names(path).count() > NESTING_LEVELS {
            format!("{NESTING_LEVELS} levels of folders")
        } else if self.path_bytes > ALL_PATHS_BYTES {
            format!("{} MiB of paths", ALL_PATHS_BYTES / MIB)
        } else {
            return Ok(());
        };
        Err(Fault::input(format!("`{path:.200}` passes the limit of {limit}; leave out what the engine does not need")))
    }
}

pub(crate) fn check_archive_size(size: u64) -> Result<()> {
    if size > ARCHIVE_BYTES {
        let limit = ARCHIVE_BYTES / MIB;
        return Err(Fault::input(format!(
            "the archive is larger than the limit of {limit} MiB; leave out what the engine does not need"
        )));
    }
    Ok(())
}
